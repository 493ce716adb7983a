package verify

import (
	"cmp"
	"slices"
	"time"
)

const (
	// historyDepth is how many of an object's versions, and of the updates that won, are recalled.
	historyDepth = 8
	// logDepth is the least that a set's log recalls.
	logDepth = 4096
)

// history is what is known of one object.
type history struct {
	// uid is its latest, and replaced says that it has had another.
	uid      string
	replaced bool
	// versions has the answer that first showed each of its latest.
	versions versionLog
	wins     []win
	// removed is the acknowledged delete. foreign says that a watch has shown the object go, without one of ours.
	removed *fact
	foreign bool
	// doubted says that a delete of ours had no answer, and so may have landed.
	doubted bool
	// listed is the latest list to hold it, for the writes whose answer comes after that list's.
	listed listed
}

// win is an update that succeeded against a version.
type win struct {
	base uint64
	*fact
}

// versionLog holds facts in the order of their versions, one for each.
type versionLog []*fact

// add keeps at least the depth latest, and reports whether the version is news.
func (l *versionLog) add(f *fact, depth int) bool {
	i, known := l.find(f.version)
	if known {
		if f.answered.Before((*l)[i].answered) {
			(*l)[i] = f
		}
		return false
	}
	if *l = slices.Insert(*l, i, f); len(*l) >= 2*depth {
		*l = slices.Delete(*l, 0, depth)
	}
	return true
}

func (l versionLog) find(version uint64) (int, bool) {
	return slices.BinarySearchFunc(l, version, func(f *fact, version uint64) int { return cmp.Compare(f.version, version) })
}

// above returns the facts of later versions.
func (l versionLog) above(version uint64) versionLog {
	i, _ := l.find(version + 1)
	return l[i:]
}

// firstBefore returns the fact that was answered first, if that was before a time.
func (l versionLog) firstBefore(sent time.Time) (first *fact) {
	for _, f := range l {
		if f.answered.Before(sent) && (first == nil || f.answered.Before(first.answered)) {
			first = f
		}
	}
	return first
}

// anyBefore reports whether a fact had been answered by a time. The oldest are the likeliest.
func (l versionLog) anyBefore(sent time.Time) bool {
	return slices.ContainsFunc(l, func(f *fact) bool { return f.answered.Before(sent) })
}
