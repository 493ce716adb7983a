package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	nodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/internal/textfile"
)

const (
	maxYAML = 64 << 20
	// largeYAML is the size from which a file is converted only if it says that it is ours.
	largeYAML = 256 << 10
	// Past freeValues, YAML must have leastValue bytes for each value. What we write has over twice that, in keys and indentation.
	freeValues, leastValue = 250_000, 6
)

// toJSON undoes what a shell's redirection or `-o yaml` did.
func toJSON(data []byte) ([]byte, error) {
	data, strays, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("this is not a cpload result as it was saved: %w", err)
	}
	switch data = bytes.TrimSpace(data); {
	case len(data) == 0:
		return nil, errors.New("the file is empty; the run that was to write it may have failed")
	case data[0] != '{':
		data, err = fromYAML(data)
	case !json.Valid(data):
		err = whyNotJSON(data)
	}
	if err == nil && len(strays) > 0 {
		err = strays.Check(string(data), 1)
	}
	return data, err
}

func fromYAML(text []byte) ([]byte, error) {
	if err := checkYAML(text); err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, fmt.Errorf("this is not a cpload result in JSON or YAML, or it is cut short: %w", err)
	}
	return data, nil
}

func whyNotJSON(data []byte) error {
	in := json.NewDecoder(bytes.NewReader(data))
	var syntax *json.SyntaxError
	switch err := in.Decode(new(json.RawMessage)); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the file is truncated: its JSON ends early; copy it again, or repeat the run")
	case errors.As(err, &syntax):
		return fmt.Errorf("line %d: its JSON is damaged: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	return errors.New("there is more after the first JSON document; keep one result in a file")
}

// checkYAML bounds the memory that converting takes, which is many times the text's size, and more with aliases.
func checkYAML(data []byte) error {
	if len(data) > maxYAML {
		return fmt.Errorf("it is not JSON, and YAML is read only up to %d MiB; use the file that --out saved", maxYAML>>20)
	}
	if len(data) > largeYAML && !hasOurVersion(data) {
		return errNotAResult
	}
	if strictyaml.ValueMarks(data) > freeValues+len(data)/leastValue {
		return errSwells
	}
	var root nodes.Node
	// The conversion reports what does not parse.
	if bytes.IndexByte(data, '*') >= 0 && nodes.Unmarshal(data, &root) == nil && hasAlias(&root) {
		return fmt.Errorf("it has YAML aliases, so %w", errNotAResult)
	}
	return nil
}

// hasOurVersion looks at the first top-level apiVersion, without parsing.
func hasOurVersion(data []byte) bool {
	for line := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if bytes.HasPrefix(bytes.TrimLeft(line, `"'`), []byte("apiVersion")) {
			return bytes.Contains(line, []byte("cpload/"))
		}
	}
	return false
}

func hasAlias(n *nodes.Node) bool {
	return n.Kind == nodes.AliasNode || slices.ContainsFunc(n.Content, hasAlias)
}
