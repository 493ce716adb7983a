package strictyaml

import (
	"regexp"
	"strings"
)

// TemplatedError refuses a file that would be YAML but for the {{ }} in it.
type TemplatedError struct{ error }

var (
	action = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	// silentAction writes nothing where it stands.
	silentAction = regexp.MustCompile(`^\{\{-?\s*(/\*|(if|else|end|range|with|define|block)\b|\$\w+\s*:?=)`)
	// loneActions stand for whole lines, as Helm's include does.
	loneActions = regexp.MustCompile(`(?m)^[ \t]*(\{\{.*\}\}[ \t]*)$`)
)

// blameTemplating returns the fault that was found at a line, unless the text is sound once its actions are filled in.
// A file that means its {{ }}, as a workflow does, thus still hears of a slip elsewhere in it.
func (d *Document) blameTemplating(text string, line int, fault error) error {
	if !strings.Contains(text, "{{") {
		return fault
	}
	filled := action.ReplaceAllStringFunc(text, func(written string) string {
		if silentAction.MatchString(written) {
			return ""
		}
		return "{{}}"
	})
	filled = strings.ReplaceAll(loneActions.ReplaceAllStringFunc(filled, func(lone string) string {
		if strings.Trim(lone, "{} \t") == "" {
			return ""
		}
		return lone
	}), "{{}}", "x")
	if _, err := parseYAML(filled, d.several); err != nil || !action.MatchString(text) {
		return fault
	}
	// The parser names the line of the fault or an earlier one, or, where an action was taken for a key, a later one.
	at, number := 0, 0
	for l := range strings.Lines(text) {
		if number++; strings.Contains(l, "{{") && !strings.HasPrefix(strings.TrimSpace(l), "#") {
			if at = number; at >= line {
				break
			}
		}
	}
	return TemplatedError{d.fatal(at, "{{ }} is Go templating, as in Helm or kube-burner, which cpload does not run; "+
		"render the file first, or fill in each placeholder")}
}
