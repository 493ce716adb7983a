package strictyaml

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// parseJSON exists because a YAML parser refuses some JSON: \/, surrogate
// pairs, long keys and tabs in places.
func parseJSON(data []byte) (*yaml.Node, error) {
	p := jsonParser{dec: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	p.dec.UseNumber()
	return p.value(0)
}

type jsonParser struct {
	dec    *json.Decoder
	data   []byte
	offset int64 // how far line has been counted
	line   int
	nodes  int
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if p.nodes++; p.nodes > maxNodes {
		return nil, fmt.Errorf("it passes the limit of %d values", maxNodes)
	}
	if depth > maxDepth {
		return nil, errTooDeep
	}
	token, err := p.dec.Token()
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	p.line += bytes.Count(p.data[p.offset:p.dec.InputOffset()], []byte("\n"))
	p.offset = p.dec.InputOffset()
	var n *yaml.Node
	switch t := token.(type) {
	case json.Delim:
		return p.collection(t, depth)
	case string:
		n = stringNode(t)
	case nil:
		n = plainNode("null")
	default:
		n = plainNode(fmt.Sprint(t))
	}
	n.Line = p.line
	return n, nil
}

func (p *jsonParser) collection(open json.Delim, depth int) (*yaml.Node, error) {
	n := &yaml.Node{Kind: yaml.SequenceNode, Line: p.line}
	if open == '{' {
		n.Kind = yaml.MappingNode
	}
	for p.dec.More() {
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	if _, err := p.dec.Token(); err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	return n, nil
}

// appendJSON writes a tree in its own order. It reads plain values as kubectl
// does, so that a manifest means the same here: yes is true, and 0644 is octal.
func appendJSON(out []byte, n *yaml.Node) ([]byte, error) {
	if n.Kind == yaml.ScalarNode {
		text, err := scalarJSON(n)
		return append(out, text...), err
	}
	brackets := "[]"
	if n.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.MappingNode && i%2 == 1:
			out = append(out, ':')
		case i > 0:
			out = append(out, ',')
		}
		var err error
		if out, err = appendJSON(out, child); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

func scalarJSON(n *yaml.Node) ([]byte, error) {
	switch n.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		var value any
		if err := n.Decode(&value); err != nil {
			return nil, err
		}
		return json.Marshal(value)
	}
	if value, err := parseBool(n.Value); err == nil && n.Style == 0 {
		return json.Marshal(value)
	}
	return json.Marshal(n.Value)
}

// canonical returns a free-form tree with its keys sorted and made strings, so
// that equal objects give equal JSON. It refuses repeated keys.
func (d *Document) canonical(n *yaml.Node, path string) *yaml.Node {
	if n.Kind == yaml.ScalarNode {
		return n
	}
	out := *n
	out.Content = nil
	if n.Kind != yaml.MappingNode {
		for _, child := range n.Content {
			out.Content = append(out.Content, d.canonical(child, path))
		}
		return &out
	}
	values := map[string]*yaml.Node{}
	for key, value := range pairs(n) {
		if first, ok := values[key.Value]; ok {
			d.refuse(key, path, "%s is %s", Quote(key.Value), givenTwice(first.Line))
		}
		values[key.Value] = value
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		out.Content = append(out.Content, stringNode(key), d.canonical(values[key], path))
	}
	return &out
}
