package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/cpload/kubectl-cpload/bench"
)

func writeJSON(w io.Writer, r bench.Document) error {
	data, err := marshal(r)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

// writeYAML keeps the order of the fields.
func writeYAML(w io.Writer, r bench.Document) error {
	data, err := marshal(r)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return fmt.Errorf("turning the result into YAML: %w", err)
	}
	toBlockStyle(&document)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return fmt.Errorf("turning the result into YAML: %w", err)
	}
	_, err = w.Write(escapeControls(out.Bytes()))
	return err
}

func marshal(r bench.Document) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return nil, fmt.Errorf("turning the result into JSON: %w", err)
	}
	return escapeControls(out.Bytes()), nil
}

// escapeControls escapes the control and bidirectional characters that the
// encoders let through. They occur only inside double quotes, where \uXXXX
// means the same in JSON and YAML.
func escapeControls(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r > '~' && r <= 0xffff && !unicode.IsGraphic(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return out
}

var (
	simpleString = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9 ./_+=]*$`)
	// YAML 1.1, which Kubernetes' tools read, takes these for booleans.
	oldBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

// toBlockStyle drops JSON's brackets, and its quotes where no reader needs them.
func toBlockStyle(n *yaml.Node) {
	if n.Kind != yaml.ScalarNode || simpleString.MatchString(n.Value) && !oldBoolean.MatchString(n.Value) {
		n.Style = 0
	}
	for _, child := range n.Content {
		toBlockStyle(child)
	}
}
