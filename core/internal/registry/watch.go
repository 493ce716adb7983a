package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/util/flowcontrol"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
)

// lastBookmark is how long before its timeout a watch gets a bookmark to resume from.
const lastBookmark = 2 * time.Second

// Sink takes the events of one watch.
type Sink interface {
	// Send reports whether the watch can go on. The object of a change may be a runtime.CacheableObject.
	Send(watch.EventType, runtime.Object) bool
	// Flush follows each burst of events.
	Flush()
}

// Stream is a watch that has its place in the history. It must be Run, once.
type Stream struct {
	resource *Resource
	options  *internalversion.ListOptions
	filter   cache.Filter[Object]
	initial  *cache.Snapshot[Object] // nil unless it begins with the objects that exist
	cursor   *cache.Watcher[Object]
	// failure is reported as kube-apiserver does it: as the only event of a watch that opened.
	failure error
}

// Stream opens a watch. It fails only for a malformed resourceVersion.
func (r *Resource) Stream(ctx context.Context, options *internalversion.ListOptions) (*Stream, error) {
	revision, err := parseRevision(options.ResourceVersion)
	if err != nil {
		return nil, err
	}
	s := &Stream{resource: r, options: options, filter: r.filter(ctx, options), failure: r.registry.cache.Err()}
	if initial := *cmp.Or(options.SendInitialEvents, new(revision == 0)); initial || revision == 0 {
		var snapshot cache.Snapshot[Object]
		snapshot, s.failure = r.notOlderThan(ctx, options.ResourceVersion)
		if revision = snapshot.Revision; initial {
			s.initial = &snapshot
		}
	}
	if s.failure == nil {
		s.cursor, s.failure = r.registry.cache.Watch(r.name, s.filter, revision)
	}
	return s, nil
}

// Run returns when ctx ends, the sink fails, or the watch falls behind the history.
// Like kube-apiserver it then just ends the stream: the 410 comes on resuming.
func (s *Stream) Run(ctx context.Context, sink Sink) {
	if status, failed := errors.AsType[*apierrors.StatusError](statusError(s.failure)); failed {
		sink.Send(watch.Error, &status.ErrStatus)
		return
	}
	defer s.cursor.Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.resource.registry.watches.join(cancel)()
	// A watch holds its seats until its initial events are sent, or else until its time is up.
	freeSeats := func() { flowcontrol.WatchInitialized(ctx) }
	defer context.AfterFunc(ctx, freeSeats)()
	if s.sendInitial(ctx, sink) {
		freeSeats()
		s.follow(ctx, sink)
	}
}

func (s *Stream) bookmark(revision int64, annotations map[string]string) Object {
	obj := s.resource.Kind.New()
	obj.SetResourceVersion(formatRevision(revision))
	obj.SetAnnotations(annotations)
	return obj
}

func (s *Stream) sendInitial(ctx context.Context, sink Sink) bool {
	snapshot := s.initial
	if snapshot == nil {
		return true
	}
	s.initial = nil // or the watch would keep these versions for as long as it lasts
	defer sink.Flush()
	for _, obj := range snapshot.Range(cacheKey(s.filter.Namespace, ""), "") {
		if s.filter.Match != nil && !s.filter.Match(obj) {
			continue
		}
		if obj, err := s.resource.view(shallowCopy(obj)); err != nil || !sink.Send(watch.Added, obj) || ctx.Err() != nil {
			return false
		}
	}
	return s.options.SendInitialEvents == nil || !s.options.AllowWatchBookmarks ||
		sink.Send(watch.Bookmark, s.bookmark(snapshot.Revision, map[string]string{metav1.InitialEventsAnnotationKey: "true"}))
}

func (s *Stream) follow(ctx context.Context, sink Sink) {
	cursor, bookmarks := s.cursor, s.options.AllowWatchBookmarks
	// Everything wakes the cursor: a select over timers would be a sixth of the cost of an event.
	defer context.AfterFunc(ctx, cursor.Wake)()
	var bookmarkDue atomic.Bool
	remind := func() { bookmarkDue.Store(true); cursor.Wake() }
	interval := s.resource.registry.bookmarks
	var periodic *time.Timer
	if bookmarks && interval > 0 {
		periodic = time.AfterFunc(interval, remind)
		defer periodic.Stop()
	}
	if deadline, ok := ctx.Deadline(); bookmarks && ok && time.Until(deadline) > lastBookmark {
		defer time.AfterFunc(time.Until(deadline)-lastBookmark, remind).Stop()
	}
	var buffer []cache.Delivery[Object]
	for range cursor.Ready() {
		if ctx.Err() != nil {
			return
		}
		bookmark := bookmarkDue.Swap(false)
		if bookmark && periodic != nil {
			periodic.Reset(interval)
		}
		deliveries, head, err := cursor.Drain(buffer)
		if err != nil {
			return
		}
		for _, delivery := range deliveries {
			if obj, err := s.resource.viewEvent(sharedEvent(delivery)); err != nil || !sink.Send(watch.EventType(delivery.Type), obj) {
				return
			}
		}
		if bookmark && !sink.Send(watch.Bookmark, s.bookmark(head, nil)) {
			return
		}
		sink.Flush()
		clear(deliveries)
		buffer = deliveries[:0]
	}
}

// viewEvent keeps an event's shared encodings only where every watcher sees the same object.
func (r *Resource) viewEvent(event sharedEvent) (runtime.Object, error) {
	cached := event.Object
	if event.Type == cache.Deleted {
		cached = event.Previous
	}
	if r.servesAsStored(cached) {
		return event, nil
	}
	obj, err := r.view(cached)
	if err == nil {
		obj.SetResourceVersion(formatRevision(event.Revision))
	}
	return obj, err
}

// sharedEvent is a runtime.CacheableObject: however many watchers get an
// event, it is encoded once for each format and type.
type sharedEvent cache.Delivery[Object]

func (e sharedEvent) CacheEncode(id runtime.Identifier, encode func(runtime.Object, io.Writer) error, w io.Writer) error {
	data, err := e.Encoded(cache.Format{Name: string(id), Type: e.Type}, func() ([]byte, error) {
		var buffer bytes.Buffer
		err := encode(e.borrow(), &buffer)
		return buffer.Bytes(), err
	})
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// borrow gives a departed object the version of its departure, from which a client resumes.
func (e sharedEvent) borrow() Object {
	if e.Type != cache.Deleted {
		return shallowCopy(e.Object)
	}
	obj := shallowCopy(e.Previous)
	obj.SetResourceVersion(formatRevision(e.Revision))
	return obj
}

func (e sharedEvent) GetObject() runtime.Object { return e.borrow().DeepCopyObject() }

func (e sharedEvent) DeepCopyObject() runtime.Object { return e.GetObject() }

func (sharedEvent) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
