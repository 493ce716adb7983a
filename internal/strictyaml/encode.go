package strictyaml

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML writes a struct as Decode reads it, with the fields in their declared order.
func (s *Schema) YAML(value any) ([]byte, error) {
	n, err := s.encode(reflect.ValueOf(value))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if err := enc.Encode(n); err != nil {
		return nil, err
	}
	if err := enc.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// JSON writes the same names and spellings as YAML does, compactly.
func (s *Schema) JSON(value any) ([]byte, error) {
	n, err := s.encode(reflect.ValueOf(value))
	if err != nil {
		return nil, err
	}
	return appendJSON(nil, n)
}

func (s *Schema) encode(v reflect.Value) (*yaml.Node, error) {
	if rule, ok := s.rules[v.Type()]; ok {
		return rule.encode(v)
	}
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return plainNode("null"), nil
		}
		return s.encode(v.Elem())
	}
	if m, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok {
		text, err := m.MarshalText()
		return stringNode(string(text)), err
	}
	switch {
	case v.Kind() == reflect.Struct:
		return s.encodeStruct(v)
	case v.Kind() == reflect.Slice:
		return s.encodeList(v)
	case v.Kind() == reflect.Map:
		return s.encodeMap(v)
	case v.Kind() == reflect.String:
		return stringNode(v.String()), nil
	case v.Kind() == reflect.Bool:
		return plainNode(strconv.FormatBool(v.Bool())), nil
	case v.CanInt():
		return plainNode(strconv.FormatInt(v.Int(), 10)), nil
	case v.CanFloat():
		return plainNode(FormatNumber(v.Float())), nil
	}
	return nil, fmt.Errorf("no rule writes a %s", v.Type())
}

func (s *Schema) encodeStruct(v reflect.Value) (*yaml.Node, error) {
	n := &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range fieldsOf(v.Type()) {
		value := v.FieldByIndex(f.index)
		// A zero that was left out would come back as the default.
		if f.omitEmpty && f.fallback == "" && value.IsZero() {
			continue
		}
		child, err := s.encode(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		n.Content = append(n.Content, stringNode(f.name), child)
	}
	return n, nil
}

func (s *Schema) encodeMap(v reflect.Value) (*yaml.Node, error) {
	n := &yaml.Node{Kind: yaml.MappingNode}
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		child, err := s.encode(v.MapIndex(key))
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, stringNode(key.String()), child)
	}
	return n, nil
}

func (s *Schema) encodeList(v reflect.Value) (*yaml.Node, error) {
	n := &yaml.Node{Kind: yaml.SequenceNode}
	for i := range v.Len() {
		child, err := s.encode(v.Index(i))
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	return n, nil
}
