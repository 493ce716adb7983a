package watch

import (
	"fmt"
	"sync"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/recent"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Ledger compares the writes to one set that the server acknowledged with the
// events that its watchers received. It keeps a record only of writes without an
// answer: an event for any other stamp must be for an acknowledged one.
type Ledger struct {
	set   *objects.Set
	clock *objects.Clock

	mu          sync.Mutex
	watcherSets map[string][]*watcherSet       // by namespace; "" for those that cover all
	pending     map[uint64]sightings           // writes in flight, by stamp
	doubtful    recent.Map[uint64, bool]       // writes that failed but may have landed
	deletes     recent.Map[int, objects.Stamp] // a delete cannot stamp its object
	// latest is the newest event seen for each object. A later one with the same
	// stamp is someone else's change, such as a controller's status update.
	latest       []sighting
	latestPooled recent.Map[int, sighting]
	echoes       recent.Map[uint64, bool] // the resourceVersions of such changes
	versions
}

// watcherSet is the watchers of one group that should receive the same events.
type watcherSet struct {
	group    *Group
	covers   func(objects.Object) bool
	watchers int64
	// whyUncounted is set if nobody can tell which events they should receive. They then cover no object.
	whyUncounted string
	// These are guarded by the ledger's lock.
	expected, seen, uncounted int64
}

// sightings counts, for one write, the watchers that saw it before its answer came.
type sightings map[*watcherSet]int64

type sighting struct{ stamp, version uint64 }

// NewLedger is for a generated set.
func NewLedger(set *objects.Set, c *objects.Clock) *Ledger {
	return &Ledger{
		set: set, clock: c, watcherSets: map[string][]*watcherSet{}, pending: map[uint64]sightings{},
		latest: make([]sighting, set.Count), versions: versions{floors: map[uint64]uint64{}, inFlight: make([]int32, set.Count)},
	}
}

func (l *Ledger) addWatcherSet(g *Group, namespace string, selection profiles.Selection, covers func(objects.Object) bool) *watcherSet {
	ws := &watcherSet{group: g, covers: covers}
	if key := l.set.VaryingKey(selection); key != "" {
		ws.whyUncounted = fmt.Sprintf("a watch selects by %s, which is not always the same in the objects %q; select by cpload/bucket", key, l.set.Name)
	}
	l.watcherSets[namespace] = append(l.watcherSets[namespace], ws)
	return ws
}

// Sending must be called before a write leaves, and be followed by Answered.
func (l *Ledger) Sending(w objects.Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byVersion(w.Object) {
		l.sendingByVersion(w)
		return
	}
	if w.Deletes() {
		l.deletes.Put(w.N, w.Stamp)
	}
	if w.Stamp.Measured {
		l.pending[w.Stamp.ID] = nil
	}
}

// Answered takes how a write went. If the set is Unstamped, the answer must have been read.
func (l *Ledger) Answered(w objects.Write, answer *client.Reply) {
	o, s := w.Object, w.Stamp
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byVersion(o) {
		l.answeredByVersion(w, wire.Revision(answer.Version))
		return
	}
	if !s.Measured {
		return
	}
	early := l.pending[s.ID]
	delete(l.pending, s.ID)
	if f := answer.Failure; f != nil {
		if f.MayHaveLanded() {
			l.doubtful.Put(s.ID, true)
		}
		return
	}
	l.expect(o, early)
}

// expect books the events of an acknowledged write.
func (l *Ledger) expect(o objects.Object, early sightings) {
	expect := func(namespace string) {
		for _, ws := range l.watcherSets[namespace] {
			if ws.whyUncounted != "" {
				ws.uncounted += ws.watchers
			} else if ws.covers(o) {
				ws.expected += ws.watchers
				ws.seen += early[ws]
			}
		}
	}
	expect("")
	if namespace := l.set.NamespaceOf(o); namespace != "" {
		expect(namespace)
	}
}

// saw records an event, and returns the stamp of the write that caused it. For a
// change that was not one of this run's writes it returns false, and the stamp of the last that was.
func (l *Ledger) saw(ws *watcherSet, event wire.Event) (objects.Stamp, bool) {
	o, ours := l.set.Parse(event.Name)
	if !ours {
		return objects.Stamp{}, false
	}
	s := l.clock.Parse(event.Stamp)
	version := wire.Revision(event.Version)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byVersion(o) {
		return l.sawByVersion(ws, o, version)
	}
	if event.Type == wire.Deleted || event.Deleting {
		if s = (objects.Stamp{}); o.Pooled {
			s = l.deletes.Get(o.N)
		}
	}
	if s.ID == 0 || l.isEcho(o, sighting{s.ID, version}) {
		return s, false
	}
	if !s.Measured || !l.clock.Made(s) || l.doubtful.Get(s.ID) || !ws.covers(o) {
		return s, true
	}
	if early, inFlight := l.pending[s.ID]; !inFlight {
		ws.seen++
	} else if early == nil {
		l.pending[s.ID] = sightings{ws: 1}
	} else {
		early[ws]++
	}
	return s, true
}

func (l *Ledger) isEcho(o objects.Object, now sighting) bool {
	last := l.latestPooled.Get(o.N)
	if !o.Pooled {
		last = l.latest[o.N]
	}
	if now.version <= last.version {
		return l.echoes.Get(now.version)
	}
	if o.Pooled {
		l.latestPooled.Put(o.N, now)
	} else {
		l.latest[o.N] = now
	}
	if now.stamp == last.stamp {
		l.echoes.Put(now.version, true)
	}
	return now.stamp == last.stamp
}

// balance adds to stats the events that ws should have had, how many of them it lacks, and those of which that is not known.
func (l *Ledger) balance(ws *watcherSet, stats *result.WatchStats) {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats.Expected += ws.expected
	stats.Missed += max(ws.expected-ws.seen, 0)
	if ws.uncounted > 0 {
		stats.Uncounted.Add(result.Uncounted{Count: ws.uncounted, Reason: ws.whyUncounted})
	}
}
