package engine

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// certainty is in standard deviations. It is high because a guard asks ten times a second.
	certainty = 4
	// fewestBad keeps one or two unlucky requests from stopping a load whose limit allows for some.
	fewestBad = 3
)

// abortError stops a load that has broken a threshold with abort: true.
type abortError result.Abort

func (e abortError) Error() string { return e.Evidence }

// guard follows the measured requests that such a threshold selects. Every limit on them
// comes down to the same question: is the share of bad ones above what it allows?
type guard struct {
	profiles.Threshold
	index int

	mu     sync.Mutex
	limits []shareLimit
	// open is the requests that have not ended. Those that are already too slow count at once.
	open map[*call]bool
}

type shareLimit struct {
	metric  string
	allowed float64
	// slower is the latency above which a request is bad, for a limit on latency.
	slower   *time.Duration
	all, bad int64
}

func newGuards(profile *profiles.Profile) (guards []*guard) {
	for i, t := range profile.Spec.Thresholds {
		if !t.Abort {
			continue
		}
		g := &guard{Threshold: t, index: i, open: map[*call]bool{}}
		for _, l := range []shareLimit{
			{"p50", .5, t.P50, 0, 0}, {"p90", .1, t.P90, 0, 0}, {"p99", .01, t.P99, 0, 0}, {"p999", .001, t.P999, 0, 0}, {"max", 0, t.Max, 0, 0},
		} {
			if l.slower != nil {
				g.limits = append(g.limits, l)
			}
		}
		if t.Failed != nil {
			g.limits = append(g.limits, shareLimit{metric: "failed", allowed: float64(*t.Failed) / 100})
		}
		if t.Rejected != nil {
			g.limits = append(g.limits, shareLimit{metric: "rejected", allowed: float64(*t.Rejected) / 100})
		}
		guards = append(guards, g)
	}
	return guards
}

// eachGuard calls update, under its lock, with every guard that selects the call.
func (c *call) eachGuard(update func(*guard)) {
	e := c.group.engine
	for _, g := range e.guards {
		if s := c.series; s != nil && g.Selects(e.stages[s.Stage].Name, s.Clients, s.Verb) {
			g.mu.Lock()
			update(g)
			g.mu.Unlock()
		}
	}
}

func (l *shareLimit) count(bad bool) {
	l.all++
	if bad {
		l.bad++
	}
}

func (g *guard) attempted(failed bool) {
	for i := range g.limits {
		if l := &g.limits[i]; l.metric == "rejected" {
			l.count(failed)
		}
	}
}

func (g *guard) ended(c *call, s *record.Sample) {
	delete(g.open, c)
	for i := range g.limits {
		switch l := &g.limits[i]; {
		case l.metric == "failed":
			l.count(!s.Succeeded())
		case l.slower == nil:
		case s.TimedOut || s.Unsent != "" || s.Total() > *l.slower:
			l.count(true)
		case s.Succeeded(): // a quick refusal says nothing of latency
			l.count(false)
		}
	}
}

// broken returns a limit that is clearly broken, with the open requests counted in.
func (g *guard) broken() (shareLimit, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	for _, l := range g.limits {
		for c := range g.open {
			if l.slower != nil {
				l.count(now.Sub(c.due) > *l.slower)
			}
		}
		expected := l.allowed * float64(l.all)
		if l.allowed == 0 && l.bad > 0 || l.bad >= fewestBad && float64(l.bad) > expected+certainty*math.Sqrt(expected*(1-l.allowed)) {
			return l, true
		}
	}
	return shareLimit{}, false
}

func (e *Engine) checkGuards() {
	for _, g := range e.guards {
		l, broken := g.broken()
		switch {
		case !broken:
		case l.slower != nil:
			e.abortFor(g, l.metric, "%d of %d requests had taken longer than %s", l.bad, l.all, *l.slower)
		case l.metric == "failed":
			e.abortFor(g, l.metric, "%d of %d requests had not succeeded", l.bad, l.all)
		default:
			e.abortFor(g, l.metric, "%d of %d attempts had been rejected", l.bad, l.all)
		}
	}
}

// ServerMemory takes a reading of the server's memory in a measured stage.
func (e *Engine) ServerMemory(stage string, bytes int64) {
	for _, g := range e.guards {
		if limit := g.ServerPeakMemory; limit != nil && bytes > int64(*limit) && (g.Stage == "" || g.Stage == stage) {
			e.abortFor(g, "serverPeakMemory", "the server's memory had reached %s", humanize.IBytes(uint64(bytes)))
		}
	}
}

func (e *Engine) abortFor(g *guard, metric, format string, args ...any) {
	elapsed, _ := e.Elapsed()
	if elapsed < e.stages.Duration() {
		e.abort(abortError{AtSeconds: elapsed.Seconds(), Threshold: g.index, Metric: metric, Evidence: fmt.Sprintf(format, args...)})
	}
}
