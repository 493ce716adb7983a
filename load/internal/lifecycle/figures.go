package lifecycle

import (
	"time"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/result"
)

var changes = []result.Change{result.AfterCreate, result.AfterChange, result.AfterDelete}

type tallyKey struct {
	goal  int
	after result.Change
}

// tally is a result.Lifecycle that is still being added to. A nil one ignores everything.
type tally struct {
	result.Lifecycle
	latency, waited, lag result.Accumulator
	waiting              int64
	pace                 pace
	// tried counts the measured writes, meant those of them that should have begun a wait, and accepted those that succeeded.
	tried, meant, accepted int64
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

func (t *tally) try(w objects.Write, after result.Change, accepted bool) {
	if t.tried++; w.Changes || after != result.AfterChange {
		t.meant++
	}
	if accepted {
		t.accepted++
	}
}

func (t *tally) note(w *wait, how ending, listed bool, straggler func() result.Straggler) {
	if t == nil {
		return
	}
	switch t.waiting--; {
	case how == withdrawn, w.left && how == reached:
		return
	case how == uncounted:
		t.Uncounted.Add(result.Uncounted{Count: 1, Reason: "the status has no observedGeneration, and stayed as it was; set one, or judge only after: create"})
		return
	case w.left:
		t.Reached--
	default:
		t.Expected++
		t.latency.Record(w.took)
	}
	if how == reached {
		t.pace.reached(w.point, w.sent, w.took)
		if t.Reached++; listed {
			t.Relisted++
		}
		return
	}
	t.Unfinished++
	t.waited.Record(w.took)
	if len(t.Stragglers) < result.MaxStragglers {
		t.Stragglers = append(t.Stragglers, straggler())
	}
}

func (t *Tracker) straggler(o objects.Object, tr *track) result.Straggler {
	return result.Straggler{Object: t.set.KeyOf(o), Status: credentials.Sample(tr.status)}
}

// setUp is the objects that set-up made and that never reached a goal.
type setUp struct {
	unfinished int64
	example    result.Straggler
}

func (t *Tracker) noteInSetUp(w *wait, how ending, at time.Duration, straggler func() result.Straggler) {
	s := &t.setUp[w.goal]
	if how == reached {
		t.setUpReached = at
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
	for i := range t.goals {
		if s := t.setUp[i]; s.unfinished > 0 {
			created := t.tallyOf(i, result.AfterCreate)
			created.Uncounted.Add(result.Uncounted{Count: s.unfinished, Reason: "they were made in set-up, which is not timed, and never got there"})
			created.Stragglers = append(created.Stragglers[:min(len(created.Stragglers), result.MaxStragglers-1)], s.example)
		}
		for _, after := range changes {
			if tally := t.tallies[tallyKey{i, after}]; tally != nil && tally.finish(run.MeasuredSeconds, t.tallies[tallyKey{i, result.AfterCreate}] == nil) {
				run.Lifecycle = append(run.Lifecycle, tally.Lifecycle)
			}
		}
	}
}

// finish reports whether there is anything to show. Writes that were not meant as changes count only if they are all that the await had.
func (t *tally) finish(seconds float64, alone bool) bool {
	t.Latency, t.Waited, t.Lag = t.latency.Histogram(), t.waited.Histogram(), t.lag.Histogram()
	idle := t.meant
	if alone && idle == 0 {
		idle = t.tried
	}
	switch {
	case t.Expected > 0 && seconds > 0:
		inTime := max(t.Reached-t.pace.late, 0)
		t.ReachedPerSecond, t.BacklogGrowthPerSecond = new(float64(inTime)/seconds), new(float64(t.Expected-inTime)/seconds)
		t.FallingBehind = inTime < t.Expected && t.pace.fallingBehind()
	case t.Expected+t.Uncounted.Count > 0:
	case t.accepted == 0:
		t.Uncounted = result.Uncounted{Count: idle, Reason: "none of the writes succeeded"}
	default:
		t.Uncounted = result.Uncounted{Count: idle, Reason: "no write raised a generation; patch a field of the spec that the schema keeps, or judge only after: create"}
	}
	return t.Expected+t.Uncounted.Count > 0
}
