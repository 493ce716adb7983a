package verify

import (
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// This file checks the requests about one object.

// Stocked takes an object that set-up or upkeep has made for the pool, so that lists and its delete are checked as for any other.
func (c *Checker) Stocked(o objects.Object, uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known[o] = &history{uid: strings.Clone(uid)}
}

// Sending must be called before a write leaves.
func (c *Checker) Sending(w objects.Write) {
	if !w.Deletes() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.known[w.Object]; h != nil {
		delete(c.known, w.Object)
		c.deleted.Put(w.Object, h)
	}
}

// Answered takes how a write went. The answer must have been read.
func (c *Checker) Answered(w objects.Write, answer *client.Reply) {
	f := factOf(string(w.Verb), w.Object, wire.Revision(answer.Version), answer)
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.Deletes() {
		c.answeredDelete(f, answer)
		return
	}
	if answer.Failure != nil || f.version == 0 {
		c.noteNotFound(f, answer)
		return
	}
	// Only the write's own stamp proves that it changed the object. One that did not is answered with an old version.
	changed := answer.Stamp == w.Stamp.String()
	if changed {
		c.checkOrder(f)
	} else if w.Stamp.Measured { // which it is only if the object should show it
		c.ignored++
	}
	if w.Verb == profiles.Create {
		c.known[w.Object] = new(history)
	}
	h := c.learn(f, answer.UID)
	if h == nil {
		return
	}
	if changed {
		if base := wire.Revision(w.Base); base > 0 {
			c.checkWin(h, win{base, f})
		}
		c.boundAbsences(f)
	}
	// A write to a subresource leaves no stamp. But whoever made a version that is news, a watch owes its event.
	if changed || h.versions.above(f.version-1).firstBefore(f.sent) == nil {
		for _, s := range c.streams {
			s.expect(f)
		}
	}
}

func (c *Checker) answeredDelete(f *fact, answer *client.Reply) {
	h := c.deleted.Get(f.object)
	if h == nil || h.removed != nil {
		return
	}
	f.version = 0 // a delete is answered with the object's last, or with none
	switch {
	case answer.Failure == nil:
		c.checked[result.LostWrite]++
		h.removed = f
	case answer.Failure.Absent && !h.doubted:
		c.noteAbsence(result.LostWrite, f, h)
	case answer.Failure.MayHaveLanded():
		h.doubted = true
	}
}

func (c *Checker) noteNotFound(f *fact, answer *client.Reply) {
	if answer.Failure != nil && answer.Failure.Absent && !f.object.Pooled && !c.set.Existing {
		c.noteAbsence(result.LostWrite, f, c.historyOf(f.object))
	}
}

// historyOf returns nil for a pooled object that is not known to exist.
func (c *Checker) historyOf(o objects.Object) *history {
	if c.known[o] == nil && !o.Pooled {
		c.known[o] = new(history)
	}
	return c.known[o]
}

// learn notes that an object had reached a version when f was answered.
func (c *Checker) learn(f *fact, uid string) *history {
	h := c.historyOf(f.object)
	if h == nil {
		return nil
	}
	c.checkReturn(f, uid)
	if h.uid != uid {
		h.uid, h.replaced = strings.Clone(uid), h.uid != ""
	}
	if h.versions.add(f, historyDepth) {
		c.log.add(f, logDepth)
	}
	return h
}

func (c *Checker) checkOrder(f *fact) {
	if !c.log.anyBefore(f.sent) {
		return
	}
	c.checked[result.VersionOrder]++
	if earlier := c.log.above(f.version - 1).firstBefore(f.sent); earlier != nil {
		c.violated(result.VersionOrder, c.set.KeyOf(f.object), []*fact{earlier, f},
			"a %s got version %d, though version %d had been shown before it was sent", f.verb, f.version, earlier.version)
	}
}

func (c *Checker) checkWin(h *history, w win) {
	c.checked[result.DoubleWin]++
	if i := slices.IndexFunc(h.wins, func(other win) bool { return other.base == w.base }); i >= 0 {
		c.violated(result.DoubleWin, c.set.KeyOf(w.object), []*fact{h.wins[i].fact, w.fact}, "two updates against version %d both succeeded", w.base)
	}
	if h.wins = append(h.wins, w); len(h.wins) >= 2*historyDepth {
		h.wins = slices.Delete(h.wins, 0, historyDepth)
	}
}

// Got takes the answer to a get, which must have been read.
func (c *Checker) Got(o objects.Object, cached bool, answer *client.Reply) {
	f := factOf(string(profiles.Get), o, wire.Revision(answer.Version), answer)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case answer.Failure != nil || f.version == 0:
		if !cached {
			c.noteNotFound(f, answer)
		}
	case cached:
		c.timeStaleness(f, c.newerOf(f).firstBefore(f.sent))
	default:
		h := c.historyOf(o)
		if !c.set.Existing {
			c.checked[result.LostWrite]++
		}
		if h.versions.anyBefore(f.sent) {
			c.checked[result.StaleRead]++
			c.checkFresh(f, h)
		}
		c.learn(f, answer.UID)
	}
}

// newerOf returns the known versions of f's object beyond f's own.
func (c *Checker) newerOf(f *fact) versionLog {
	versions := c.historyOf(f.object).versions
	if newer := versions.above(f.version); len(newer) < len(versions) || len(versions) < historyDepth {
		return newer
	}
	// The read is further behind than the object's own history goes.
	return slices.DeleteFunc(slices.Clone(c.log.above(f.version)), func(other *fact) bool { return other.object != f.object })
}

// checkFresh reports whether a consistent read showed at least what had been shown before it.
func (c *Checker) checkFresh(f *fact, h *history) bool {
	newer := h.versions.above(f.version).firstBefore(f.sent)
	if newer != nil {
		c.violated(result.StaleRead, c.set.KeyOf(f.object), []*fact{newer, f},
			"a consistent %s showed version %d, though a %s had shown %d before it was sent", f.verb, f.version, newer.verb, newer.version)
	}
	return newer == nil
}

func (c *Checker) timeStaleness(read, newer *fact) {
	var behind time.Duration
	if newer != nil {
		behind = read.sent.Sub(newer.answered)
	}
	c.staleness.Record(behind)
}
