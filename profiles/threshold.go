package profiles

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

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
		c.require(len(c.spec.sentVerbs(t)) > 0, subfield(path, "preset"), "the selected groups send no request that it could limit")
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
			c.timedAfter(path, t, set)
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
	anyLimit := func(Limit) bool { return true }
	c.require(t.Preset != "" || len(t.Limits()) > 0, path, "sets no limit; add %s or preset", strings.Join(limitNames(anyLimit), ", "))
	c.require(t.Objects == "" || t.Timing != "", subfield(path, "objects"), "needs timing, the name of an entry under the set's await")
	c.require(t.Objects != "" || t.After == "" && t.BacklogGrowth == nil, path, "after and backlogGrowth are for an await; name it with objects and timing")
	if t.After != "" {
		oneOf(c, subfield(path, "after"), t.After, []string{"create", "change", "delete"})
	}
	c.narrowing(path, t)
	cannotAbort := func(l Limit) bool { return l.Brake == NoBrake }
	canAbort := limitNames(func(l Limit) bool { return !cannotAbort(l) })
	c.require(!t.Abort || !slices.ContainsFunc(t.Limits(), cannotAbort), subfield(path, "abort"),
		"works only with %s, which are known while the load runs, and not with a behaviour's timing", figure.Some(canAbort, len(canAbort)))
	for _, l := range t.Limits() {
		l.checkRange(c, subfield(path, string(l.Metric)))
	}
}

// narrowing checks that each limit can be told apart by the fields that select.
func (c *checker) narrowing(path string, t Threshold) {
	byRequest := t.Verb != "" || t.Class != "" || t.Upstream
	only := func(of Origin, fits bool, by string) {
		names := limitNames(func(l Limit) bool { return l.Of == of })
		c.require(fits || !t.Sets(of), path, "%s can be narrowed %s; make that a threshold of its own", figure.Some(names, len(names)), by)
	}
	only(OfWatches, !byRequest && t.Stage == "", "only by clients")
	only(OfServer, !byRequest && t.Clients == "", "only by stage")
	only(OfSubject, !byRequest && t.Clients == "" && t.Stage == "", "by nothing")
	if t.Timing != "" {
		c.require(t.Preset == "" && !slices.ContainsFunc(t.Limits(), func(l Limit) bool { return l.Of != OfTiming }), path,
			"a timing takes only p50, p90, p99, p999 and max, and an await backlogGrowth; give the other limits a threshold of their own")
		c.require(!byRequest && t.Stage == "" && (t.Clients == "" || t.Objects == ""), path,
			"a timing is narrowed either by clients, for a behaviour, or by objects, for an await, and by nothing else")
	}
}

// subfield allows for a threshold from a flag, which has no path.
func subfield(path, name string) string {
	return strings.TrimPrefix(path+"."+name, ".")
}

// Selects reports whether the threshold covers the requests of a stage, a group and a verb.
func (t Threshold) Selects(stage, clients string, verb Verb) bool {
	return (t.Stage == "" || t.Stage == stage) && (t.Clients == "" || t.Clients == clients) && t.selectsVerb(verb)
}

func (t Threshold) selectsGroup(g Group) bool {
	return t.Clients == "" || t.Clients == g.Name
}

func (t Threshold) selectsVerb(v Verb) bool {
	return (t.Verb == "" || t.Verb == v) && (t.Class == "" || t.Class == v.Class()) && (!t.Upstream || v != DeleteCollection)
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
		if len(t.Limits()) > 0 {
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
		t := Threshold{Clients: within.Clients, Stage: within.Stage, Verb: verb, Class: class, Upstream: true, P99: &p99, Abort: within.Abort}
		if slices.ContainsFunc(sent, t.selectsVerb) {
			out = append(out, t)
		}
	}
	add(within.Verb, ClassMutating, time.Second)
	add(Get, "", time.Second)
	add(List, "", 30*time.Second)
	return out
}
