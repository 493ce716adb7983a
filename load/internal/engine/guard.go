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
	// lasting is for how many seconds in a row a limit must be broken to stop a load that could still pass.
	lasting = 3
)

// abortError stops a load that has broken a threshold with abort: true.
type abortError result.Abort

func (e abortError) Error() string { return e.Evidence }

// guard follows the requests that such a threshold selects, in every stage. It stops the load when a limit is clearly
// broken, and either the measured stages have used up all that the whole run is allowed, or the trouble lasts.
type guard struct {
	profiles.Threshold
	index int
	// planned is what the selected requests will come to in the measured stages, as far as the profile says.
	planned tally

	mu     sync.Mutex
	brakes []brake
	// open is the requests that have not ended. Those that are already too slow count at once.
	open map[*call]openCall
}

// openCall is what a call was when it was admitted. Its own fields change without the guard's lock.
type openCall struct {
	due      time.Time
	measured bool
}

// tally counts requests, and those that are bad. A closed loop leaves few requests in a
// stall, so its time is counted too: all of it, and what its requests took beyond the limit.
type tally struct {
	all, bad        float64
	waited, overdue time.Duration
}

func (t *tally) add(more tally) {
	*t = tally{t.all + more.all, t.bad + more.bad, t.waited + more.waited, t.overdue + more.overdue}
}

func (t tally) since(before tally) tally {
	return tally{t.all - before.all, t.bad - before.bad, t.waited - before.waited, t.overdue - before.overdue}
}

// exceeds reports whether the bad part of t is more than a share of whole.
func (t tally) exceeds(share float64, whole tally) bool {
	return t.bad > share*whole.all || t.overdue.Seconds() > share*whole.waited.Seconds()
}

func (t tally) clearlyExceeds(share float64) bool {
	expected := share * t.all
	return share == 0 && t.bad > 0 || t.overdue.Seconds() > share*t.waited.Seconds() ||
		t.bad >= fewestBad && t.bad > expected+certainty*math.Sqrt(expected*(1-share))
}

// brake is one limit. Each comes down to the same question: is the share that is bad above what it allows?
type brake struct {
	profiles.Limit
	allowed float64
	// implied marks the bound on failures that comes with a limit on latency.
	implied bool

	every, measured tally
	// marked is every as of markedAt. troubled counts the seconds in a row before that in which too much was bad.
	marked   tally
	markedAt time.Duration
	troubled int
}

func newGuards(e *Engine) (guards []*guard) {
	spec := &e.plan.Profile.Spec
	for i, t := range spec.Thresholds {
		if !t.Abort {
			continue
		}
		g := &guard{Threshold: t, index: i, planned: e.planned(t), open: map[*call]openCall{}}
		for _, l := range t.Limits() {
			switch l.Brake {
			case profiles.BrakeOnSlow:
				onFailures := l
				onFailures.Brake = profiles.BrakeOnFailed
				g.brakes = append(g.brakes, brake{Limit: l, allowed: 1 - l.Percentile/100},
					brake{Limit: onFailures, allowed: mostFailuresAllowed(spec, t) / 100, implied: true})
			case profiles.BrakeOnFailed, profiles.BrakeOnRejected:
				g.brakes = append(g.brakes, brake{Limit: l, allowed: l.Value / 100})
			}
		}
		guards = append(guards, g)
	}
	return guards
}

// mostFailuresAllowed is the highest percentage that the profile allows any of a threshold's groups.
func mostFailuresAllowed(spec *profiles.Spec, of profiles.Threshold) float64 {
	var most float64 = profiles.UsualFailures
	for _, t := range spec.Thresholds {
		if allowed, _ := t.FailuresAllowed(); t.Clients == "" || of.Clients == "" || t.Clients == of.Clients {
			most = max(most, allowed)
		}
	}
	return most
}

// planned returns the open loops' measured requests that a threshold selects, and the closed loops' time.
func (e *Engine) planned(t profiles.Threshold) (sum tally) {
	for _, g := range e.plan.Profile.Spec.Clients {
		var ofGroup tally
		for _, stage := range e.stages.Only(g.Stages) {
			selected := g.Average(func(r profiles.Request) float64 {
				if stage.Measure && t.Selects(stage.Name, g.Name, r.Verb) {
					return 1
				}
				return 0
			})
			if selected > 0 {
				ofGroup.add(tally{
					all:    float64(g.Rate) * stage.Area() * selected,
					waited: time.Duration(float64(g.Concurrency) * stage.Area() * float64(time.Second)),
				})
			}
		}
		if g.Total > 0 {
			ofGroup.all = min(ofGroup.all, float64(g.Total))
		}
		sum.add(ofGroup)
	}
	return sum
}

