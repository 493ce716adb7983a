package engine

import (
	"fmt"
	"math"
	"sync"
	"time"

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
	profiles.Limit
	// allowed is the share of all that may be bad.
	allowed  float64
	all, bad int64
}

func (l *shareLimit) tooSlow(took time.Duration) bool { return took.Seconds()*1000 > l.Value }

func newGuards(profile *profiles.Profile) (guards []*guard) {
	for i, t := range profile.Spec.Thresholds {
		if !t.Abort {
			continue
		}
		g := &guard{Threshold: t, index: i, open: map[*call]bool{}}
		for _, l := range t.Limits() {
			switch l.Brake {
			case profiles.BrakeOnSlow:
				g.limits = append(g.limits, shareLimit{Limit: l, allowed: 1 - l.Percentile/100})
			case profiles.BrakeOnFailed, profiles.BrakeOnRejected:
				g.limits = append(g.limits, shareLimit{Limit: l, allowed: l.Value / 100})
			}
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
		if l := &g.limits[i]; l.Brake == profiles.BrakeOnRejected {
			l.count(failed)
		}
	}
}

func (g *guard) ended(c *call, s *record.Sample) {
	delete(g.open, c)
	for i := range g.limits {
		switch l := &g.limits[i]; {
		case l.Brake == profiles.BrakeOnFailed:
			l.count(!s.Succeeded())
		case l.Brake != profiles.BrakeOnSlow:
		case s.TimedOut || s.Unsent != "" || l.tooSlow(s.Total()):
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
			if l.Brake == profiles.BrakeOnSlow {
				l.count(l.tooSlow(now.Sub(c.due)))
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
		case l.Brake == profiles.BrakeOnSlow:
			e.abortFor(g, l.Metric, "%d of %d requests had taken longer than %s", l.bad, l.all, l.Text)
		case l.Brake == profiles.BrakeOnFailed:
			e.abortFor(g, l.Metric, "%d of %d requests had not succeeded", l.bad, l.all)
		default:
			e.abortFor(g, l.Metric, "%d of %d attempts had been rejected", l.bad, l.all)
		}
	}
}

// Observe takes a reading of a metric in a measured stage. what names it in a sentence.
func (e *Engine) Observe(metric profiles.Metric, what, stage string, value float64) {
	for _, g := range e.guards {
		for _, l := range g.Limits() {
			if l.Metric == metric && value > l.Value && (g.Stage == "" || g.Stage == stage) {
				e.abortFor(g, metric, "%s had reached %s", what, l.Unit.Format(value))
			}
		}
	}
}

func (e *Engine) abortFor(g *guard, metric profiles.Metric, format string, args ...any) {
	elapsed, _ := e.Elapsed()
	if elapsed < e.stages.Duration() {
		e.abort(abortError{AtSeconds: elapsed.Seconds(), Threshold: g.index, Metric: string(metric), Evidence: fmt.Sprintf(format, args...)})
	}
}
