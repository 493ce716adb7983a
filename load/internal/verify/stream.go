package verify

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// seenDepth is how many of its latest events a stream recalls, for the writes whose answer comes after their event.
const seenDepth = 256

// stream checks one watcher, across all the times that it resumes. The checker's lock guards it.
type stream struct {
	checker *Checker
	scope
	// began is the time from which it has been sent everything. Up to the version recalled, it does not know what it saw.
	began    time.Time
	recalled uint64
	// request is the watch that is open, and last the latest event or bookmark.
	request, last fact
	seen          []uint64
	// listed is the version of the list that it began from.
	listed uint64
	// due has the acknowledged writes that it has yet to reach.
	due versionLog
	// changed has the objects of the events at last's version. One etcd transaction gives all its changes one version,
	// as when the Events on a lease expire, but it changes no object twice.
	changed map[identity]bool
	// expiring says that someone else deleted an object at last's version, and so may have deleted more at it.
	expiring bool
}

// identity is a hash of an object's name and UID, which an event only lends.
type identity uint64

var identitySeed = maphash.MakeSeed()

func identityOf(m wire.Meta) identity {
	return identity(maphash.Comparable(identitySeed, [2]string{m.Name, m.UID}))
}

// Listen returns what checks the watchers of one entry in a profile.
func (c *Checker) Listen(selection profiles.Selection) func(kube.Place) watch.Listener {
	return func(at kube.Place) watch.Listener {
		s := &stream{checker: c, scope: c.scopeOf(at, selection)}
		s.restartAt(wire.Revision(c.set.Version))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.streams = append(c.streams, s)
		return s
	}
}

func (s *stream) restartAt(version uint64) {
	s.began, s.recalled, s.seen, s.due = time.Now(), version, nil, s.due.above(version)
	s.last.verb, s.last.version = "list", version
	s.listed, s.changed, s.expiring = version, map[identity]bool{}, false
}

func (s *stream) Opened(reply *client.Reply) {
	s.checker.mu.Lock()
	defer s.checker.mu.Unlock()
	s.request = fact{verb: "watch", sent: reply.Sent, endpoint: reply.Server, auditID: reply.AuditID}
	if s.expiring { // it resumes after that version, whether or not it had all its events
		s.began = time.Now()
	}
}

// Listed follows a 410, after which nothing is owed for the time before.
func (s *stream) Listed(page wire.List, reply *client.Reply, _ bool) {
	s.checker.mu.Lock()
	defer s.checker.mu.Unlock()
	s.last = *factOf("list", objects.Object{}, 0, reply)
	s.restartAt(wire.Revision(page.Version))
}

func (s *stream) Event(event wire.Event) {
	c, version := s.checker, wire.Revision(event.Version)
	c.mu.Lock()
	defer c.mu.Unlock()
	now := s.request
	now.version, now.answered = version, time.Now()
	if version > s.last.version {
		clear(s.changed)
		s.expiring = false
	}
	switch {
	case version == 0:
		return
	case event.Type == wire.Bookmark && version < s.last.version:
		// The watcher will resume from there, so what comes again after that is its own doing.
		s.last, s.recalled, s.seen = now, s.last.version, nil
		clear(s.changed)
		return
	case event.Type != wire.Bookmark:
		c.checked[result.WatchOrder]++
		s.noteDeletion(event)
		// A list holds all of its version, but a bookmark may come between two events of one.
		object := identityOf(event.Meta)
		if version < s.last.version || version == s.last.version && (version == s.listed || s.changed[object]) {
			c.violated(result.WatchOrder, c.set.Name, []*fact{new(s.last), new(now)}, "a watch that had reached version %d was sent an event of version %d", s.last.version, version)
			return
		}
		s.changed[object] = true
		if s.seen = append(s.seen, version); len(s.seen) >= 2*seenDepth {
			s.recalled, s.seen = s.seen[seenDepth-1], slices.Delete(s.seen, 0, seenDepth)
		}
	}
	s.last = now
	rest := s.due.above(version)
	for _, write := range s.due[:len(s.due)-len(rest)] {
		s.checkSeen(write)
	}
	s.due = slices.Delete(s.due, 0, len(s.due)-len(rest))
}

// noteDeletion excuses an object from every check that it be there, since someone has deleted it or taken the run's label off.
func (s *stream) noteDeletion(event wire.Event) {
	c := s.checker
	if o, ours := c.set.Parse(event.Name); ours && s.whole && event.Type == wire.Deleted {
		if h := cmp.Or(c.historyOf(o), c.deleted.Get(o)); h != nil {
			h.foreign = true
		}
		s.expiring = s.expiring || c.deleted.Get(o) == nil
	}
}

// expect takes an acknowledged write that changed an object.
func (s *stream) expect(write *fact) {
	switch {
	case !s.covers(write.object):
	case write.version <= s.last.version:
		s.checkSeen(write)
	default:
		s.due.add(write, logDepth)
	}
}

func (s *stream) checkSeen(write *fact) {
	c := s.checker
	if write.version <= s.recalled {
		return
	}
	if _, seen := slices.BinarySearch(s.seen, write.version); seen {
		c.checked[result.WatchGap]++
	} else if h := cmp.Or(c.known[write.object], c.deleted.Get(write.object)); h != nil && (!h.foreign || h.removed != nil) {
		c.checked[result.WatchGap]++
		c.violated(result.WatchGap, c.set.KeyOf(write.object), []*fact{write, new(s.last)},
			"a watch reached version %d without the event of version %d, which had been acknowledged", s.last.version, write.version)
	}
}

// witnessed reports whether the stream would have shown the object's deletion, had there been one before it went missing.
func (s *stream) witnessed(o objects.Object, a *absence) bool {
	// The object must have been seen since the watch began, or it may have been deleted before that.
	passed := s.last.version > a.bound || s.last.version == a.bound && !s.expiring
	return s.covers(o) && a.last != nil && s.began.Before(a.last.sent) && passed
}