// eachGuard calls update, under its lock, with every guard that selects the call.
func (c *call) eachGuard(update func(*guard)) {
	e := c.group.engine
	if len(e.guards) > 0 && c.stageName == "" {
		stage, _ := e.stages.At(e.offset(c.due))
		c.stageName = e.stages[stage].Name
	}
	for _, g := range e.guards {
		if g.Selects(c.stageName, c.group.Name, c.verb) {
			g.mu.Lock()
			update(g)
			g.mu.Unlock()
		}
	}
}

func oneRequest(bad bool) tally {
	if bad {
		return tally{all: 1, bad: 1}
	}
	return tally{all: 1}
}

// timed is a request that has taken so long.
func (b *brake) timed(c *call, took time.Duration) tally {
	beyond := took - time.Duration(b.Value*float64(time.Millisecond))
	t := oneRequest(beyond > 0)
	if c.op != nil && c.waitsForAnswers {
		t.waited, t.overdue = took, max(beyond, 0)
	}
	return t
}

func (b *brake) count(measured bool, t tally) {
	b.every.add(t)
	if measured {
		b.measured.add(t)
	}
}

func (g *guard) attempted(c *call, failed bool) {
	for i := range g.brakes {
		if b := &g.brakes[i]; b.Brake == profiles.BrakeOnRejected {
			b.count(c.series != nil, oneRequest(failed))
		}
	}
}

func (g *guard) ended(c *call, s *record.Sample) {
	delete(g.open, c)
	raced := c.last.Failure != nil && c.last.Failure.Cause.IsLostRace(&c.group.Group, c.verb, c.objects)
	for i := range g.brakes {
		switch b := &g.brakes[i]; b.Brake {
		case profiles.BrakeOnFailed:
			b.count(s.Series != nil, oneRequest(!s.Succeeded() && (!b.implied || !raced)))
		case profiles.BrakeOnSlow:
			t := b.timed(c, s.Total())
			if s.TimedOut || s.Unsent != "" {
				t.bad = 1
			} else if t.bad == 0 && !s.Succeeded() { // a quick refusal says nothing of latency
				t.all = 0
			}
			b.count(s.Series != nil, t)
		}
	}
}

// broken returns a limit that should stop the load, with the open requests counted in.
func (g *guard) broken(e *Engine) (brake, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	elapsed := e.offset(time.Now())
	for i := range g.brakes {
		b, now := &g.brakes[i], g.brakes[i]
		for c, open := range g.open {
			if b.Brake == profiles.BrakeOnSlow {
				now.count(open.measured, b.timed(c, time.Since(open.due)))
			}
		}
		if elapsed-b.markedAt >= time.Second {
			b.troubled++
			if second := now.every.since(b.marked); !second.exceeds(b.allowed, second) {
				b.troubled = 0
			}
			b.marked, b.markedAt = now.every, elapsed
		}
		if b.troubled > lasting && now.every.clearlyExceeds(b.allowed) {
			return now, true
		}
		if now.measured.clearlyExceeds(b.allowed) && now.measured.exceeds(b.allowed, g.wholeRun(e, now.measured, elapsed)) {
			now.every = now.measured
			return now, true
		}
	}
	return brake{}, false
}

// wholeRun estimates what the measured stages will come to. Only the pace so far tells how much a closed loop or a behaviour sends.
func (g *guard) wholeRun(e *Engine, measured tally, elapsed time.Duration) tally {
	var past, all time.Duration
	for _, stage := range e.stages {
		if stage.Measure && (g.Stage == "" || g.Stage == stage.Name) {
			past, all = past+min(max(elapsed-stage.Start, 0), stage.Duration), all+stage.Duration
		}
	}
	whole := g.planned
	whole.all = max(whole.all, measured.all*all.Seconds()/max(past, time.Millisecond).Seconds())
	return whole
}

func (e *Engine) checkGuards() {
	for _, g := range e.guards {
		b, broken := g.broken(e)
		switch t := b.every; {
		case !broken:
		case b.Brake == profiles.BrakeOnRejected:
			e.abortFor(g, b.Metric, "%.0f of %.0f attempts had been rejected", t.bad, t.all)
		case b.Brake == profiles.BrakeOnFailed:
			e.abortFor(g, b.Metric, "%.0f of %.0f requests had not succeeded", t.bad, t.all)
		case t.bad <= b.allowed*t.all:
			e.abortFor(g, b.Metric, "a closed loop had stalled for longer than %s, in %.0f of %.0f requests", b.Text, t.bad, t.all)
		default:
			e.abortFor(g, b.Metric, "%.0f of %.0f requests had taken longer than %s", t.bad, t.all, b.Text)
		}
	}
}

// Observe takes a reading of a metric in a stage. what names it in a sentence.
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
