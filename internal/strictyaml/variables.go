package strictyaml

import (
	"encoding/json"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Variables gives a meaning to parts of a document's values.
type Variables interface {
	// Substitute returns the text of a field with its variables filled in.
	Substitute(text string) (string, error)
	// Check looks at a text inside a free-form Object, which is kept as written.
	Check(text string) error
	// Growth returns the most bytes that filling in a text can add to it.
	Growth(text string) int
}

// Use makes Decode put values through v. A field that is left with no text counts as left out.
// It refuses a document that would pass its budget once they are all filled in, now or in a template later.
func (d *Document) Use(v Variables) error {
	d.variables = v
	return d.chargeVariables(d.root)
}

func (d *Document) chargeVariables(n *yaml.Node) error {
	if err := d.budget.spend(0, d.variables.Growth(n.Value)); err != nil {
		return d.fatal(n.Line, "%v", err)
	}
	for _, child := range n.Content {
		if err := d.chargeVariables(child); err != nil {
			return err
		}
	}
	return nil
}

// Blank reports whether Decode left out a field because its variable was empty.
func (d *Document) Blank(path string) bool { return d.blank[path] }

func (d *Document) substitute(text string) (string, error) {
	if d.variables == nil {
		return text, nil
	}
	return d.variables.Substitute(text)
}

func (d *Document) isBlank(n *yaml.Node, path string) bool {
	text, err := d.substitute(n.Value)
	if err == nil && n.Value != "" && text == "" {
		d.blank[path] = true
	}
	return d.blank[path]
}

func (d *Document) checkVariables(n *yaml.Node, path string) {
	if d.variables == nil || d.stopped {
		return
	}
	if err := d.variables.Check(n.Value); err != nil {
		d.refuse(n, path, "%v", err)
	}
	for _, child := range n.Content {
		d.checkVariables(child, path)
	}
}

// Literal is the rule for a single value that is held as JSON, so that it keeps its type. Only what JSON
// itself reads as a number or a boolean is one: 010 and 1,000 stay text, for whatever reads them to judge.
func Literal[T ~string]() Rule {
	return Rule{
		typ: reflect.TypeFor[T](),
		decode: func(d *Document, n *yaml.Node, path string, v reflect.Value) {
			if n.Kind != yaml.ScalarNode {
				d.refuse(n, path, "must be a single value, not %s", describe(n))
				return
			}
			v.SetString(LiteralOf(n.Value, n.Style == 0 && n.Tag != "!!str"))
		},
		encode: func(v reflect.Value) (*yaml.Node, error) { return parseJSON([]byte(v.String())) },
	}
}

// LiteralOf returns text as JSON: as a string, unless it may be bare and is a number or a boolean.
func LiteralOf(text string, mayBeBare bool) string {
	if mayBeBare && (text == "true" || text == "false" || json.Unmarshal([]byte(text), new(float64)) == nil && text != "null") {
		return text
	}
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted)
}
