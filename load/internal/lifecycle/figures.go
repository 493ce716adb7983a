package lifecycle

import (
	"cmp"
	"time"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/result"
)

type tallyKey struct {
	goal  int
	after result.Change
}

// tally is a result.Lifecycle that is still being added to. A nil one ignores everything.
type tally struct {
	result.Lifecycle
	latency, waited, lag result.Accumulator
	waiting              int64
}

func (t *Tracker) tallyOf(goal int, after result.Change) *tally {
	key := tallyKey{goal, after}
	if t.tallies[key] == nil {
		t.tallies[key] = &tally{Lifecycle: result.Lifecycle{
			Objects: t.set.Name, Name: t.goals[goal].Name, After: after, Backlog: []result.Backlog{}, Stragglers: []result.Straggler{},
		}}
	}
	return t.tallies[key]
}

func (t *tally) recordLag(d time.Duration) {
	if t != nil {
		t.lag.Record(d)
	}
}

func (t *tally) note(how ending, took time.Duration, listed bool, straggler func() result.Straggler) {
	if t == nil {
		return
	}
	if t.waiting--; how == withdrawn {
		return
	}
	t.Expected++
	t.latency.Record(took)
	if how == reached {
		if t.Reached++; listed {
			t.Relisted++
		}
		return
	}
	t.Unfinished++
	t.waited.Record(took)
	if len(t.Stragglers) < result.MaxStragglers {
		t.Stragglers = append(t.Stragglers, straggler())
	}
}

func (t *Tracker) straggler(o objects.Object, tr *track) result.Straggler {
	return result.Straggler{Object: t.set.KeyOf(o), Status: credentials.Sample(tr.status)}
}

// setUp is how the objects that set-up made have fared.
type setUp struct {
	lastReached time.Duration
	unfinished  int
	example     result.Straggler
}

func (s *setUp) note(how ending, at time.Duration, straggler func() result.Straggler) {
	if how == reached {
		s.lastReached = at
	} else if s.unfinished++; s.unfinished == 1 {
		s.example = straggler()
	}
}

// Expect awaits objects that set-up has made, without timing them. Call it before the watchers list.
func (t *Tracker) Expect(made []objects.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range made {
		for i, g := range t.goals {
			if !g.Deleted() {
				t.begin(t.trackOf(o), &wait{object: o, goal: i, after: result.AfterCreate, sent: t.clock.Now(), inSetUp: true})
			}
		}
	}
}

// Sample notes the backlog at a moment of the run.
func (t *Tracker) Sample(at time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tally := range t.tallies {
		tally.Backlog = append(tally.Backlog, result.Backlog{AtSeconds: at.Seconds(), Waiting: tally.waiting})
	}
}

// Fill adds the figures to run, once the watchers have stopped. Whatever is still awaited is unfinished.
func (t *Tracker) Fill(run *result.Run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, queue := range t.queues {
		for _, w := range queue {
			if !w.over {
				t.end(t.tracks[w.object], w, unfinished, state{at: t.clock.Now()})
			}
		}
	}
	for i, g := range t.goals {
		for _, after := range []result.Change{result.AfterCreate, result.AfterChange, result.AfterDelete} {
			switch tally := t.tallies[tallyKey{i, after}]; {
			case tally == nil:
			case tally.Expected == 0:
				if t.tallies[tallyKey{i, result.AfterCreate}] == nil {
					run.Warn(result.WarnNothingAwaited, "objects %q: no write raised a generation, so %q was never timed; give a patch a body that changes the spec", t.set.Name, g.Name)
				}
			case after == result.AfterChange && !g.observes:
				run.Warn(result.WarnNoObservedGeneration, "objects %q: the status never gave an observedGeneration for %q, so it cannot be told from the one before a change, "+
					"and changes are not timed; after %d of %d, it did not hold at all", t.set.Name, g.Name, tally.Unfinished, tally.Expected)
			default:
				tally.Latency, tally.Waited, tally.Lag = tally.latency.Histogram(), tally.waited.Histogram(), tally.lag.Histogram()
				run.Lifecycle = append(run.Lifecycle, tally.Lifecycle)
			}
		}
	}
	if s := t.setUp; s.unfinished > 0 {
		run.Warn(result.WarnSetUpUnfinished, "objects %q: the load began with %s of set-up's still unmet, such as %s, whose status was %s",
			t.set.Name, figure.Counted(s.unfinished, "await"), s.example.Object, cmp.Or(s.example.Status, "empty"))
	}
}
