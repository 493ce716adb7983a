//go:build e2e

package differential

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// script is one case. testdata/README.md gives the syntax.
type script struct {
	name      string
	namespace string
	steps     []step
	excuses   []*excuse
}

type step struct {
	source string
	want   int // the status that the newest kube-apiserver must give; 0 for any success
	repeat int
	verb   string
	target string
	header http.Header
	body   string
}

// anyStatus is the want of a step whose outcome nobody has predicted.
const anyStatus = -1

// excuse ties the mismatches that fit a pattern to an entry of the docs.
type excuse struct {
	id      string
	pattern *regexp.Regexp
}

var (
	stepSyntax   = regexp.MustCompile(`^(?:(\d{3}|\?) )?(?:x(\d+) )?([A-Z]+) (\S+)((?: [A-Z][\w-]*:\S*)*)(?: (.*))?$`)
	macroUse     = regexp.MustCompile(`@\w+`)
	continuation = regexp.MustCompile(`\n +`)
)

// parser keeps its macros from one file to the next.
type parser struct{ macros map[string]string }

func (p parser) parseFile(path string) ([]*script, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return p.parse(path, string(text))
}

func (p parser) parse(origin, text string) ([]*script, error) {
	var scripts []*script
	current := &script{} // collects the excuses that hold for the whole file
	shared := current
	for source := range strings.SplitSeq(continuation.ReplaceAllString(text, " "), "\n") {
		if source == "" || source[0] == '#' {
			continue
		}
		var err error
		line := macroUse.ReplaceAllStringFunc(source, func(name string) string {
			value, ok := p.macros[name[1:]]
			if !ok {
				err = fmt.Errorf("%s is not defined", name)
			}
			return value
		})
		keyword, rest, _ := strings.Cut(line, " ")
		name, value, _ := strings.Cut(rest, " ")
		switch {
		case err != nil:
		case keyword == "def":
			p.macros[name] = value
		case keyword == "==":
			current = &script{name: rest, excuses: append([]*excuse(nil), shared.excuses...)}
			scripts = append(scripts, current)
		case keyword == "differs":
			known := &excuse{id: name}
			known.pattern, err = regexp.Compile(value)
			current.excuses = append(current.excuses, known)
		default:
			err = current.addStep(source, line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %q: %w", origin, source, err)
		}
	}
	return scripts, nil
}

func (s *script) addStep(source, line string) error {
	parts := stepSyntax.FindStringSubmatch(line)
	if parts == nil || s.name == "" {
		return fmt.Errorf("want a step of a case, as in %s", "404 GET /api/v1/nodes/a")
	}
	next := step{source: source, verb: parts[3], target: parts[4], header: http.Header{}, body: parts[6]}
	next.want, _ = strconv.Atoi(parts[1]) // both are optional
	next.repeat, _ = strconv.Atoi(parts[2])
	if parts[1] == "?" {
		next.want = anyStatus
	}
	for field := range strings.FieldsSeq(parts[5]) {
		name, value, _ := strings.Cut(field, ":")
		next.header.Set(name, strings.ReplaceAll(value, "%20", " "))
	}
	s.steps = append(s.steps, next)
	return nil
}

func (s step) expects(status int) bool {
	return s.want == anyStatus || status == s.want || s.want == 0 && status/100 == 2
}

func (s *script) String() string {
	var text strings.Builder
	for i, step := range s.steps {
		fmt.Fprintf(&text, "%4d  %s\n", i+1, step.source)
	}
	return text.String()
}
