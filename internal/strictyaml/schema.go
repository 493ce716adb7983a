package strictyaml

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Schema decodes and encodes structs by their tags:
//
//	yaml:"name,omitempty"  the key, and whether a zero value is written
//	yaml:",inline"         an embedded struct's fields stand in its parent
//	default:"10s"          the value of a field that the file leaves out
//	bare:"true"            the field that a lone value, given for the struct, goes to
//
// Strings, booleans, numbers, time.Duration, encoding.TextUnmarshaler, pointers,
// slices, maps and structs need no Rule. A Schema is safe for concurrent use.
type Schema struct {
	rules map[reflect.Type]Rule
}

// Rule says how one type is read and written.
type Rule struct {
	typ    reflect.Type
	decode func(d *Document, n *yaml.Node, path string, v reflect.Value)
	encode func(v reflect.Value) (*yaml.Node, error)
}

// NewSchema returns a Schema that knows the given types as well.
func NewSchema(rules ...Rule) *Schema {
	s := &Schema{rules: map[reflect.Type]Rule{}}
	for _, r := range append([]Rule{Scalar(parseDuration, FormatDuration)}, rules...) {
		s.rules[r.typ] = r
	}
	return s
}

// Scalar is the rule for a type that is written as one word, such as 1Ki.
func Scalar[T any](parse func(string) (T, error), format func(T) string) Rule {
	return Rule{
		typ: reflect.TypeFor[T](),
		decode: func(d *Document, n *yaml.Node, path string, v reflect.Value) {
			d.scalar(n, path, func(text string) error {
				value, err := parse(strings.TrimSpace(text))
				if err == nil {
					v.Set(reflect.ValueOf(value))
				}
				return err
			})
		},
		encode: func(v reflect.Value) (*yaml.Node, error) {
			value, _ := reflect.TypeAssert[T](v)
			if text := format(value); text != "" {
				return plainNode(text), nil
			}
			return stringNode(""), nil
		},
	}
}

// Enum is the rule for a type with a fixed set of values, read in any letter
// case. An empty value leaves the choice to validation.
func Enum[T ~string](values ...T) Rule {
	return Scalar(func(text string) (T, error) { return ParseEnum(text, values) }, func(v T) string { return string(v) })
}

// Keyword is the rule for an enumeration whose values, all like max-inflight,
// are left to validation. It evens out letter case and separators.
func Keyword[T ~string]() Rule {
	dashes := strings.NewReplacer("_", "-", " ", "-")
	return Scalar(func(text string) (T, error) { return T(dashes.Replace(strings.ToLower(text))), nil }, func(v T) string { return string(v) })
}

// ParseEnum returns the one of values that text spells, or "" for "".
func ParseEnum[T ~string](text string, values []T) (T, error) {
	if text == "" {
		return "", nil
	}
	names := make([]string, len(values))
	for i, v := range values {
		if names[i] = string(v); fold(names[i]) == fold(text) {
			return v, nil
		}
	}
	return "", fmt.Errorf("unknown value %s; %s", Quote(text), Suggest(text, names))
}

// Object is the rule for a free-form mapping, held as compact JSON with sorted keys.
func Object[T ~string]() Rule { return freeForm[T](false) }

// ObjectOrList is Object for a value that may also be a list.
func ObjectOrList[T ~string]() Rule { return freeForm[T](true) }

func freeForm[T ~string](orList bool) Rule {
	return Rule{
		typ: reflect.TypeFor[T](),
		decode: func(d *Document, n *yaml.Node, path string, v reflect.Value) {
			if n.Kind != yaml.MappingNode && (!orList || n.Kind != yaml.SequenceNode) {
				d.refuse(n, path, "must be an object written out in place, not a list, a text or a file's name")
				return
			}
			d.checkVariables(n, path)
			text, err := appendJSON(nil, d.canonical(n, path))
			if err != nil {
				d.refuse(n, path, "cannot be sent as JSON: %v", err)
			}
			v.SetString(string(text))
		},
		encode: func(v reflect.Value) (*yaml.Node, error) { return parseJSON([]byte(v.String())) },
	}
}

type field struct {
	name      string
	folded    string
	index     []int
	omitEmpty bool
	bare      bool
	fallback  string
}

// knownFields has the []field of each struct type that has been met.
var knownFields sync.Map

func fieldsOf(t reflect.Type) []field {
	known, _ := knownFields.Load(t)
	fields, ok := known.([]field)
	if !ok {
		fields = findFields(t)
		knownFields.Store(t, fields)
	}
	return fields
}

func findFields(t reflect.Type) []field {
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		name, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case options == "inline":
			for _, inner := range fieldsOf(f.Type) {
				inner.index = slices.Concat(f.Index, inner.index)
				fields = append(fields, inner)
			}
		case f.IsExported() && name != "" && name != "-":
			fields = append(fields, field{
				name: name, folded: fold(name), index: f.Index, omitEmpty: options == "omitempty",
				bare: f.Tag.Get("bare") != "", fallback: f.Tag.Get("default"),
			})
		}
	}
	return fields
}
