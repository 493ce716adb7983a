package profiles

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/internal/variables"
)

const maxParams, maxParamLength = 200, 64 << 10

var paramName = regexp.MustCompile(`^[A-Za-z][\w-]{0,62}$`)

// Param is a parameter's value as JSON: a string, a number or a boolean.
type Param string

// Text returns the value as it is written inside a longer text.
func (p Param) Text() string {
	if p.IsText() {
		return gjson.Parse(string(p)).Str
	}
	return string(p)
}

// IsText reports whether the value is a string.
func (p Param) IsText() bool { return strings.HasPrefix(string(p), `"`) }

// scope is the variables that one profile knows.
type scope struct {
	params map[string]Param
	sets   []string
}

func (s *Spec) scope() scope {
	known := scope{params: s.Params}
	for _, set := range s.Objects {
		if !set.Existing {
			known.sets = append(known.sets, set.Name)
		}
	}
	return known
}

// Substitute implements strictyaml.Variables.
func (s scope) Substitute(text string) (filled string, err error) {
	if s.Growth(text) > strictyaml.MaxSize {
		return "", fmt.Errorf("is larger than the limit of %d MiB with its parameters filled in", strictyaml.MaxSize>>20)
	}
	filled = variables.Replace(text, func(name string) (string, bool) {
		param, isParam := variables.ParamOf(name)
		if err != nil {
			return "", false
		}
		if unknown := s.checkName(name); unknown != nil {
			err = unknown
		} else if variables.IsOurs(name) && !isParam {
			err = fmt.Errorf("$(%s) differs for each object, so it can stand only in a template or a body", name)
		}
		return s.params[param].Text(), isParam
	})
	return filled, err
}

// Growth implements strictyaml.Variables.
func (s scope) Growth(text string) (bytes int) {
	for name := range variables.ParamsIn(text) {
		bytes += len(s.params[name])
	}
	return bytes
}

// Check implements strictyaml.Variables.
func (s scope) Check(text string) (err error) {
	variables.Replace(text, func(name string) (string, bool) {
		if err == nil {
			err = s.checkName(name)
		}
		return "", false
	})
	return err
}

func (s scope) checkName(name string) error {
	known := []string{variables.ObjectIndex, variables.ObjectName, variables.ObjectNamespace, variables.WriteNumber}
	param, isParam := variables.ParamOf(name)
	set, isSet := variables.SetOf(name)
	if _, declared := s.params[param]; isParam && declared || isSet && slices.Contains(s.sets, set) || slices.Contains(known, name) {
		return nil
	}
	// Spaces or capitals in a name that is otherwise ours are a slip too.
	if !variables.IsOurs(strings.ToLower(strings.TrimSpace(name))) {
		return nil
	}
	for _, param := range slices.Sorted(maps.Keys(s.params)) {
		known = append(known, "params."+param)
	}
	for _, set := range s.sets {
		known = append(known, "sets."+set+".name")
	}
	return fmt.Errorf("unknown variable %s; %s", strictyaml.Quote(name), strictyaml.Suggest(name, known))
}

// set gives parameters new values. One that is declared as text stays text.
func (s *Spec) set(values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		declared, ok := s.Params[name]
		switch {
		case len(s.Params) == 0:
			return fmt.Errorf("--set %s: the profile has no parameters; declare one under spec.params", strictyaml.Quote(name))
		case !ok:
			return fmt.Errorf("--set: the profile has no parameter %s; %s", strictyaml.Quote(name), strictyaml.Suggest(name, slices.Sorted(maps.Keys(s.Params))))
		case values[name] == "" && !declared.IsText():
			return fmt.Errorf("--set %s is empty; give it a value, or leave it out", name)
		}
		s.Params[name] = Param(strictyaml.LiteralOf(values[name], !declared.IsText()))
	}
	return nil
}

func (c *checker) params() {
	c.total("spec.params", "parameters", float64(len(c.spec.Params)), maxParams)
	for _, name := range slices.Sorted(maps.Keys(c.spec.Params)) {
		value := c.spec.Params[name]
		c.require(paramName.MatchString(name), "spec.params", "%s is not a name: use a letter, and then up to 62 letters, digits, dashes or underscores", strictyaml.Quote(name))
		c.require(gjson.Valid(string(value)) && gjson.Parse(string(value)).Type != gjson.JSON, "spec.params."+name, "must be a string, a number or a boolean, as JSON")
		c.require(len(value) <= maxParamLength, "spec.params."+name, "is longer than the limit of %d KiB", maxParamLength>>10)
	}
}

// variablesIn checks a template or a body that did not come through Parse, and what it comes to once filled in.
func (c *checker) variablesIn(path, document string) {
	c.require(!isOutline(document), path, "is only the digest that a result keeps of it; run the profile that the result was made from")
	if !strings.Contains(document, "$(") {
		return
	}
	size, known := len(document), c.spec.scope()
	for _, name := range variablesOf(document) {
		if err := known.checkName(name); err != nil {
			c.Addf(path, "%v", err)
			return
		}
		param, _ := variables.ParamOf(name)
		size += len(c.spec.Params[param])
	}
	c.require(size <= 2*strictyaml.MaxSize, path, "is larger than the limit of %d MiB with its parameters filled in", 2*strictyaml.MaxSize>>20)
}

func variablesOf(document string) []string {
	return variables.Compile([]byte(document), variables.IsOurs).Names()
}
