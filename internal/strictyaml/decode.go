package strictyaml

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cpload/kubectl-cpload/internal/safetext"
)

// Decode reads d into the struct that target points to. A field that the file
// leaves out or empty keeps its value, or takes its default tag. Problems are
// kept for d.Err, so that they come out together with the caller's own.
func (s *Schema) Decode(d *Document, target any) {
	decoder{Schema: s, Document: d}.value(d.root, "", reflect.ValueOf(target).Elem())
}

// DecodeKnown is Decode for another program's format, which may have fields that target lacks. It returns
// their paths, made fit to print. A field that looks like a slip for a known one is still a problem.
func (s *Schema) DecodeKnown(d *Document, target any) (unknown []string) {
	decoder{s, d, &unknown}.value(d.root, "", reflect.ValueOf(target).Elem())
	return unknown
}

type decoder struct {
	*Schema
	*Document
	unknown *[]string // nil if an unknown field is a problem
}

func (d decoder) value(n *yaml.Node, path string, v reflect.Value) {
	if d.stopped {
		return
	}
	if rule, ok := d.rules[v.Type()]; ok {
		rule.decode(d.Document, n, path, v)
		return
	}
	if u, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok {
		d.scalar(n, path, func(text string) error { return u.UnmarshalText([]byte(strings.TrimSpace(text))) })
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		d.value(n, path, v.Elem())
	case reflect.Struct:
		d.structure(n, path, v)
	case reflect.Slice:
		d.list(n, path, v)
	case reflect.Map:
		d.mapping(n, path, v)
	default:
		d.scalar(n, path, func(text string) error { return setPrimitive(v, text) })
	}
}

func (d *Document) scalar(n *yaml.Node, path string, set func(text string) error) {
	if n.Kind != yaml.ScalarNode {
		d.refuse(n, path, "must be a single value, not %s", describe(n))
	} else if text, err := d.substitute(n.Value); err != nil {
		d.refuse(n, path, "%v", err)
	} else if err := set(text); err != nil {
		d.refuse(n, path, "%v", err)
	}
}

func setPrimitive(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	case v.Kind() == reflect.Bool:
		b, err := parseBool(strings.TrimSpace(text))
		if err == nil {
			v.SetBool(b)
		}
		return err
	case v.CanFloat():
		f, err := ParseNumber(text)
		if err == nil {
			v.SetFloat(f)
		}
		return err
	case v.CanInt():
		i, err := parseInt(text, v.Type().Bits())
		if err == nil {
			v.SetInt(i)
		}
		return err
	}
	return fmt.Errorf("no rule reads a %s", v.Type())
}

func (d decoder) list(n *yaml.Node, path string, v reflect.Value) {
	items := n.Content
	if n.Kind == yaml.ScalarNode && n.Value != "" && !strings.ContainsAny(n.Value, ",; ") {
		items = []*yaml.Node{n}
	} else if n.Kind != yaml.SequenceNode {
		d.refuse(n, path, `must be a list, not %s; start each item with "- "`, describe(n))
		return
	}
	// An item of two characters may be a struct of hundreds of bytes.
	if err := d.budget.spend(0, len(items)*int(v.Type().Elem().Size())); err != nil {
		d.refuse(n, path, "%v", err)
		d.stopped = true
		return
	}
	v.SetZero()
	for i, item := range items {
		if d.stopped {
			return
		}
		at := fmt.Sprintf("%s[%d]", path, i)
		d.lines[at] = item.Line
		if d.isBlank(item, at) {
			continue
		}
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if isNull(item) {
			d.refuse(item, at, "the item is empty; fill it in or remove it")
			continue
		}
		d.value(item, at, v.Index(v.Len()-1))
	}
}

// mapping reads a map whose keys are text, and are the user's own.
func (d decoder) mapping(n *yaml.Node, path string, v reflect.Value) {
	if n.Kind != yaml.MappingNode {
		d.refuse(n, path, `must be entries written as "name: value", not %s`, describe(n))
		return
	}
	v.SetZero()
	for key, value := range pairs(n) {
		at := join(path, shorten(key.Value))
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		if v.MapIndex(reflect.ValueOf(key.Value)).IsValid() {
			d.refuse(key, at, "%s", givenTwice(d.lines[at]))
			continue
		}
		d.lines[at] = key.Line
		if isNull(value) {
			value = stringNode("")
		}
		entry := reflect.New(v.Type().Elem()).Elem()
		d.value(value, at, entry)
		v.SetMapIndex(reflect.ValueOf(key.Value), entry)
	}
}

func (d decoder) structure(n *yaml.Node, path string, v reflect.Value) {
	fields := fieldsOf(v.Type())
	for _, f := range fields {
		if f.fallback != "" {
			d.value(plainNode(f.fallback), join(path, f.name), v.FieldByIndex(f.index))
		}
	}
	if i := slices.IndexFunc(fields, func(f field) bool { return f.bare }); i >= 0 && n.Kind == yaml.ScalarNode {
		n = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Value: fields[i].name, Line: n.Line}, n}}
	}
	if n.Kind != yaml.MappingNode {
		d.refuse(n, path, `must be fields written as "name: value", not %s`, describe(n))
		return
	}
	seen := map[string]int{}
	for key, value := range pairs(n) {
		if d.stopped {
			return
		}
		name := fold(key.Value)
		i := slices.IndexFunc(fields, func(f field) bool { return f.folded == name })
		if i < 0 && d.draft {
			continue
		} else if i < 0 {
			at := join(path, shorten(key.Value))
			if hint, slip := unknownFieldHint(n, key, value, fields); slip || d.unknown == nil {
				d.refuse(key, at, "unknown field; %s", hint)
			} else {
				*d.unknown = append(*d.unknown, safetext.Line(at))
			}
			continue
		}
		at := join(path, fields[i].name)
		if first, ok := seen[at]; ok {
			d.refuse(key, at, "%s", givenTwice(first))
			continue
		}
		seen[at] = key.Line
		if !isNull(value) && !d.isBlank(value, at) {
			d.lines[at] = key.Line
			d.value(value, at, v.FieldByIndex(fields[i].index))
		}
	}
}

// unknownFieldHint gives the way out, and reports whether the field looks like a slip in typing.
func unknownFieldHint(mapping, key, value *yaml.Node, fields []field) (hint string, slip bool) {
	if mapping.Style&yaml.FlowStyle != 0 && isNull(value) {
		if strings.Contains(key.Value, ":") {
			return "put a space after the colon", true
		}
		return "inside { } a comma ends a value, so put quotes around one that holds a comma", true
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return Suggest(key.Value, names), Nearest(key.Value, names) != ""
}

func givenTwice(firstLine int) string {
	if firstLine == 0 {
		return "given twice; keep one"
	}
	return fmt.Sprintf("given twice, first on line %d; keep one", firstLine)
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return Quote(n.Value)
	}
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
