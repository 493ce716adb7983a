package variables

import (
	"iter"
	"slices"
	"strings"
)

// The variables of templates and bodies, beside $(params.NAME) and $(sets.NAME.name).
const (
	ObjectIndex     = "object.index"
	ObjectName      = "object.name"
	ObjectNamespace = "object.namespace"
	WriteNumber     = "write.number"
)

// IsOurs reports whether $(name) is one of these. Any other, such as a container's $(HOME), stays as written.
func IsOurs(name string) bool {
	prefix, _, dotted := strings.Cut(name, ".")
	return dotted && slices.Contains([]string{"params", "object", "sets", "write"}, prefix)
}

// ParamOf returns the parameter that a variable names, if it does.
func ParamOf(variable string) (string, bool) { return strings.CutPrefix(variable, "params.") }

// ParamsIn yields the name in each $(params.NAME) of a text.
func ParamsIn(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		_, uses, _ := strings.Cut(text, "$(params.")
		for use := range strings.SplitSeq(uses, "$(params.") {
			if name, _, closed := strings.Cut(use, ")"); closed && !yield(name) {
				return
			}
		}
	}
}

// SetOf returns the set whose matching object a variable names, if it does.
func SetOf(variable string) (string, bool) {
	rest, isSet := strings.CutPrefix(variable, "sets.")
	name, isName := strings.CutSuffix(rest, ".name")
	return name, isSet && isName
}
