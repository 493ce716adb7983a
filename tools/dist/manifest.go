package main

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"
)

// platform is an entry of a krew manifest's spec.platforms.
type platform struct {
	Selector struct {
		MatchLabels struct{ OS, Arch string } `yaml:"matchLabels"`
	}
	URI, Bin string
}

func (p platform) String() string {
	return p.Selector.MatchLabels.OS + "/" + p.Selector.MatchLabels.Arch
}

func (p platform) archive() string { return path.Base(p.URI) }

// manifest returns the krew manifest and its platforms, narrowed to those of the
// release. sums has each archive's checksum by its file name.
func (r release) manifest(sums map[string]string) ([]byte, []platform, error) {
	text, err := render(r.template, r.version, sums)
	if err != nil {
		return nil, nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, nil, fmt.Errorf(".krew.yaml, once rendered: %w", err)
	}
	list := &document
	if len(list.Content) > 0 {
		list = field(field(list.Content[0], "spec"), "platforms")
	}
	var all, kept []platform
	if err := list.Decode(&all); err != nil {
		return nil, nil, fmt.Errorf(".krew.yaml: spec.platforms: %w", err)
	}
	var known []string
	var nodes []*yaml.Node
	for i, p := range all {
		known = append(known, p.String())
		if len(r.platforms) == 0 || slices.Contains(r.platforms, p.String()) {
			kept, nodes = append(kept, p), append(nodes, list.Content[i])
		}
	}
	for _, name := range r.platforms {
		if !slices.Contains(known, name) {
			return nil, nil, fmt.Errorf("%q is not in .krew.yaml; choose PLATFORMS from %s", name, strings.Join(known, ", "))
		}
	}
	list.Content = nodes

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return nil, nil, err
	}
	err = encoder.Close()
	return out.Bytes(), kept, err
}

// field returns an empty node if the mapping lacks the key.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return new(yaml.Node)
}

// render fills in a template by krew-release-bot's convention, in which the URI is
// itself a template and the checksum's line is indented by four spaces.
func render(text, tag string, sums map[string]string) (string, error) {
	parsed, err := template.New(".krew.yaml").Funcs(template.FuncMap{
		"addURIAndSha": func(uri, tag string) (string, error) {
			uri, err := render(uri, tag, nil)
			return "uri: " + uri + "\n    sha256: " + sums[path.Base(uri)], err
		},
	}).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = parsed.Execute(&out, struct{ TagName string }{tag})
	return out.String(), err
}
