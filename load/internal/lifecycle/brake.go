package lifecycle

import (
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Overdue is how many of the writes of one kind have not got there within a limit.
type Overdue struct {
	After     result.Change
	Count, Of int64
}

// brake counts, for one limit of a threshold with abort: true, the waits of one goal and kind that are over.
// A warm-up may be slow, so there only what ran out of time is late.
type brake struct {
	Overdue
	goal  int
	limit time.Duration
}

func limitOf(l profiles.Limit) time.Duration {
	return time.Duration(l.Value * float64(time.Millisecond))
}

func (t *Tracker) addBrakes(thresholds []profiles.Threshold) {
	for _, threshold := range thresholds {
		for i, g := range t.goals {
			for _, after := range changes {
				for _, l := range threshold.Limits() {
					if threshold.Abort && threshold.SelectsAwait(t.set.Name, g.Name, string(after)) {
						t.brakes = append(t.brakes, &brake{Overdue{After: after}, i, limitOf(l)})
					}
				}
			}
		}
	}
}

func (b *brake) covers(w *wait) bool { return w.goal == b.goal && w.after == b.After && !w.inSetUp }

func (b *brake) tooSlow(w *wait, took time.Duration) bool { return w.tally != nil && took > b.limit }

func (t *Tracker) noteForBrakes(w *wait, how ending) {
	for _, b := range t.brakes {
		if !b.covers(w) || how == withdrawn || how == uncounted {
			continue
		}
		counted := w.left && b.tooSlow(w, w.took)
		if !counted && (how == unfinished || b.tooSlow(w, w.took)) {
			b.Count++
		}
		if !w.left {
			b.Of++
		}
	}
}

// Overdue takes a limit of a threshold that aborts, and counts in what is still awaited.
func (t *Tracker) Overdue(threshold profiles.Threshold, l profiles.Limit) (all []Overdue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	for _, b := range t.brakes {
		if b.limit != limitOf(l) || !threshold.SelectsAwait(t.set.Name, t.goals[b.goal].Name, string(b.After)) {
			continue
		}
		sum := b.Overdue
		for _, w := range t.queues[b.goal] {
			if w.over || w.left || !b.covers(w) || t.doubtful(w) {
				continue
			}
			if sum.Of++; b.tooSlow(w, now-w.sent) {
				sum.Count++
			}
		}
		all = append(all, sum)
	}
	return all
}
