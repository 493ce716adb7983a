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
	// tracks has the objects with a write in flight or a wait, and those that must stay where they have got.
	tracks map[objects.Object]*track
	// standing has each standing object as of its last event.
	standing []position
	tallies  map[tallyKey]*tally
	waiting  int
	// lastSent is that of the latest write that was awaited.
	lastSent time.Duration
	// setUpReached is when an object from set-up last got there.
	setUpReached time.Duration
	setUp        []setUp // by goal
	brakes       []*brake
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
	// last is its latest state, and arrived has, for some goals, the measured write that has got there.
	last    state
	arrived []*wait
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
	// took is set once it has got there. left says that the object has since left the state, and sent is then when it did.
	took time.Duration
	left bool
	// unmet says that the state has been seen not to hold since the write.
	unmet bool
	// point is its place in the tally's pace, or nil.
	point *point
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
	// terminating says that the object is being deleted.
	terminating bool
	verdicts    []verdict
}

// New takes a set whose awaits have passed Check.
func New(set *objects.Set, clock *objects.Clock, thresholds []profiles.Threshold) *Tracker {
	t := &Tracker{
		set: set, clock: clock, queues: make([][]*wait, len(set.Await)), setUp: make([]setUp, len(set.Await)),
		tracks: map[objects.Object]*track{}, standing: make([]position, set.Count), tallies: map[tallyKey]*tally{},
	}
	for _, await := range set.Await {
		g, _ := newGoal(await)
		t.goals = append(t.goals, g)
	}
	t.addBrakes(thresholds)
	return t
}

func (t *Tracker) trackOf(o objects.Object) *track {
	if t.tracks[o] == nil {
		t.tracks[o] = new(track)
	}
	return t.tracks[o]
}

// Sending must be called before a write leaves and, unless that is upkeep, be followed by Answered.
func (t *Tracker) Sending(w objects.Write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tr := t.trackOf(w.Object)
	if w.Deletes() {
		t.letGo(tr)
	}
	if w.Upkeep {
		t.tidy(w.Object, tr)
		return
	}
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
		if g.Deleted() != (after == result.AfterDelete) {
			continue
		}
		one := &wait{object: w.Object, goal: i, after: after, sent: w.Stamp.Sent, version: version}
		if w.Timed {
			one.tally = t.tallyOf(i, after)
			one.tally.try(w, after, answer.Failure == nil)
		}
		if answer.Failure != nil || unchanged {
			continue
		}
		if w.Timed {
			one.point = one.tally.pace.sent(one.sent, w.Ahead)
		}
		t.lastSent = max(t.lastSent, one.sent)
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
	case w.left:
		if !s.deleted && s.verdicts[w.goal].holds {
			t.end(tr, w, reached, s)
		}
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
	v := s.verdicts[w.goal]
	w.unmet = w.unmet || !v.holds
	if g := t.goals[w.goal]; w.after == result.AfterChange && !g.observes {
		g.flips = g.flips || w.unmet
		v.holds = v.holds && w.unmet
	} else if v.observed > 0 || w.after == result.AfterChange {
		v.holds = v.holds && v.observed >= w.generation
	}
	if v.holds {
		t.end(tr, w, reached, s)
	}
}

// doubtful reports whether a change's state has held throughout, in a status that may be the one from before.
func (t *Tracker) doubtful(w *wait) bool {
	return w.after == result.AfterChange && w.known && !w.unmet && !w.left && !t.goals[w.goal].observes
}

type ending int

const (
	reached ending = iota
	unfinished
	withdrawn
	uncounted
)

// end is given the state that ended the wait, of which an unfinished one needs only the time.
func (t *Tracker) end(tr *track, w *wait, how ending, s state) {
	if how == unfinished && t.doubtful(w) {
		how = uncounted
	}
	w.over = true
	t.waiting--
	straggler := func() result.Straggler { return t.straggler(w.object, tr) }
	if !w.left {
		w.took = s.at - w.sent
	}
	if w.inSetUp {
		t.noteInSetUp(w, how, s.at, straggler)
	}
	w.tally.note(w, how, s.listed, straggler)
	t.noteForBrakes(w, how)
	if how != withdrawn {
		t.follow(tr, w, how == reached)
	}
}

// tidy forgets what is over.
func (t *Tracker) tidy(o objects.Object, tr *track) {
	tr.waits = slices.DeleteFunc(tr.waits, func(w *wait) bool { return w.over })
	if t.noticeLeaving(tr); len(tr.waits) > 0 || tr.inFlight > 0 {
		return
	}
	if len(tr.arrived) == 0 {
		delete(t.tracks, o)
	}
	if then := tr.whenTimed; then != nil {
		tr.whenTimed = nil
		then()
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

// Expire gives up the waits that have run out of time.
func (t *Tracker) Expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	for i := range t.queues {
		timeout := t.goals[i].Timeout
		// Ending one wait can add another to the queue.
		for ; len(t.queues[i]) > 0; t.queues[i] = t.queues[i][1:] {
			w := t.queues[i][0]
			if !w.over && now-t.waitedSince(w) < timeout {
				break
			}
			if !w.over {
				tr := t.tracks[w.object]
				t.end(tr, w, unfinished, state{at: now})
				t.tidy(w.object, tr)
			}
			t.queues[i][0] = nil
		}
		// One object that never gets there must not hold all that came after it in memory.
		if len(t.queues[i]) > 2*t.waiting+1000 {
			t.queues[i] = slices.DeleteFunc(t.queues[i], func(w *wait) bool { return w.over })
		}
	}
}

// leastPatience is how long the end of a run waits on doubtful changes, if no change has ever been seen to unsettle an object.
const leastPatience = 5 * time.Second

// Pending reports whether anything is still worth waiting for.
func (t *Tracker) Pending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	recent := t.clock.Now()-t.lastSent < leastPatience
	return slices.ContainsFunc(t.queues, func(queue []*wait) bool {
		return slices.ContainsFunc(queue, func(w *wait) bool { return !w.over && (recent || t.goals[w.goal].flips || !t.doubtful(w)) })
	})
}

// waitedSince lets set-up go on for as long as any object is getting there, however many there are.
func (t *Tracker) waitedSince(w *wait) time.Duration {
	if w.inSetUp {
		return max(w.sent, t.setUpReached)
	}
	return w.sent
}
