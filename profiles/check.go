package profiles

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// checker collects a profile's problems. This file holds the checks that any
// field may need; the rules themselves are in validate.go.
type checker struct {
	strictyaml.Problems
	spec *Spec
	sets map[string]ObjectSet
	// The names, in the file's order.
	setNames, groupNames, stageNames []string
}

func (c *checker) require(ok bool, path, format string, args ...any) {
	if !ok {
		c.Addf(path, format, args...)
	}
}

// between also refuses NaN.
func between[T ~int | ~int64 | ~float64](c *checker, path string, value, low, high T) {
	format := func(v T) string {
		switch v := any(v).(type) {
		case time.Duration:
			return strictyaml.FormatDuration(v)
		case Bytes:
			return strictyaml.FormatSize(v)
		}
		return strictyaml.FormatNumber(float64(v))
	}
	if value > high {
		c.Addf(path, "%s is above the limit of %s", format(value), format(high))
		return
	}
	c.require(value >= low, path, "must be at least %s, not %s", format(low), format(value))
}

func oneOf[T ~string](c *checker, path string, value T, values []T) {
	if slices.Contains(values, value) {
		return
	}
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = string(v)
	}
	c.refers(path, "value", string(value), names)
}

// maxSuggested is how many problems get a search for the nearest name, which is slow among thousands.
const maxSuggested = 50

func (c *checker) refers(path, what, name string, names []string) {
	switch {
	case len(c.Problems) >= maxSuggested && !slices.Contains(names, name):
		c.Addf(path, "unknown %s %s", what, strictyaml.Quote(name))
	case name == "":
		c.Addf(path, "is required; %s", strictyaml.Suggest(name, names))
	case !slices.Contains(names, name):
		c.Addf(path, "unknown %s %s; %s", what, strictyaml.Quote(name), strictyaml.Suggest(name, names))
	}
}

// text refuses what a terminal or an HTTP header would act on.
func (c *checker) text(path, text string) {
	control := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }
	c.require(utf8.ValidString(text) && !strings.ContainsFunc(text, control), path,
		"%s holds a control character; remove it", strictyaml.Quote(text))
}

func (c *checker) name(path, name string, earlier []string) {
	c.text(path, name)
	switch {
	case strings.TrimSpace(name) == "":
		c.Addf(path, "is required")
	case utf8.RuneCountInString(name) > maxNameLength:
		c.Addf(path, "is longer than the limit of %d characters", maxNameLength)
	case slices.Contains(earlier, name):
		c.Addf(path, "%s is used twice; choose another name", strictyaml.Quote(name))
	}
}

func (c *checker) total(path, what string, total, limit float64) {
	if total > limit {
		c.Addf(path, "%s %s in all is above the limit of %s", strictyaml.FormatNumber(total), what, strictyaml.FormatNumber(limit))
	}
}
