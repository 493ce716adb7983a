// Package compose writes a profile as a person would: short, and with comments.
package compose

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/profiles"
)

// commentWidth leaves room for the indentation within 100 columns.
const commentWidth = 92

// Comments holds lines by the path of the item that they go above, such as "spec.clients[0]", or "" for the top.
type Comments map[string][]string

// Addf adds a line.
func (c Comments) Addf(path, format string, args ...any) {
	c[path] = append(c[path], fmt.Sprintf(format, args...))
}

// Item is the path of the ith item of a list.
func Item(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// Write returns p as YAML, without the fields that have their default. A zero also
// stands for the default, except in a boolean, the drain, a set's count and a stage's
// scale. The error is Parse's, if the text is not a valid profile.
func Write(p *profiles.Profile, comments Comments) ([]byte, error) {
	whole := *p
	whole.APIVersion, whole.Kind = profiles.APIVersion, "LoadProfile"
	root, err := tree(&whole)
	if err != nil {
		return nil, err
	}
	shorten(root, "", comments)
	var text bytes.Buffer
	if head := comment(comments[""]); head != "" {
		text.WriteString(head + "\n")
	}
	out := yaml.NewEncoder(&text)
	out.SetIndent(2)
	if err := out.Encode(root); err != nil {
		return nil, err
	}
	if _, err := profiles.Parse("the new profile", text.Bytes()); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

func tree(p *profiles.Profile) (*yaml.Node, error) {
	text, err := p.YAML()
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	return document.Content[0], nil
}

var index = regexp.MustCompile(`\[\d+\]`)

func shape(path string) string { return index.ReplaceAllString(path, "") }

func child(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// defaults holds, by shape, what Parse adds to the least profile that has one of everything.
var defaults = sync.OnceValue(func() map[string]string {
	const least = `{apiVersion: cpload/v1, kind: LoadProfile, spec: {objects: [{name: o, resource: r}], stages: [{name: s, duration: 1s}],
clients: [{name: g, rate: 1, requests: [{verb: list, objects: o}, {verb: patch, objects: o}], watches: [{objects: o}]}]}}`
	var given yaml.Node
	p, err := profiles.Parse("", []byte(least))
	if err != nil {
		panic(err)
	}
	filled, err := tree(p)
	if err = cmp.Or(err, yaml.Unmarshal([]byte(least), &given)); err != nil {
		panic(err)
	}
	values := map[string]string{}
	visitScalars(filled, "", func(shape, value string) { values[shape] = value })
	visitScalars(given.Content[0], "", func(shape, _ string) { delete(values, shape) })
	return values
})

func visitScalars(n *yaml.Node, shape string, visit func(shape, value string)) {
	switch n.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			visitScalars(pair[1], child(shape, pair[0].Value), visit)
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			visitScalars(item, shape, visit)
		}
	default:
		visit(shape, n.Value)
	}
}

// oneLine is the shapes that are written on one line, unless they hold a template.
var oneLine = []string{
	"spec.objects", "spec.objects.names", "spec.stages", "spec.thresholds",
	"spec.clients.requests", "spec.clients.watches", "spec.clients.stages", "spec.clients.as",
}

func shorten(n *yaml.Node, path string, comments Comments) {
	flat := slices.Contains(oneLine, shape(path))
	if n.Kind == yaml.SequenceNode {
		n.Style = 0
		for i, item := range n.Content {
			at := Item(path, i)
			item.HeadComment = comment(comments[at])
			if shorten(item, at, comments); flat && item.Kind == yaml.ScalarNode {
				n.Style = yaml.FlowStyle
			}
		}
	}
	if n.Kind != yaml.MappingNode || strings.HasSuffix(path, ".template") {
		return
	}
	has := func(key string) bool {
		return slices.ContainsFunc(n.Content, func(field *yaml.Node) bool { return field.Value == key })
	}
	// These change another field's default.
	explicit := map[string]bool{"count": has("existing"), "scale": has("rampTo")}
	if n.Style = 0; flat && !has("template") {
		n.Style = yaml.FlowStyle
	}
	var kept []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		at := child(path, pair[0].Value)
		if explicit[pair[0].Value] || !isDefault(shape(at), pair[1]) {
			pair[0].HeadComment = comment(comments[at])
			shorten(pair[1], at, comments)
			kept = append(kept, pair...)
		}
	}
	n.Content = kept
}

func isDefault(shape string, value *yaml.Node) bool {
	usual, has := defaults()[shape]
	zeroCounts := slices.Contains([]string{"spec.drain", "spec.objects.count", "spec.stages.scale"}, shape)
	return has && (value.Value == usual || !zeroCounts && slices.Contains([]string{"", "0", "0s"}, value.Value))
}

// comment wraps lines, and leaves nothing in them that could end the comment or act on a terminal.
func comment(unwrapped []string) string {
	var lines []string
	for _, line := range unwrapped {
		line = safetext.Line(line)
		for len(line) > commentWidth {
			cut := strings.LastIndexByte(line[:commentWidth], ' ')
			if cut <= 0 {
				break
			}
			lines, line = append(lines, "# "+line[:cut]), line[cut+1:]
		}
		lines = append(lines, strings.TrimSpace("# "+line))
	}
	return strings.Join(lines, "\n")
}
