package load

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// steadyStream is how long a stream must last for its end not to count as flapping.
const steadyStream = time.Second

// watchGroup is the watches of one group of clients, and their figures.
type watchGroup struct {
	engine    *engine
	watchers  []*watcher
	audiences map[*audience]*ledger

	mu    sync.Mutex
	stats WatchStats
	lag   result.Accumulator
}

// watchKind is what the watchers made from one entry in a profile share.
type watchKind struct {
	set                   *objectSet
	selectors             url.Values
	bookmarks             bool
	timeout               time.Duration
	header, listingHeader http.Header
}

// watcher keeps one watch open as an informer would: it resumes from the last
// version that it saw, and lists again when the server no longer has that.
type watcher struct {
	*watchKind
	group    *watchGroup
	conn     *conn
	path     string
	audience *audience // nil on an existing set
	version  string
	// opened is told how the first open went, and is nil after that.
	opened chan<- error
}

func (s *Session) newWatchGroup(g *group) (*watchGroup, error) {
	wg := &watchGroup{
		engine: g.engine, audiences: map[*audience]*ledger{},
		stats: WatchStats{Clients: g.Name, Rejections: Rejections{}},
	}
	agent, gzip := userAgent(s.plan.options.Version, g.Name), s.plan.wantsGzip(g.Group)
	for _, spec := range g.Watches {
		set := s.set(spec.Objects)
		protobuf := usesProtobuf(g.Group, set)
		kind := &watchKind{
			set: set, selectors: set.selectors(spec.LabelSelector, spec.FieldSelector), bookmarks: spec.Bookmarks, timeout: spec.Timeout,
			header:        newHeader(agent, acceptHeader(protobuf, spec.MetadataOnly, false), "", false),
			listingHeader: newHeader(agent, acceptHeader(protobuf, spec.MetadataOnly, true), "", gzip),
		}
		if err := wg.addWatchers(g, spec, kind); err != nil {
			return nil, fmt.Errorf("%w: a watch of clients %q: %w", ErrProfile, g.Name, err)
		}
	}
	return wg, nil
}

func (wg *watchGroup) addWatchers(g *group, spec profiles.Watch, kind *watchKind) (err error) {
	set := kind.set
	var covers func(object) bool
	if set.ledger != nil {
		if covers, err = coverage(set, spec.Selection); err != nil {
			return err
		}
	}
	audiences := map[string]*audience{}
	for n := range g.Count * spec.Count {
		if g.clients[n/spec.Count] == nil {
			continue
		}
		namespace := set.scopeNamespace(spec.Scope, uint64(n))
		w := &watcher{
			watchKind: kind, group: wg, conn: g.clients[n/spec.Count].conn,
			path: set.resource.collection(namespace), version: set.version,
		}
		if set.ledger != nil {
			if audiences[namespace] == nil {
				audiences[namespace] = set.ledger.addAudience(namespace, covers)
				wg.audiences[audiences[namespace]] = set.ledger
			}
			w.audience = audiences[namespace]
			w.audience.watchers++
		}
		wg.watchers = append(wg.watchers, w)
	}
	return nil
}

func (wg *watchGroup) count(change func(*WatchStats)) {
	wg.mu.Lock()
	defer wg.mu.Unlock()
	change(&wg.stats)
}

func (wg *watchGroup) reject(f *failure) {
	wg.count(func(s *WatchStats) { s.Rejections[f.cause]++ })
	wg.engine.recorder.watchFailure(f)
}

// balance returns the events that the group should have had, and how many of them it lacks.
func (wg *watchGroup) balance() (expected, missing int64) {
	for a, l := range wg.audiences {
		e, m := l.balance(a)
		expected, missing = expected+e, missing+m
	}
	return expected, missing
}

// result may be called once the watchers have stopped.
func (wg *watchGroup) result() WatchStats {
	stats := wg.stats
	stats.Expected, stats.Missed = wg.balance()
	stats.Lag = wg.lag.Histogram()
	return stats
}

func (w *watcher) run(ctx context.Context) {
	for flaps := 0; ; {
		began := time.Now()
		streamed, f := w.stream(ctx)
		if ctx.Err() != nil {
			return
		}
		if f != nil {
			w.group.reject(f)
		}
		switch {
		case f != nil && f.cause == CauseExpired:
			w.group.count(func(s *WatchStats) { s.Expired++ })
			w.relist(ctx)
			f = nil
		case streamed && f == nil && ranItsTime(began, w.timeout):
			flaps = 0
			continue
		case streamed:
			w.group.count(func(s *WatchStats) { s.Restarts++ })
		case w.opened != nil && !passing(f) && !transient(f):
			w.opened <- f
			return
		}
		if streamed && time.Since(began) >= steadyStream {
			flaps = 0
		}
		if (flaps > 0 || f != nil) && !pause(ctx, flaps, f) {
			return
		}
		flaps++
	}
}

