package profiles

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// Threshold is one or more limits on the series that its first fields select.
type Threshold struct {
	Clients string `yaml:"clients,omitempty"`
	Verb    Verb   `yaml:"verb,omitempty"`
	Class   Class  `yaml:"class,omitempty"`
	Stage   string `yaml:"stage,omitempty"`

	// Timing turns p50 to max into limits on a timing of the Clients' behaviours or, with Objects, on an await of that set.
	Objects string `yaml:"objects,omitempty"`
	Timing  string `yaml:"timing,omitempty"`
	// Preset names a ready set of limits. Parse expands it and leaves it empty.
	Preset Preset `yaml:"preset,omitempty" bare:"true"`

	P50          *time.Duration `yaml:"p50,omitempty"`
	P90          *time.Duration `yaml:"p90,omitempty"`
	P99          *time.Duration `yaml:"p99,omitempty"`
	P999         *time.Duration `yaml:"p999,omitempty"`
	Max          *time.Duration `yaml:"max,omitempty"`
	Failed       *Percent       `yaml:"failed,omitempty"`
	Rejected     *Percent       `yaml:"rejected,omitempty"`
	WatchLagP99  *time.Duration `yaml:"watchLagP99,omitempty"`
	MissedEvents *int64         `yaml:"missedEvents,omitempty"`
	// Achieved is the least share of the offered requests that must succeed in their own stage.
	Achieved *Percent `yaml:"achieved,omitempty"`
	// ServerPeakMemory limits the resident memory that the server reports.
	ServerPeakMemory *Bytes `yaml:"serverPeakMemory,omitempty"`

	// Abort stops the load as soon as a limit is clearly broken.
	Abort bool `yaml:"abort,omitempty"`
}

// ParseThreshold reads the value of a --threshold flag: a threshold's fields, as
// in "p99=1s,class=mutating", or a preset's name. Profile.With checks the names
// of groups and stages, and expands a preset.
func ParseThreshold(text string) (Threshold, error) {
	source := "--threshold " + strictyaml.Quote(text)
	var pairs [][2]string
	for part := range strings.SplitSeq(text, ",") {
		key, value, found := strings.Cut(part, "=")
		if !found && strictyaml.Nearest(part, []string{string(UpstreamSLO)}) != "" {
			key, value = "preset", part
		}
		if strings.TrimSpace(value) == "" {
			return Threshold{}, fmt.Errorf("%s: write FIELD=VALUE pairs with commas between, like p99=1s,class=mutating, or %s", source, UpstreamSLO)
		}
		pairs = append(pairs, [2]string{strings.TrimSpace(key), strings.TrimSpace(value)})
	}
	var t Threshold
	var c checker
	doc := strictyaml.FromPairs(source, pairs)
	schema.Decode(doc, &t)
	c.limits("", t)
	if err := doc.Err(c.Problems); err != nil {
		return Threshold{}, err
	}
	return t, nil
}

func (c *checker) threshold(path string, t Threshold) {
	before := len(c.Problems)
	if t.Clients != "" {
		c.refers(subfield(path, "clients"), "group", t.Clients, c.groupNames)
	}
	if t.Stage != "" {
		c.refers(subfield(path, "stage"), "stage", t.Stage, c.stageNames)
	}
	c.limits(path, t)
	if t.Preset != "" && len(c.Problems) == before {
		c.require(len(c.spec.upstreamSLO(t)) > 0, subfield(path, "preset"), "the selected groups send no request that it could limit")
	}
}

// limits checks what needs no profile.
func (c *checker) limits(path string, t Threshold) {
	if t.Verb != "" {
		oneOf(c, subfield(path, "verb"), t.Verb, verbs)
	}
	if t.Class != "" {
		oneOf(c, subfield(path, "class"), t.Class, classes)
	}
	c.require(t.Preset != "" || t.limitsRequests() || t.limitsWatches(), path,
		"sets no limit; add p50, p90, p99, p999, max, failed, rejected, watchLagP99, missedEvents or preset")
	c.require(!t.limitsWatches() || t.Verb == "" && t.Class == "" && t.Stage == "", path,
		"watchLagP99 and missedEvents can be narrowed only by clients; give them a threshold of their own")
	limit(c, subfield(path, "p50"), t.P50, math.MaxInt64)
	limit(c, subfield(path, "p90"), t.P90, math.MaxInt64)
	limit(c, subfield(path, "p99"), t.P99, math.MaxInt64)
	limit(c, subfield(path, "p999"), t.P999, math.MaxInt64)
	limit(c, subfield(path, "max"), t.Max, math.MaxInt64)
	limit(c, subfield(path, "failed"), t.Failed, 100)
	limit(c, subfield(path, "rejected"), t.Rejected, 100)
	limit(c, subfield(path, "watchLagP99"), t.WatchLagP99, math.MaxInt64)
	limit(c, subfield(path, "missedEvents"), t.MissedEvents, math.MaxInt64)
}

func limit[T ~int64 | ~float64](c *checker, path string, value *T, highest T) {
	if value != nil {
		between(c, path, *value, 0, highest)
	}
}

// subfield allows for a threshold from a flag, which has no path.
func subfield(path, name string) string {
	return strings.TrimPrefix(path+"."+name, ".")
}

func (t Threshold) limitsRequests() bool {
	return t.P50 != nil || t.P90 != nil || t.P99 != nil || t.P999 != nil || t.Max != nil || t.Failed != nil || t.Rejected != nil
}

func (t Threshold) limitsWatches() bool {
	return t.WatchLagP99 != nil || t.MissedEvents != nil
}

func (t Threshold) selectsGroup(g Group) bool {
	return t.Clients == "" || t.Clients == g.Name
}

func (t Threshold) selectsVerb(v Verb) bool {
	return (t.Verb == "" || t.Verb == v) && (t.Class == "" || t.Class == v.Class())
}

// sentVerbs returns the verbs that t selects and that its groups send.
func (s *Spec) sentVerbs(t Threshold) []Verb {
	var sent []Verb
	for _, g := range s.Clients {
		for _, verb := range g.sentVerbs() {
			if t.selectsGroup(g) && t.selectsVerb(verb) && !slices.Contains(sent, verb) {
				sent = append(sent, verb)
			}
		}
	}
	return sent
}

// expandPresets keeps any limits that stand beside a preset.
func (s *Spec) expandPresets(thresholds []Threshold) []Threshold {
	var expanded []Threshold
	for _, t := range thresholds {
		if t.Preset == UpstreamSLO {
			expanded = append(expanded, s.upstreamSLO(t)...)
			t.Preset = ""
		}
		if t.limitsRequests() || t.limitsWatches() {
			expanded = append(expanded, t)
		}
	}
	return expanded
}

// upstreamSLO leaves out what is never sent, since a threshold without samples fails.
func (s *Spec) upstreamSLO(within Threshold) []Threshold {
	sent := s.sentVerbs(within)
	var out []Threshold
	add := func(verb Verb, class Class, p99 time.Duration) {
		t := Threshold{Clients: within.Clients, Stage: within.Stage, Verb: verb, Class: class, P99: &p99}
		if slices.ContainsFunc(sent, t.selectsVerb) {
			out = append(out, t)
		}
	}
	add(within.Verb, ClassMutating, time.Second)
	add(Get, "", time.Second)
	add(List, "", 30*time.Second)
	return out
}
