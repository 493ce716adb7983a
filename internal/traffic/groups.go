package traffic

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cpload/kubectl-cpload/profiles"
)

// Bounds that keep a profile short, and within what a profile may hold.
const (
	maxLines   = 24
	maxSeries  = 2_000
	maxStages  = 6
	maxMembers = 50_000
	maxWatches = 150_000
)

// group is what is kept of a client.
type group struct {
	*client
	requests []*line
	watches  []*line
	// pages is the number of later pages of each list.
	pages map[*line]int64
	// sent counts the requests; covered adds pages and the openings of watches.
	sent, covered int64

	rate float64
	// idle marks the stages in which it sends nothing.
	idle []bool
}

// line is the requests that a profile sends in one form for one client.
type line struct {
	Form
	kind *kind // nil for a get of a path
	n    int64
	// The rest is for watches. timeouts is in seconds, summed over those that were timed.
	open, timeouts float64
	timed          int64
}

// lines merges a client's rows by the form in which they are sent, and sorts them with the commonest first.
func (w *writer) lines(c *client) []*line {
	merged := map[Form]*line{}
	for _, r := range c.rows {
		if r.leftOut != "" || r.Count == 0 && r.Open == 0 {
			continue
		}
		k := w.kinds[r.Resource]
		form := r.sendable(k)
		if merged[form] == nil {
			merged[form] = &line{Form: form, kind: k}
		}
		l := merged[form]
		l.n, l.open, l.timed, l.timeouts = l.n+r.Count, l.open+w.OpenWatches(r), l.timed+r.timed, l.timeouts+r.timeouts
	}
	return slices.SortedFunc(maps.Values(merged), func(a, b *line) int {
		if a.n != b.n {
			return cmp.Compare(b.n, a.n)
		}
		return cmp.Compare(fmt.Sprint(a.Form), fmt.Sprint(b.Form))
	})
}

// busiestGroups returns the busiest groups, and accounts for every request that is not in them.
func (w *writer) busiestGroups() []*group {
	var groups []*group
	for _, c := range w.clients {
		if g := w.newGroup(c, min(maxLines, maxSeries/w.options.Top)); g.covered > 0 || len(g.watches) > 0 {
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.covered, a.covered), cmp.Compare(a.User, b.User), cmp.Compare(a.Agent, b.Agent))
	})
	kept := min(len(groups), w.options.Top)
	for _, g := range groups[kept:] {
		w.leftOut[quietGroup] += g.covered
	}
	return groups[:kept]
}

func (w *writer) newGroup(c *client, mostLines int) *group {
	g := &group{client: c, pages: map[*line]int64{}}
	lines := w.lines(c)
	for _, l := range lines {
		switch {
		case l.LaterPage:
		case l.Verb == Watch:
			if l.open >= 0.5 {
				g.watches, g.covered = append(g.watches, l), g.covered+l.n
			} else {
				w.leftOut[briefWatch] += l.n
			}
		case len(g.requests) < mostLines:
			g.requests, g.sent, g.covered = append(g.requests, l), g.sent+l.n, g.covered+l.n
		default:
			w.leftOut[rareShape] += l.n
		}
	}
	for _, l := range lines {
		if !l.LaterPage {
			continue
		}
		if at := slices.IndexFunc(g.requests, l.continues); at >= 0 {
			g.pages[g.requests[at]] += l.n
			g.covered += l.n
		} else {
			w.leftOut[strayPage] += l.n
		}
	}
	return g
}

func (l *line) continues(list *line) bool {
	return list.Verb == profiles.List && list.Limit > 0 && list.Limit == l.Limit && list.kind == l.kind &&
		list.AllNamespaces == l.AllNamespaces && list.Selectivity == l.Selectivity
}

// stage is a stretch of the traffic.
type stage struct{ seconds, scale float64 }

// fitStages divides the traffic into stages, and sets the groups' rates so that rate times scale gives
// each group and each stage the requests that it had. The scales average 1 over time.
func (w *writer) fitStages(groups []*group) []stage {
	t := &w.timeline
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.sent == 0 })
	whole, series := float64(t.length())/float64(second), 0
	// Without the times of arrival, the traffic is taken to be steady.
	if len(groups) == 0 || slices.ContainsFunc(groups, func(g *group) bool { return t.sum(&g.arrived, 0, t.size()) == 0 }) {
		for _, g := range groups {
			g.rate, g.idle = float64(g.sent)/whole, []bool{false}
		}
		return []stage{{whole, 1}}
	}
	var rows []*bins
	for _, g := range groups {
		rows, series = append(rows, &g.arrived), series+len(g.requests)
	}
	cuts := t.stageBounds(rows, min(maxStages, maxSeries/series))
	stages := make([]stage, len(cuts)-1)
	for s := range stages {
		stages[s] = stage{float64(t.edge(cuts[s+1])-t.edge(cuts[s])) / float64(second), 1}
	}
	sent := make([]float64, len(stages))
	for _, g := range groups {
		all := t.sum(&g.arrived, 0, t.size())
		g.idle = make([]bool, len(stages))
		for s, st := range stages {
			// A few requests may spill over a stage's edge, and a quiet group may miss a stage by chance.
			n, even := t.sum(&g.arrived, cuts[s], cuts[s+1]), all*st.seconds/whole
			if g.idle[s] = even >= 5 && n < even/50; !g.idle[s] {
				sent[s] += n * float64(g.sent) / all
			}
		}
	}
	for range 100 {
		balance(groups, stages, sent)
	}
	// Pauses do not count, so that a load between two of them keeps its own rate.
	var area, busy float64
	for _, st := range stages {
		if st.scale > 0 {
			area, busy = area+st.scale*st.seconds, busy+st.seconds
		}
	}
	for s := range stages {
		stages[s].scale *= busy / area
	}
	setRates(groups, stages)
	return stages
}

// balance is one round of iterative proportional fitting.
func balance(groups []*group, stages []stage, sent []float64) {
	setRates(groups, stages)
	for s := range stages {
		var rate float64
		for _, g := range groups {
			if !g.idle[s] {
				rate += g.rate
			}
		}
		if stages[s].scale = 0; sent[s] > 0 {
			stages[s].scale = sent[s] / (rate * stages[s].seconds)
		}
	}
}

func setRates(groups []*group, stages []stage) {
	for _, g := range groups {
		var seconds float64
		for s, st := range stages {
			if !g.idle[s] {
				seconds += st.scale * st.seconds
			}
		}
		g.rate = float64(g.sent) / seconds
	}
}

func nearest(x float64) int { return int(math.Round(x)) }
