package variables

import (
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

// SetOf returns the set whose matching object a variable names, if it does.
func SetOf(variable string) (string, bool) {
	rest, isSet := strings.CutPrefix(variable, "sets.")
	name, isName := strings.CutSuffix(rest, ".name")
	return name, isSet && isName
}
