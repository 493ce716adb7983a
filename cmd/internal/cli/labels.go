package cli

import (
	"strings"
	"unicode/utf8"

	"github.com/cpload/kubectl-cpload/internal/safetext"
)

const maxLabels, maxLabelLength = 50, 253

// parseLabels reads the values of --label. A later one wins, so that a side of ab can change one.
func parseLabels(texts []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, text := range texts {
		key, value, _ := strings.Cut(text, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case key == "" || value == "":
			return nil, usagef("--label needs KEY=VALUE, such as commit=3f2a1b, not %.60q", text)
		case utf8.RuneCountInString(key) > maxLabelLength || utf8.RuneCountInString(value) > maxLabelLength:
			return nil, usagef("--label %.60q is too long: a key and a value may each have %d characters", text, maxLabelLength)
		case safetext.Line(key+value) != key+value:
			return nil, usagef("--label %.60q holds a control character; remove it", text)
		}
		if labels[key] = value; len(labels) > maxLabels {
			return nil, usagef("--label may be given at most %d keys", maxLabels)
		}
	}
	return labels, nil
}
