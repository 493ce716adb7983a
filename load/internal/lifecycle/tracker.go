// Package lifecycle times how long a set's objects take to reach what the profile awaits.
//
// A time runs from sending the write until this process's own watch shows the state, on one
// monotonic clock. The cluster's timestamps are never used. An object that does not get there in
// time is counted as unfinished, and stays in the histogram at the time that it was waited for.
package lifecycle

import (
	"slices"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// maxEarly is how long a state is kept for writes in flight: an API server gives up on one after a minute.
const maxEarly = time.Minute

// Tracker follows one set. It is safe for concurrent use.
type Tracker struct {
	set   *objects.Set
	clock *objects.Clock

	mu    sync.Mutex
	goals []*goal
	// queues has, for each goal, its waits in about the order in which they run out of time.
	queues [][]*wait
	// tracks has the objects with a write in flight or a wait.
	tracks map[objects.Object]*track
	// standing has each standing object as of its last event.
	standing []position
	tallies  map[tallyKey]*tally
	waiting  int
	setUp    setUp
}

type position struct {
	version    uint64
	generation int64
}

// track is one object.
type track struct {
	inFlight int
	// versionBefore is the one that had been seen when the writes now in flight began.
	versionBefore uint64
	waits         []*wait
	// early holds the states that came while a write was in flight, since one may be that write's own.
	early []state
	// status describes its last one.
	status string
	// whenTimed, if not nil, is called when the last wait is over.
	whenTimed func()
}

// wait is one write's for one goal.
type wait struct {
	object objects.Object
	goal   int
	after  result.Change
	// tally is nil unless the write was measured.
	tally *tally
	// sent is on the clock.
	sent time.Duration
	// version is the write's. generation is the one that it made, once known says that its event has come.
	version     uint64
	generation  int64
	known, over bool
	inSetUp     bool
}

// state is an object as one event or list showed it.
type state struct {
	at         time.Duration
	version    uint64
	generation int64
	// raised says that the generation is higher than in the state before.
	raised, deleted, listed bool
	verdicts                []verdict
}

// New takes a set whose awaits have passed Check.
func New(set *objects.Set, clock *objects.Clock) *Tracker {
	t := &Tracker{
		set: set, clock: clock, queues: make([][]*wait, len(set.Await)),
		tracks: map[objects.Object]*track{}, standing: make([]position, set.Count), tallies: map[tallyKey]*tally{},
	}
	for _, await := range set.Await {
		g, _ := newGoal(await)
		t.goals = append(t.goals, g)
	}
	return t
}

func (t *Tracker) trackOf(o objects.Object) *track {
	if t.tracks[o] == nil {
		t.tracks[o] = new(track)
	}
	return t.tracks[o]
}

// Sending must be called before a write leaves, and be followed by Answered.
func (t *Tracker) Sending(w objects.Write) {
	if w.Upkeep {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	tr := t.trackOf(w.Object)
	if tr.inFlight++; tr.inFlight == 1 && !w.Pooled {
		tr.versionBefore = t.standing[w.N].version
	}
}

// Answered begins the waits of a write that succeeded.
func (t *Tracker) Answered(w objects.Write, answer *client.Reply) {
	after := result.AfterChange
	if w.Verb == profiles.Create {
		after = result.AfterCreate
	} else if w.Deletes() {
		after = result.AfterDelete
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	tr, version := t.trackOf(w.Object), wire.Revision(answer.Version)
	// A write that changed nothing is answered with the version of an earlier one, and has no event of its own.
	unchanged := after == result.AfterChange && (version <= tr.versionBefore || slices.ContainsFunc(tr.waits, func(other *wait) bool { return other.version == version }))
	for i, g := range t.goals {
		if answer.Failure != nil || unchanged || g.Deleted() != (after == result.AfterDelete) {
			continue
		}
		one := &wait{object: w.Object, goal: i, after: after, sent: w.Stamp.Sent, version: version}
		if w.Timed {
			one.tally = t.tallyOf(i, after)
		}
		t.begin(tr, one)
		for _, s := range tr.early {
			t.advance(tr, one, s)
		}
	}
	if tr.inFlight--; tr.inFlight == 0 {
		tr.early = nil
	}
	tr.early = slices.DeleteFunc(tr.early, func(s state) bool { return t.clock.Now()-s.at > maxEarly })
	t.tidy(w.Object, tr)
}

func (t *Tracker) begin(tr *track, w *wait) {
	tr.waits, t.queues[w.goal] = append(tr.waits, w), append(t.queues[w.goal], w)
	t.waiting++
	if w.tally != nil {
		w.tally.waiting++
	}
}

// advance takes one wait through one state of its object.
func (t *Tracker) advance(tr *track, w *wait, s state) {
	switch {
	case w.over:
		return
	case w.after == result.AfterDelete:
		if !w.known && s.version >= w.version && !s.listed {
			w.known = true
			w.tally.recordLag(s.at - w.sent)
		}
		if s.deleted {
			t.end(tr, w, reached, s)
		}
		return
	case s.version < w.version || s.deleted:
		return
	case !w.known:
		w.known, w.generation = true, s.generation
		if w.after == result.AfterChange && !s.raised { // it left the spec alone
			t.end(tr, w, withdrawn, s)
			return
		}
		if s.version == w.version && !s.listed {
			w.tally.recordLag(s.at - w.sent)
		}
	}
	// A status that names no generation cannot be told from the one before, and Fill leaves such changes out.
	v := s.verdicts[w.goal]
	unsaid := v.observed == 0 && (w.after != result.AfterChange || !t.goals[w.goal].observes)
	if v.holds && (unsaid || v.observed >= w.generation) {
		t.end(tr, w, reached, s)
	}
}

type ending int

const (
	reached ending = iota
	unfinished
	withdrawn
)

// end is given the state that ended the wait, of which an unfinished one needs only the time.
func (t *Tracker) end(tr *track, w *wait, how ending, s state) {
	w.over = true
	t.waiting--
	straggler := func() result.Straggler { return t.straggler(w.object, tr) }
	if w.inSetUp {
		t.setUp.note(how, s.at, straggler)
	}
	w.tally.note(how, s.at-w.sent, s.listed, straggler)
}

// tidy forgets what is over.
func (t *Tracker) tidy(o objects.Object, tr *track) {
	tr.waits = slices.DeleteFunc(tr.waits, func(w *wait) bool { return w.over })
	if len(tr.waits) > 0 || tr.inFlight > 0 {
		return
	}
	delete(t.tracks, o)
	if tr.whenTimed != nil {
		tr.whenTimed()
	}
}

// WhenTimed calls then once nothing is awaited of a new object, which may be at once.
func (t *Tracker) WhenTimed(o objects.Object, then func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tr := t.trackOf(o)
	tr.whenTimed = then
	t.tidy(o, tr)
}

// Expire gives up the waits that have run out of time, and returns how many are left.
func (t *Tracker) Expire() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	for i, queue := range t.queues {
		timeout := t.goals[i].Timeout
		for ; len(queue) > 0; queue = queue[1:] {
			w := queue[0]
			if !w.over && now-t.waitedSince(w) < timeout {
				break
			}
			if !w.over {
				tr := t.tracks[w.object]
				t.end(tr, w, unfinished, state{at: now})
				t.tidy(w.object, tr)
			}
			queue[0] = nil
		}
		// One object that never gets there must not hold all that came after it in memory.
		if len(queue) > 2*t.waiting+1000 {
			queue = slices.DeleteFunc(queue, func(w *wait) bool { return w.over })
		}
		t.queues[i] = queue
	}
	return t.waiting
}

// waitedSince lets set-up go on for as long as any object is getting there, however many there are.
func (t *Tracker) waitedSince(w *wait) time.Duration {
	if w.inSetUp {
		return max(w.sent, t.setUp.lastReached)
	}
	return w.sent
}
