package profiles

import (
	"errors"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// maxAwaits bounds a set's awaits, which a run keeps as bits.
const maxAwaits = 16

// Await is a state that a set's objects should reach after a write.
type Await struct {
	Name string `yaml:"name"`
	// For is as in kubectl wait: condition=TYPE[=STATUS], jsonpath={PATH}[=VALUE] or delete.
	For     string        `yaml:"for" bare:"true"`
	Timeout time.Duration `yaml:"timeout" default:"1m"`
	// Transient says that objects pass through the state. Otherwise one that leaves it, and does not come back, is unfinished.
	Transient bool `yaml:"transient,omitempty"`
}

// Goal is an Await's For, taken apart. With neither Condition nor JSONPath, it is the object's deletion.
type Goal struct {
	Condition, JSONPath string
	// Value is what the condition's status or the path must be. For a path, empty means anything.
	Value string
}

// Deleted reports whether the goal is that the object be gone.
func (g Goal) Deleted() bool { return g.Condition == "" && g.JSONPath == "" }

// Goal reads For. It leaves the JSONPath's own syntax to whoever evaluates it.
func (a Await) Goal() (Goal, error) {
	kind, rest, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(a.For), "--for="), "=")
	unquote := func(text string) string { return strings.Trim(strings.TrimSpace(text), `'"`) } // a shell would have
	switch kind = strings.ToLower(strings.TrimSpace(kind)); {
	case kind == "delete" && rest == "":
		return Goal{}, nil
	case kind == "condition":
		name, status, given := strings.Cut(unquote(rest), "=")
		if !given {
			status = "True"
		}
		if goal := (Goal{Condition: unquote(name), Value: unquote(status)}); goal.Condition != "" && goal.Value != "" {
			return goal, nil
		}
	case kind == "jsonpath":
		path, value, given := cutPath(rest)
		path = strings.TrimPrefix(strings.TrimPrefix(strings.Trim(unquote(path), "{}"), "$"), ".")
		if goal := (Goal{JSONPath: "{." + path + "}", Value: unquote(value)}); path != "" && given == (goal.Value != "") {
			return goal, nil
		}
	}
	return Goal{}, errors.New(strictyaml.Quote(a.For) + " is not something to wait for; write condition=Ready, jsonpath={.status.phase}=Running or delete")
}

// cutPath cuts at the first = outside brackets, since a filter has its own. The value may hold anything, brackets too.
func cutPath(text string) (path, value string, given bool) {
	depth := 0
	for i, r := range text {
		switch {
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case r == '=' && depth <= 0:
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

// usualName is that of an await that has none.
func (a Await) usualName() string {
	goal, err := a.Goal()
	if err == nil && goal.Deleted() {
		return "deleted"
	}
	return strings.ToLower(goal.Condition)
}

// LongestAwait returns how long a run may go on waiting for objects after its last write.
func (p *Profile) LongestAwait() (longest time.Duration) {
	for _, set := range p.Spec.Objects {
		for _, a := range set.Await {
			longest = max(longest, a.Timeout)
		}
	}
	return longest
}

func (set ObjectSet) awaitNames() (names []string) {
	for _, a := range set.Await {
		names = append(names, a.Name)
	}
	return names
}

func (c *checker) awaits(path string, set ObjectSet) {
	c.total(path, "awaits", float64(len(set.Await)), maxAwaits)
	names := set.awaitNames()
	for i, a := range set.Await[:min(len(set.Await), maxAwaits)] {
		at := item(path, i)
		c.text(at+".for", a.For)
		between(c, at+".timeout", a.Timeout, time.Millisecond, maxWait)
		if _, err := a.Goal(); err != nil {
			c.Addf(at+".for", "%v", err)
			continue
		}
		c.name(at+".name", a.Name, names[:i])
	}
}

// timedAfter refuses a threshold on a kind of write after which its await is never timed.
func (c *checker) timedAfter(path string, t Threshold, set ObjectSet) {
	for _, a := range set.Await {
		if goal, err := a.Goal(); err == nil && a.Name == t.Timing && t.After != "" {
			c.require(goal.Deleted() == (t.After == "delete"), path, "the await %s is never timed after a %s", strictyaml.Quote(a.Name), t.After)
		}
	}
}

// SelectsAwait reports whether the threshold covers an await of a set, after a kind of write.
func (t Threshold) SelectsAwait(objects, name, after string) bool {
	return t.Objects == objects && t.Timing == name && (t.After == "" || t.After == after)
}
