package audit

import (
	"cmp"
	"fmt"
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
	watches  []openWatches
	// pages is the number of later pages of each list.
	pages map[*line]int64
	// sent counts the requests; covered adds pages and the openings of watches.
	sent, covered int64

	rate float64
	// idle marks the stages in which it sends nothing.
	idle []bool
}

// openWatches is how many watches of one shape were open, on average.
type openWatches struct {
	*line
	open float64
}

func (l *line) order() string {
	return fmt.Sprint(l.kind, l.path, l.verb, l.read, l.limit, l.selectivity, l.subresource, l.dryRun, l.allNamespaces, l.bookmarks)
}

// busiestGroups returns the busiest groups, and accounts for every request that is not in them.
func (im *Importer) busiestGroups() []*group {
	var groups []*group
	for _, c := range im.clients {
		if g := im.newGroup(c, min(maxLines, maxSeries/im.options.Top)); g.covered > 0 {
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.covered, a.covered), cmp.Compare(a.user, b.user), cmp.Compare(a.agent, b.agent))
	})
	kept := min(len(groups), im.options.Top)
	for _, g := range groups[kept:] {
		im.leftOut[quietGroup] += g.covered
	}
	return groups[:kept]
}

func (im *Importer) newGroup(c *client, mostLines int) *group {
	g := &group{client: c, pages: map[*line]int64{}}
	var lines []*line
	for _, l := range c.lines {
		if l.n > 0 {
			lines = append(lines, l)
		}
	}
	slices.SortFunc(lines, func(a, b *line) int {
		if a.n != b.n {
			return cmp.Compare(b.n, a.n)
		}
		return cmp.Compare(a.order(), b.order())
	})
	for _, l := range lines {
		switch {
		case l.verb == page:
		case l.verb == watch:
			if open := l.opened.passed(im.timeline.span) - l.closed.passed(im.timeline.span); open >= 0.5 {
				g.watches, g.covered = append(g.watches, openWatches{l, open}), g.covered+l.n
			} else {
				im.leftOut[briefWatch] += l.n
			}
		case len(g.requests) < mostLines:
			g.requests, g.sent, g.covered = append(g.requests, l), g.sent+l.n, g.covered+l.n
		default:
			im.leftOut[rareShape] += l.n
		}
	}
	for _, l := range lines {
		if l.verb != page {
			continue
		}
		if at := slices.IndexFunc(g.requests, l.continues); at >= 0 {
			g.pages[g.requests[at]] += l.n
			g.covered += l.n
		} else {
			im.leftOut[strayPage] += l.n
		}
	}
	return g
}

func (l *line) continues(list *line) bool {
	return list.verb == profiles.List && list.limit > 0 && list.limit == l.limit && list.kind == l.kind && list.allNamespaces == l.allNamespaces && list.selectivity == l.selectivity
}

// stage is a stretch of the log.
type stage struct{ seconds, scale float64 }

// fitStages divides the log into stages, and sets the groups' rates so that rate times scale gives
// each group and each stage the requests that it had. The scales average 1 over time.
func (im *Importer) fitStages(groups []*group) []stage {
	t := &im.timeline
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.sent == 0 })
	whole, series := float64(t.length())/float64(second), 0
	if len(groups) == 0 {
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