// ranItsTime reports whether a stream lasted until the end that its client asked for.
// The server starts its timer after began, so one that it cut short cannot pass by much.
func ranItsTime(began time.Time, timeout time.Duration) bool {
	return timeout > 0 && time.Since(began) >= timeout
}

// pause spreads watchers out, as informers do, so that they do not come back in step.
func pause(ctx context.Context, failures int, f *failure) bool {
	wait := backoff(failures)/2 + rand.N(backoff(failures)/2)
	if f != nil {
		wait = max(wait, f.retryAfter)
	}
	return sleep(ctx, wait)
}

// stream follows one watch to its end. A failure without a stream is a refusal to open one.
func (w *watcher) stream(ctx context.Context) (streamed bool, _ *failure) {
	query := url.Values{"watch": {"true"}, "resourceVersion": {w.version}}
	if w.bookmarks {
		query.Set("allowWatchBookmarks", "true")
	}
	if w.timeout > 0 {
		query.Set("timeoutSeconds", strconv.Itoa(int(w.timeout/time.Second)))
	}
	maps.Copy(query, w.selectors)
	w.group.count(func(s *WatchStats) { s.Attempts++ })
	response, err := w.conn.open(ctx, request{method: http.MethodGet, path: w.path, query: query.Encode(), header: w.header})
	if err != nil {
		return false, transportFailure(ctx, err)
	}
	defer response.Body.Close()
	if !succeeded(response) {
		return false, consume(ctx, response, nil).failure
	}
	if w.opened != nil {
		w.group.count(func(s *WatchStats) { s.Opened++ })
		w.opened <- nil
		w.opened = nil
	}

	protobuf := isProtobuf(response.Header)
	frames := watchFrames(response.Body, protobuf)
	for frames.Scan() {
		received := w.group.engine.clock.now()
		event, err := readWatchEvent(frames.Bytes(), protobuf)
		if err != nil {
			return true, &failure{cause: CauseOther, code: response.StatusCode, message: err.Error(), retryAfter: -1}
		}
		if event.kind == "ERROR" {
			return true, eventFailure(event.status)
		}
		w.version = strings.Clone(event.meta.version)
		w.record(event, received, len(frames.Bytes()))
	}
	if err := frames.Err(); err != nil {
		return true, transportFailure(ctx, err)
	}
	return true, nil
}

// record counts the events of measured writes, and whatever else changes in measured time.
func (w *watcher) record(event watchEvent, received time.Duration, size int) {
	wg := w.group
	var cause stamp
	var ours bool
	if w.audience != nil && event.kind != "BOOKMARK" {
		cause, ours = w.set.ledger.saw(w.audience, event)
	}
	wg.mu.Lock()
	defer wg.mu.Unlock()
	wg.stats.Bytes += int64(size)
	switch {
	case event.kind == "BOOKMARK":
		wg.stats.Bookmarks++
	case ours && cause.measured:
		wg.stats.Events++
		if wg.engine.clock.made(cause) {
			wg.lag.Record(received - cause.sent)
		}
	case !ours && (cause.id == 0 || cause.measured) && wg.engine.measuring():
		wg.stats.Events++
	}
}

// relist reads the whole collection in pages, until that works, and moves the watcher to its version.
func (w *watcher) relist(ctx context.Context) {
	query := url.Values{"limit": {pageSize}}
	maps.Copy(query, w.selectors)
	for failures := 0; ; {
		var page listMeta
		got := w.conn.exchange(ctx, request{method: http.MethodGet, path: w.path, query: query.Encode(), header: w.listingHeader},
			func(body io.Reader, protobuf bool) (err error) {
				page, err = readListMeta(body, protobuf)
				return err
			})
		w.group.count(func(s *WatchStats) { s.Attempts++; s.Bytes += got.bytes })
		switch {
		case ctx.Err() != nil:
			return
		case got.failure != nil:
			w.group.reject(got.failure)
			query.Del("continue")
			if !pause(ctx, failures, got.failure) {
				return
			}
			failures++
		case page.Continue != "":
			query.Set("continue", page.Continue)
		default:
			w.version = page.Version
			return
		}
	}
}
