package lifecycle

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
)

// listener brings the tracker what the watcher of one namespace is told, in JSON.
type listener struct {
	*Tracker
	namespace string
	// doomed holds the objects whose deletion was awaited when the list under way came, less those that it has shown.
	doomed map[objects.Object]bool
}

// Listen returns the listener for the watcher of a place.
func (t *Tracker) Listen(at kube.Place) watch.Listener {
	return &listener{Tracker: t, namespace: at.Namespace}
}

func (l *listener) Opened(*client.Reply) {}

func (l *listener) Event(event wire.Event) {
	if o, ours := l.set.Parse(event.Name); ours && event.Type != wire.Bookmark {
		l.see(o, event.Object(), state{at: l.clock.Now(), version: wire.Revision(event.Version), deleted: event.Type == wire.Deleted})
	}
}

func (l *listener) Listed(page wire.List, reply *client.Reply, first bool) {
	if first {
		l.doomed = l.beingDeleted(reply.Sent.Sub(l.clock.Origin))
	}
	now := l.clock.Now()
	for meta, item := range page.Items() {
		if o, ours := l.set.Parse(meta.Name); ours {
			l.see(o, item, state{at: now, version: wire.Revision(meta.Version), listed: true})
			delete(l.doomed, o)
		}
	}
	if page.Continue != "" {
		return
	}
	// The event of a deletion may have been lost with the watch.
	l.mu.Lock()
	defer l.mu.Unlock()
	for o := range l.doomed {
		if tr := l.tracks[o]; tr != nil {
			l.apply(o, tr, state{at: now, deleted: true, listed: true})
		}
	}
}

// beingDeleted returns the namespace's objects whose delete was sent before a time, and is still awaited.
func (l *listener) beingDeleted(before time.Duration) map[objects.Object]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	doomed := map[objects.Object]bool{}
	for o, tr := range l.tracks {
		if l.set.NamespaceOf(o) == l.namespace && slices.ContainsFunc(tr.waits, func(w *wait) bool { return w.after == result.AfterDelete && w.sent < before }) {
			doomed[o] = true
		}
	}
	return doomed
}

func (t *Tracker) see(o objects.Object, raw []byte, s state) {
	object := gjson.ParseBytes(raw)
	s.generation = object.Get("metadata.generation").Int()
	s.terminating = object.Get("metadata.deletionTimestamp").Exists()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !o.Pooled {
		last := &t.standing[o.N]
		s.raised, last.generation, last.version = s.generation > last.generation, s.generation, s.version
	}
	tr := t.tracks[o]
	if tr == nil {
		return
	}
	s.verdicts = make([]verdict, len(t.goals))
	for i, g := range t.goals {
		if !g.Deleted() {
			s.verdicts[i] = g.judge(object)
			g.observes = g.observes || s.verdicts[i].observed > 0
		}
	}
	tr.status = describe(object.Get("status"))
	if s.deleted {
		tr.status = "it was deleted"
	}
	t.apply(o, tr, s)
}

func (t *Tracker) apply(o objects.Object, tr *track, s state) {
	if tr.last = s; s.deleted || s.terminating {
		t.letGo(tr)
	}
	if tr.inFlight > 0 {
		tr.early = append(tr.early, s)
	}
	for _, w := range tr.waits {
		t.advance(tr, w, s)
	}
	t.tidy(o, tr)
}
