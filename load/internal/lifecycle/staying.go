package lifecycle

import (
	"slices"

	"github.com/cpload/kubectl-cpload/load/result"
)

// follow makes a wait that has ended the one to answer for its object's state from now on, if it got there and was measured.
func (t *Tracker) follow(tr *track, w *wait, gotThere bool) {
	tr.arrived = slices.DeleteFunc(tr.arrived, func(earlier *wait) bool { return earlier.goal == w.goal })
	if gotThere && w.tally != nil && w.after != result.AfterDelete && !t.goals[w.goal].Transient && !tr.last.deleted && !tr.last.terminating {
		tr.arrived = append(tr.arrived, w)
	}
}

// noticeLeaving awaits again each state that the object has left, unless a write of ours may be the reason.
func (t *Tracker) noticeLeaving(tr *track) {
	for _, w := range tr.arrived {
		if tr.inFlight == 0 && !tr.last.verdicts[w.goal].holds && !slices.ContainsFunc(tr.waits, func(open *wait) bool { return open.goal == w.goal }) {
			t.begin(tr, &wait{object: w.object, goal: w.goal, after: w.after, tally: w.tally, sent: t.clock.Now(), took: w.took, left: true})
		}
	}
}

// letGo stops following an object that is being deleted. A state that it had already left is left for good.
func (t *Tracker) letGo(tr *track) {
	for _, w := range tr.waits {
		if w.left && !w.over {
			t.end(tr, w, unfinished, state{})
		}
	}
	tr.arrived = nil
}
