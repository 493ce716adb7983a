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
	if t.Objects != "" {
		c.refers(subfield(path, "objects"), "set", t.Objects, c.setNames)
	}
	c.limits(path, t)
	if t.Timing != "" && len(c.Problems) == before {
		c.timing(subfield(path, "timing"), t)
	}
	if t.Preset != "" && len(c.Problems) == before {
		c.require(len(c.spec.upstreamSLO(t)) > 0, subfield(path, "preset"), "the selected groups send no request that it could limit")
	}
}

func (c *checker) timing(path string, t Threshold) {
	var names []string
	for _, g := range c.spec.Clients {
		if t.selectsGroup(g) {
			names = append(names, g.timings()...)
		}
	}
	switch {
	case t.Objects != "":
		if set := c.sets[t.Objects]; len(set.Await) == 0 {
			c.Addf(path, "the set %s awaits nothing; give it an await", strictyaml.Quote(t.Objects))
		} else {
			c.refers(path, "await", t.Timing, set.awaitNames())
		}
	case len(names) == 0:
		c.Addf(path, "no selected group has a behaviour that is timed; for what a set awaits, name the set with objects")
	default:
		slices.Sort(names)
		c.refers(path, "timing", t.Timing, slices.Compact(names))
	}
}

// timings returns the names of what the group's behaviours time.
func (g Group) timings() (names []string) {
	add := func(does bool, timed ...string) {
		if does {
			names = append(names, timed...)
		}
	}
	add(g.Informers != nil, "sync", "staleness")
	add(g.Controller != nil, "reconcile")
	add(g.Election != nil, "failover", "leaseExpiry", "reconnect", "acquisition", "cacheSync")
	add(g.NodeAgent != nil, "sync", "leaseRenewal", "statusPatch", "podLag")
	add(g.Discovery != nil, "round")
	return names
}

// limits checks what needs no profile.
func (c *checker) limits(path string, t Threshold) {
	if t.Verb != "" {
		oneOf(c, subfield(path, "verb"), t.Verb, verbs)
	}
	if t.Class != "" {
		oneOf(c, subfield(path, "class"), t.Class, classes)
	}
	c.require(t.Preset != "" || t.hasLimit(), path,
		"sets no limit; add p50, p90, p99, p999, max, failed, rejected, achieved, watchLagP99, missedEvents, serverPeakMemory or preset")
	byRequest := t.Verb != "" || t.Class != ""
	c.require(!t.limitsWatches() || !byRequest && t.Stage == "", path,
		"watchLagP99 and missedEvents can be narrowed only by clients; give them a threshold of their own")
	c.require(t.ServerPeakMemory == nil || !byRequest && t.Clients == "", path,
		"serverPeakMemory can be narrowed only by stage; give it a threshold of its own")
	c.require(t.Objects == "" || t.Timing != "", subfield(path, "objects"), "needs timing, the name of an entry under the set's await")
	if t.Timing != "" {
		c.require(t.Preset == "" && !t.limitsShares() && !t.limitsWatches() && t.ServerPeakMemory == nil, path,
			"a timing takes only p50, p90, p99, p999 and max; give the other limits a threshold of their own")
		c.require(!byRequest && t.Stage == "" && (t.Clients == "" || t.Objects == ""), path,
			"a timing is narrowed either by clients, for a behaviour, or by objects, for an await, and by nothing else")
	}
	c.require(!t.Abort || t.Timing == "" && t.Achieved == nil && !t.limitsWatches(), subfield(path, "abort"),
		"works only with p50 to max of requests, failed, rejected and serverPeakMemory, which are known while the load runs")
	limit(c, subfield(path, "p50"), t.P50, math.MaxInt64)
	limit(c, subfield(path, "p90"), t.P90, math.MaxInt64)
	limit(c, subfield(path, "p99"), t.P99, math.MaxInt64)
	limit(c, subfield(path, "p999"), t.P999, math.MaxInt64)
	limit(c, subfield(path, "max"), t.Max, math.MaxInt64)
	limit(c, subfield(path, "failed"), t.Failed, 100)
	limit(c, subfield(path, "rejected"), t.Rejected, 100)
	limit(c, subfield(path, "watchLagP99"), t.WatchLagP99, math.MaxInt64)
	limit(c, subfield(path, "missedEvents"), t.MissedEvents, math.MaxInt64)
	limit(c, subfield(path, "achieved"), t.Achieved, 100)
	limit(c, subfield(path, "serverPeakMemory"), t.ServerPeakMemory, math.MaxInt64)
}

func limit[T ~int | ~int64 | ~float64](c *checker, path string, value *T, highest T) {
	if value != nil {
		between(c, path, *value, 0, highest)
	}
}

// subfield allows for a threshold from a flag, which has no path.
func subfield(path, name string) string {
	return strings.TrimPrefix(path+"."+name, ".")
}

func (t Threshold) hasLimit() bool {
	return t.limitsTimes() || t.limitsShares() || t.limitsWatches() || t.ServerPeakMemory != nil
}

func (t Threshold) limitsTimes() bool {
	return t.P50 != nil || t.P90 != nil || t.P99 != nil || t.P999 != nil || t.Max != nil
}

func (t Threshold) limitsShares() bool {
	return t.Failed != nil || t.Rejected != nil || t.Achieved != nil
}

func (t Threshold) limitsRequests() bool {
	return t.limitsTimes() && t.Timing == "" || t.limitsShares()
}

func (t Threshold) limitsWatches() bool {
	return t.WatchLagP99 != nil || t.MissedEvents != nil
}

// Selects reports whether the threshold covers the requests of a stage, a group and a verb.
func (t Threshold) Selects(stage, clients string, verb Verb) bool {
	return (t.Stage == "" || t.Stage == stage) && (t.Clients == "" || t.Clients == clients) && t.selectsVerb(verb)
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
		if t.hasLimit() {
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
		t := Threshold{Clients: within.Clients, Stage: within.Stage, Verb: verb, Class: class, P99: &p99, Abort: within.Abort}
		if slices.ContainsFunc(sent, t.selectsVerb) {
			out = append(out, t)
		}
	}
	add(within.Verb, ClassMutating, time.Second)
	add(Get, "", time.Second)
	add(List, "", 30*time.Second)
	return out
}
