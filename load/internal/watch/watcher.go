package watch

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// steadyStream is how long a stream must last for its end not to count as flapping.
	steadyStream = time.Second
	// pageSize is an informer's.
	pageSize = "500"
)

// Kind is what the watchers made from one entry in a profile share.
type Kind struct {
	profiles.Watch
	Set *objects.Set
	// Ledger is nil for an existing set.
	Ledger *Ledger
	// Header is for the watch, and ListHeader for the list after a 410.
	Header, ListHeader *client.Header
	// Listen, if not nil, returns a listener for the watcher of a place.
	Listen func(kube.Place) Listener
	// ListFirst has each watcher begin with a list, and not at the set's version.
	ListFirst bool
}

// Listener hears all that one watcher is told, in order. It borrows its arguments, and must not block.
type Listener interface {
	Opened(*client.Reply)
	Event(wire.Event)
	// Listed takes a page of a list from whose version the watch goes on. After a failure, the pages begin again.
	Listed(page wire.List, reply *client.Reply, first bool)
}

// Watcher keeps one watch open as an informer would: it resumes from the last
// version that it saw, and lists again when the server no longer has that.
type Watcher struct {
	*Kind
	group    *Group
	conn     *client.Conn
	path     string
	peers    *watcherSet // nil on an existing set
	version  []byte
	listener Listener // may be nil
}

// Add returns a watcher for each connection that is not nil. The nth covers the nth of its scope's namespaces.
func (g *Group) Add(kind *Kind, conns []*client.Conn) (watchers []*Watcher, err error) {
	var covers func(objects.Object) bool
	if kind.Ledger != nil {
		if covers, err = kind.Set.Covers(kind.Selection); err != nil {
			return nil, err
		}
	}
	peers := map[string]*watcherSet{}
	for n, conn := range conns {
		if conn == nil {
			continue
		}
		at := kind.Set.Scoped(kind.Scope, uint64(n))
		if kind.Ledger != nil {
			if peers[at.Namespace] == nil {
				peers[at.Namespace] = kind.Ledger.addWatcherSet(g, at.Namespace, kind.Selection, covers)
				g.ledgers[peers[at.Namespace]] = kind.Ledger
			}
			peers[at.Namespace].watchers++
		}
		w := &Watcher{Kind: kind, group: g, conn: conn, path: at.Path(), peers: peers[at.Namespace], version: []byte(kind.Set.Version)}
		if kind.Listen != nil {
			w.listener = kind.Listen(at)
		}
		watchers = append(watchers, w)
	}
	return watchers, nil
}

// Run watches until ctx ends. opened, which needs room for one, is told how the first stream went.
func (w *Watcher) Run(ctx context.Context, opened chan<- error) {
	handler := Handler{Event: w.event, Opened: func(reply *client.Reply) {
		if w.listener != nil {
			w.listener.Opened(reply)
		}
		if opened != nil {
			w.group.count(func(s *result.WatchStats) { s.Opened++ })
			opened <- nil
			opened = nil
		}
	}}
	if w.ListFirst {
		w.relist(ctx, "")
	}
	for flaps := 0; ; flaps++ {
		reply := w.group.follow(ctx, w.conn, w.request(), w.Timeout, handler)
		f := reply.Failure
		switch {
		case ctx.Err() != nil || w.conn.Closed():
			return
		case f != nil && f.Cause == result.CauseExpired:
			w.relist(ctx, string(w.version))
			f = nil
		case opened != nil && !kube.IsTransient(f):
			opened <- f
			return
		}
		if reply.Accepted() && reply.Answered.Sub(reply.Sent) >= steadyStream {
			flaps = 0
		}
		if (flaps > 0 || f != nil) && !backOff(ctx, flaps, f) {
			return
		}
	}
}

// Nudge is for as long as a first stream is awaited. See client.Conn.Nudge.
func (w *Watcher) Nudge(ctx context.Context, header *client.Header) { w.conn.Nudge(ctx, header) }

// backOff spreads watchers out, as informers do, so that they do not come back in step.
func backOff(ctx context.Context, failures int, f *client.Failure) bool {
	wait := pause.Backoff(failures)/2 + rand.N(pause.Backoff(failures)/2)
	if f != nil {
		wait = max(wait, f.RetryAfter)
	}
	return pause.For(ctx, wait)
}

func (w *Watcher) request() client.Request {
	query := url.Values{"watch": {"true"}, "resourceVersion": {string(w.version)}}
	if w.Bookmarks {
		query.Set("allowWatchBookmarks", "true")
	}
	if w.Timeout > 0 {
		query.Set("timeoutSeconds", strconv.Itoa(int(w.Timeout/time.Second)))
	}
	maps.Copy(query, w.Set.Query(w.Selection))
	return client.Request{Method: http.MethodGet, Path: w.path + "?" + query.Encode(), Header: w.Header}
}

func (w *Watcher) event(event wire.Event) error {
	if event.Type == wire.Error {
		return nil
	}
	w.version = append(w.version[:0], event.Version...)
	if w.listener != nil {
		w.listener.Event(event)
	}
	var cause objects.Stamp
	var ours bool
	if w.peers != nil && event.Type != wire.Bookmark {
		cause, ours = w.Ledger.saw(w.peers, event)
	}
	w.group.record(event, cause, ours)
	return nil
}

// listQuery is a reflector's: for all at once, from the server's cache, at a version or later; or without one, for the latest in pages.
func (w *Watcher) listQuery(version string) url.Values {
	query := w.Set.Query(w.Selection)
	if version == "" {
		query.Set("limit", pageSize)
	} else {
		query.Set("resourceVersion", version)
	}
	return query
}

// relist reads the whole collection, until that works, and moves the watcher to its version.
func (w *Watcher) relist(ctx context.Context, since string) {
	query := w.listQuery(since)
	for failures := 0; ; {
		var page wire.List
		reply := w.conn.Do(&client.Request{
			Method: http.MethodGet, Path: w.path + "?" + query.Encode(), Header: w.ListHeader, Cancel: ctx.Done(),
			Expect: client.Expect{Kinds: w.Set.Kinds(true), Read: page.Reader(w.listener != nil)},
		})
		w.group.count(func(s *result.WatchStats) { s.Attempts, s.Bytes = s.Attempts+1, s.Bytes+reply.Bytes })
		if reply.Failure == nil && w.listener != nil {
			w.listener.Listed(page, &reply, !query.Has("continue"))
		}
		switch {
		case ctx.Err() != nil || w.conn.Closed():
			return
		case reply.Failure != nil:
			w.group.reject(reply.Failure)
			if f := reply.Failure; f.Cause == result.CauseExpired || strings.Contains(f.Message, "Too large resource version") {
				since = ""
			}
			query = w.listQuery(since)
			if !backOff(ctx, failures, reply.Failure) {
				return
			}
			failures++
		case page.Continue != "":
			query = w.listQuery("")
			query.Set("continue", page.Continue)
		default:
			w.version = []byte(page.Version)
			return
		}
	}
}
