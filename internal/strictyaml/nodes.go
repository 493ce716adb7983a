package strictyaml

import (
	"fmt"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cpload/kubectl-cpload/internal/textfile"
)

var errTooDeep = fmt.Errorf("values are nested more than %d deep, or an alias contains itself", maxDepth)

// expander copies a tree with its aliases and merge keys written out.
type expander struct {
	doc    *Document
	strays textfile.Strays
	// badKey is the line of a key that is a mapping, which is how YAML reads {{ }}.
	badKey int
}

func (e *expander) expand(n *yaml.Node, depth int, aliased bool) (*yaml.Node, error) {
	if err := e.strays.Check(n.Value, n.Line); err != nil {
		return nil, e.doc.notText(err)
	}
	added := 0 // the file's own text has been charged for
	if aliased {
		added = len(n.Value)
	}
	switch {
	case depth > maxDepth:
		return nil, e.doc.fatal(n.Line, "%v", errTooDeep)
	case e.doc.budget.spend(1, added) != nil:
		return nil, e.doc.fatal(n.Line, "%v", errTooMany)
	case n.Kind == yaml.AliasNode:
		return e.expand(n.Alias, depth, true)
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		// Otherwise the selector !ready would be read as an empty one.
		return nil, e.doc.fatal(n.Line, "YAML reads %s as a tag; put quotes around a value that starts with !", Quote(n.Tag))
	case n.Kind == yaml.ScalarNode:
		return n, nil
	}
	out := *n
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		var err error
		if out.Content[i], err = e.expand(child, depth+1, aliased); err != nil {
			return nil, err
		}
	}
	if n.Kind == yaml.MappingNode {
		return &out, e.merge(&out)
	}
	return &out, nil
}

// merge replaces each << by those of its keys that the mapping lacks.
func (e *expander) merge(mapping *yaml.Node) error {
	var content, sources []*yaml.Node
	seen := map[string]bool{}
	for key, value := range pairs(mapping) {
		switch {
		case key.Kind != yaml.ScalarNode:
			if key.Kind == yaml.MappingNode {
				e.badKey = key.Line
			}
			return e.doc.fatal(key.Line, "a key must be a name; put quotes around a value that starts with {")
		case key.Tag != "!!merge":
			seen[key.Value] = true
			content = append(content, key, value)
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return e.doc.fatal(source.Line, "<< merges only mappings")
		}
		for key, value := range pairs(source) {
			if !seen[key.Value] {
				content = append(content, key, value)
			}
		}
		for key := range pairs(source) {
			seen[key.Value] = true
		}
	}
	mapping.Content = content
	return nil
}

func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

func isNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

func plainNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
}

var plainText = regexp.MustCompile(`^[A-Za-z]([\w ./=,-]*[\w.])?$`)

// stringNode quotes whatever any YAML reader might take for something else.
func stringNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if _, err := parseBool(text); err == nil || strings.EqualFold(text, "null") || !plainText.MatchString(text) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
