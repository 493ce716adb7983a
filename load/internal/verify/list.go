package verify

import (
	"iter"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// scope is what a list or a watch covers.
type scope struct {
	set       *objects.Set
	namespace string
	// whole says that no selector narrows it, so that no writer can move an object out of it unseen.
	whole bool
}

func (c *Checker) scopeOf(at kube.Place, selection profiles.Selection) scope {
	return scope{c.set, at.Namespace, !c.set.Existing && selection.LabelSelector == "" && selection.FieldSelector == ""}
}

func (s scope) covers(o objects.Object) bool {
	return s.whole && (s.namespace == "" || s.set.NamespaceOf(o) == s.namespace)
}

// Listing checks one list, page by page. A list that fails on the way is simply dropped.
type Listing struct {
	faults
	scope
	cached bool
	first  *fact
	// uids and shown hold the items so far.
	uids  map[string]bool
	shown map[objects.Object]bool
}

// faults keeps one bad list from counting as many violations.
type faults struct {
	checker *Checker
	faulted map[result.Guarantee]bool
}

// List begins one.
func (c *Checker) List(at kube.Place, r profiles.Request) *Listing {
	return &Listing{
		faults: faults{c, map[result.Guarantee]bool{}}, scope: c.scopeOf(at, r.Selection), cached: r.Read == profiles.Cached,
		uids: map[string]bool{}, shown: map[objects.Object]bool{},
	}
}

func (l faults) violated(check result.Guarantee, object string, facts []*fact, format string, args ...any) {
	if !l.faulted[check] {
		l.faulted[check] = true
		l.checker.violated(check, object, facts, format, args...)
	}
}

// Page takes the next page. The last is the one with no continue token.
func (l *Listing) Page(meta wire.ListMeta, items iter.Seq[wire.Meta], reply *client.Reply) {
	c, page := l.checker, factOf(string(profiles.List), objects.Object{}, wire.Revision(meta.Version), reply)
	if page.version == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.first == nil {
		l.begin(page)
	}
	if l.cached {
		return
	}
	if page.version != l.first.version {
		l.violated(result.ListSnapshot, c.set.Name, []*fact{l.first, page}, "the pages of one list had the versions %d and %d", l.first.version, page.version)
	}
	for item := range items {
		l.checkItem(item, page)
	}
	if meta.Continue == "" {
		l.checkComplete()
	}
}

func (l *Listing) begin(page *fact) {
	c := l.checker
	l.first = page
	newer := c.log.above(page.version).firstBefore(page.sent)
	if l.cached {
		c.timeStaleness(page, newer)
		return
	}
	c.checked[result.ListSnapshot]++
	if c.log.anyBefore(page.sent) {
		c.checked[result.StaleRead]++
	}
	if newer != nil {
		l.violated(result.StaleRead, c.set.Name, []*fact{newer, page},
			"a consistent list had version %d, though a %s had shown %d before it was sent", page.version, newer.verb, newer.version)
	}
}

func (l *Listing) checkItem(item wire.Meta, page *fact) {
	c, version := l.checker, wire.Revision(item.Version)
	if item.UID != "" && l.uids[item.UID] {
		l.violated(result.ListSnapshot, c.set.Name, []*fact{l.first, page}, "a list held %.253q twice", item.Name)
	}
	l.uids[strings.Clone(item.UID)] = true
	if version > l.first.version {
		l.violated(result.ListSnapshot, c.set.Name, []*fact{page}, "a list of version %d held %.253q at the later version %d", l.first.version, item.Name, version)
	}
	o, ours := c.set.Parse(item.Name)
	if !ours || c.set.Existing || version == 0 {
		return
	}
	l.shown[o] = true
	// Every page shows the objects as they were when the first was answered.
	f := &fact{l.first.verb, o, version, l.first.sent, page.answered, page.endpoint, page.auditID}
	if gone := c.deleted.Get(o); gone != nil && gone.removed != nil && gone.removed.precedes(f) && gone.uid == item.UID && !item.Deleting {
		l.violated(result.LostWrite, c.set.KeyOf(o), []*fact{gone.removed, f}, "a consistent list held an object whose delete had been acknowledged before it was sent")
	}
	h := c.historyOf(o)
	if h == nil {
		return
	}
	held := listed{l.faults, f, l.first.version}
	if newer := h.versions.above(version); len(newer) > 0 {
		held.check(newer[0])
	}
	if version <= l.first.version {
		c.learn(f, item.UID)
		h.listed = held
	}
}

// listed is an item of a list whose version was asOf.
type listed struct {
	faults
	item *fact
	asOf uint64
}

// check takes any version that the object has had, whether that became known before the list or after it.
func (l listed) check(other *fact) {
	if l.item != nil && l.item.version < other.version && other.version <= l.asOf {
		l.violated(result.ListSnapshot, l.checker.set.KeyOf(other.object), []*fact{other, l.item},
			"a list of version %d held the object at version %d, though it had reached %d by then", l.asOf, l.item.version, other.version)
	}
}

func (l *Listing) checkComplete() {
	c := l.checker
	if !l.whole {
		return
	}
	missing := func(check result.Guarantee, o objects.Object, h *history) {
		f := *l.first
		f.object = o
		c.noteAbsence(check, &f, h)
	}
	for n := range c.set.Count {
		if o := (objects.Object{N: n}); !l.shown[o] && l.covers(o) {
			missing(result.ListSnapshot, o, c.historyOf(o))
		}
	}
	if c.set.Spares == nil {
		return
	}
	for o, h := range c.known {
		if o.Pooled && l.covers(o) && len(h.versions) > 0 && h.versions[0].precedes(l.first) && h.versions[0].version <= l.first.version {
			if c.checked[result.LostWrite]++; !l.shown[o] {
				missing(result.LostWrite, o, h)
			}
		}
	}
}
