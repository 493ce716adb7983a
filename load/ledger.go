package load

import (
	"strconv"
	"sync"
)

// ledgerMemory is how many doubtful writes, deletes and foreign changes a
// ledger recalls. A server drops a watcher long before it is that far behind.
const ledgerMemory = 1 << 16

// ledger compares the writes to one set that the server acknowledged with the
// events that its watchers received. It keeps a record only of writes without an
// answer: an event for any other stamp must be for an acknowledged one.
//
// A nil ledger, for a set that nobody watches, ignores writes.
type ledger struct {
	set   *objectSet
	clock *clock

	mu        sync.Mutex
	audiences map[string][]*audience // by namespace; "" for those that cover all
	pending   map[uint64]sightings   // writes in flight, by stamp
	doubtful  recent[uint64, bool]   // writes that failed but may have landed
	deletes   recent[int, stamp]     // a delete cannot stamp its object
	// latest is the newest event seen for each object. A later one with the same
	// stamp is someone else's change, such as a controller's status update.
	latest       []sighting
	latestPooled recent[int, sighting]
	echoes       recent[uint64, bool] // the resourceVersions of such changes
}

// audience is the watchers of one group that should receive the same events.
type audience struct {
	covers   func(object) bool
	watchers int64
	// expected and seen are guarded by the ledger's lock.
	expected, seen int64
}

// sightings counts, for one write, the watchers that saw it before its answer came.
type sightings map[*audience]int64

type sighting struct{ stamp, version uint64 }

func newLedger(set *objectSet, c *clock) *ledger {
	return &ledger{
		set: set, clock: c, audiences: map[string][]*audience{}, pending: map[uint64]sightings{},
		latest: make([]sighting, set.Count),
	}
}

func (l *ledger) addAudience(namespace string, covers func(object) bool) *audience {
	a := &audience{covers: covers}
	l.audiences[namespace] = append(l.audiences[namespace], a)
	return a
}

// sending must be called before a measured write leaves, and be followed by answered.
func (l *ledger) sending(s stamp) {
	if l == nil || !s.measured {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending[s.id] = nil
}

// deleting must be called before any delete leaves.
func (l *ledger) deleting(o object, s stamp) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deletes.put(o.n, s)
}

func (l *ledger) answered(o object, s stamp, f *failure) {
	if l == nil || !s.measured {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	early := l.pending[s.id]
	delete(l.pending, s.id)
	if f != nil {
		if f.mayHaveLanded() {
			l.doubtful.put(s.id, true)
		}
		return
	}
	expect := func(namespace string) {
		for _, a := range l.audiences[namespace] {
			if a.covers(o) {
				a.expected += a.watchers
				a.seen += early[a]
			}
		}
	}
	expect("")
	if namespace := l.set.namespace(o); namespace != "" {
		expect(namespace)
	}
}

// saw records an event, and returns the stamp of the write that caused it. For a
// change that was not one of this run's writes it returns false, and the stamp of the last that was.
func (l *ledger) saw(a *audience, event watchEvent) (stamp, bool) {
	o, ours := l.set.parseName(event.meta.name)
	if !ours {
		return stamp{}, false
	}
	s := parseStamp(event.meta.stamp)
	version, _ := strconv.ParseUint(event.meta.version, 10, 64)

	l.mu.Lock()
	defer l.mu.Unlock()
	if event.kind == "DELETED" || event.meta.deleting {
		if s = (stamp{}); o.pooled {
			s = l.deletes.values[o.n]
		}
	}
	if s.id == 0 || l.isEcho(o, sighting{s.id, version}) {
		return s, false
	}
	if !s.measured || !l.clock.made(s) || l.doubtful.values[s.id] || !a.covers(o) {
		return s, true
	}
	if early, inFlight := l.pending[s.id]; !inFlight {
		a.seen++
	} else if early == nil {
		l.pending[s.id] = sightings{a: 1}
	} else {
		early[a]++
	}
	return s, true
}

func (l *ledger) isEcho(o object, now sighting) bool {
	last := l.latestPooled.values[o.n]
	if !o.pooled {
		last = l.latest[o.n]
	}
	if now.version <= last.version {
		return l.echoes.values[now.version]
	}
	if o.pooled {
		l.latestPooled.put(o.n, now)
	} else {
		l.latest[o.n] = now
	}
	if now.stamp == last.stamp {
		l.echoes.put(now.version, true)
	}
	return now.stamp == last.stamp
}

// balance returns the events that a should have had, and how many of them it lacks.
func (l *ledger) balance(a *audience) (expected, missing int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return a.expected, max(a.expected-a.seen, 0)
}

// recent is a map that forgets its oldest keys beyond ledgerMemory.
type recent[K comparable, V any] struct {
	values map[K]V
	order  []K // a ring, once full
	oldest int
}

func (r *recent[K, V]) put(key K, value V) {
	if r.values == nil {
		r.values = map[K]V{}
	}
	if _, known := r.values[key]; !known {
		if len(r.order) < ledgerMemory {
			r.order = append(r.order, key)
		} else {
			delete(r.values, r.order[r.oldest])
			r.order[r.oldest] = key
			r.oldest = (r.oldest + 1) % ledgerMemory
		}
	}
	r.values[key] = value
}
