package verify

import (
	"slices"

	"github.com/cpload/kubectl-cpload/load/result"
)

// maxAbsences bounds those that are followed up, as when a whole namespace has been deleted.
const maxAbsences = 1000

// absence is an object that was not there when it should have been. That is a violation only
// once someone else's delete is ruled out: by the same object turning up again, or by a
// watch that went past that moment and showed no deletion.
type absence struct {
	check   result.Guarantee
	history *history
	// uid is the object's as of last, or empty if that is not sure.
	uid string
	// last is the latest answer that had shown the object, if any had, and missing the one that did not.
	last, missing *fact
	// bound is a version that any delete before missing lies below. It is 0 until one is known.
	bound uint64
}

func (c *Checker) noteAbsence(check result.Guarantee, missing *fact, h *history) {
	if c.absences[missing.object] != nil || h.foreign || len(c.absences) >= maxAbsences {
		return
	}
	a := &absence{check: check, history: h, uid: h.uid, missing: missing, bound: missing.version}
	for _, f := range h.versions {
		if f.precedes(missing) {
			a.last = f
		} else if h.replaced {
			a.uid = ""
		}
	}
	c.absences[missing.object] = a
}

// boundAbsences takes a write that changed an object, and so got a version above all that came before it.
func (c *Checker) boundAbsences(write *fact) {
	for _, a := range c.absences {
		if a.bound == 0 && a.missing.precedes(write) {
			a.bound = write.version
		}
	}
}

// checkReturn takes an answer that showed a known object, or a version of it, that an earlier answer may have lacked.
func (c *Checker) checkReturn(shown *fact, uid string) {
	c.historyOf(shown.object).listed.check(shown)
	a := c.absences[shown.object]
	if a == nil || !a.missing.precedes(shown) {
		return
	}
	delete(c.absences, shown.object)
	// With another UID it was made anew, unless its version says that it was there all along.
	if a.last != nil && uid != "" && uid == a.uid || shown.version <= a.missing.version {
		c.violated(a.check, c.set.KeyOf(shown.object), []*fact{a.last, a.missing, shown}, "a %s did not find the object, though it had never been deleted", a.missing.verb)
	}
}

// settleAbsences decides those that are left, and returns how many cannot be decided.
func (c *Checker) settleAbsences() (undecided int) {
	for o, a := range c.absences {
		switch {
		case a.history.foreign:
		case a.bound > 0 && slices.ContainsFunc(c.streams, func(s *stream) bool { return s.witnessed(o, a) }):
			c.violated(a.check, c.set.KeyOf(o), []*fact{a.last, a.missing},
				"a %s did not find the object, though it had been made and a watch showed that nobody had deleted it", a.missing.verb)
		default:
			undecided++
		}
	}
	return undecided
}
