package watch

import (
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/recent"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

// versions is the part of a Ledger for a set whose standing objects get writes that leave no stamp: those to
// a subresource, and a behaviour's. Such an event carries the stamp of an earlier write, and could stand in
// for it, so every write to these objects is matched by the version in its answer. The ledger's lock guards it.
type versions struct {
	// floors has, for each write in flight, a version that its object is known to have had before.
	// A write that changes nothing is answered with an old version, and has no event.
	floors map[uint64]uint64
	// inFlight counts the writes to each object. An event that comes while there is none is no later answer's.
	inFlight []int32
	changes  recent.Map[uint64, change]
}

// change is one version of an object.
type change struct {
	// by is the write that was answered with it. Until there is one, early has the events that came.
	by    objects.Stamp
	early []arrival
}

type arrival struct {
	to *watcherSet
	at time.Duration
	// counted says that its group has it among its events already.
	counted bool
}

func (l *Ledger) byVersion(o objects.Object) bool { return l.set.Unstamped && !o.Pooled }

func (l *Ledger) sendingByVersion(w objects.Write) {
	l.floors[w.Stamp.ID] = max(l.latest[w.N].version, wire.Revision(l.set.Version))
	l.inFlight[w.N]++
}

// answeredByVersion takes 0 for a write that failed.
func (l *Ledger) answeredByVersion(w objects.Write, version uint64) {
	floor, known := l.floors[w.Stamp.ID], l.changes.Get(version)
	delete(l.floors, w.Stamp.ID)
	l.inFlight[w.N]--
	if version <= floor || known.by.ID != 0 {
		return
	}
	by := w.Stamp
	by.Measured = w.Timed
	l.changes.Put(version, change{by: by})
	l.latest[w.N].version = max(l.latest[w.N].version, version)
	if !by.Measured {
		return
	}
	l.expect(w.Object, nil)
	for _, a := range known.early {
		a.to.seen++
		a.to.group.recordEarly(a.at-by.Sent, a.counted)
	}
}

func (l *Ledger) sawByVersion(ws *watcherSet, o objects.Object, version uint64) (objects.Stamp, bool) {
	l.latest[o.N].version = max(l.latest[o.N].version, version)
	known := l.changes.Get(version)
	switch {
	case !ws.covers(o):
	case known.by.Measured:
		ws.seen++
	case known.by.ID == 0 && l.inFlight[o.N] > 0:
		known.early = append(known.early, arrival{ws, l.clock.Now(), ws.group.run.Measuring()})
		l.changes.Put(version, known)
	}
	return known.by, known.by.ID != 0
}
