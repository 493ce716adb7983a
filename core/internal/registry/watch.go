package registry

import (
	"bytes"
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

const (
	// streamBuffer lets the handler, which flushes when its channel is empty, write a burst at once.
	streamBuffer = 32
	// lastBookmark is how long before its timeout a watch gets a bookmark to resume from.
	lastBookmark = 2 * time.Second
)

// Watch implements rest.Watcher.
func (r *Resource) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	revision, err := parseRevision(options.ResourceVersion)
	if err != nil {
		return nil, err
	}
	initial := revision == 0
	if options.SendInitialEvents != nil {
		initial = *options.SendInitialEvents
	}
	var snapshot cache.Snapshot[Object]
	if initial || revision == 0 {
		if snapshot, err = r.notOlderThan(ctx, options.ResourceVersion); err != nil {
			return failedWatch(err)
		}
		revision = snapshot.Revision
	}
	filter := r.filter(ctx, options)
	cursor, err := r.registry.cache.Watch(r.name, filter, revision)
	if err != nil {
		return failedWatch(err)
	}

	ctx, cancel := context.WithCancel(ctx)
	s := &stream{resource: r, events: make(chan watch.Event, streamBuffer), cancel: cancel}
	leave := r.registry.watches.join(cancel)
	go func() {
		defer close(s.events)
		defer leave()
		defer cursor.Stop()
		if initial && !s.sendInitial(ctx, snapshot, filter, options.SendInitialEvents != nil && options.AllowWatchBookmarks) {
			return
		}
		flowcontrol.WatchInitialized(ctx) // which frees its seats
		s.follow(ctx, cursor, options.AllowWatchBookmarks)
	}()
	return s, nil
}

// failedWatch reports err as kube-apiserver does: as the only event of a watch that opened.
func failedWatch(err error) (watch.Interface, error) {
	status, ok := errors.AsType[*apierrors.StatusError](statusError(err))
	if !ok {
		return nil, err
	}
	events := make(chan watch.Event, 1)
	events <- watch.Event{Type: watch.Error, Object: &status.ErrStatus}
	close(events)
	return watch.NewProxyWatcher(events), nil
}

// stream carries a cursor's events to the channel that upstream's handler reads.
type stream struct {
	resource *Resource
	events   chan watch.Event
	cancel   context.CancelFunc
}

func (s *stream) ResultChan() <-chan watch.Event { return s.events }

// Stop waits for the stream's goroutine, so that none outlives its request.
func (s *stream) Stop() {
	s.cancel()
	for open := true; open; {
		_, open = <-s.events
	}
}

func (s *stream) send(ctx context.Context, eventType watch.EventType, obj runtime.Object) bool {
	event := watch.Event{Type: eventType, Object: obj}
	select {
	case s.events <- event: // there is nearly always room, and this needs no lock on the context
		return ctx.Err() == nil
	default:
	}
	select {
	case s.events <- event:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *stream) sendBookmark(ctx context.Context, revision int64, annotations map[string]string) bool {
	obj := s.resource.Kind.New()
	obj.SetResourceVersion(formatRevision(revision))
	obj.SetAnnotations(annotations)
	return s.send(ctx, watch.Bookmark, obj)
}

func (s *stream) sendInitial(ctx context.Context, snapshot cache.Snapshot[Object], filter cache.Filter[Object], markEnd bool) bool {
	for _, obj := range snapshot.Range(cacheKey(filter.Namespace, ""), "") {
		if filter.Match != nil && !filter.Match(obj) {
			continue
		}
		if obj, err := s.resource.view(shallowCopy(obj)); err != nil || !s.send(ctx, watch.Added, obj) {
			return false
		}
	}
	return !markEnd || s.sendBookmark(ctx, snapshot.Revision, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
}

// follow returns when the watch ends or falls behind the history. Like
// kube-apiserver it then just closes the stream: the 410 comes on resuming.
func (s *stream) follow(ctx context.Context, cursor *cache.Watcher[Object], bookmarks bool) {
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
			if obj, err := s.resource.viewEvent(sharedEvent(delivery)); err != nil || !s.send(ctx, watch.EventType(delivery.Type), obj) {
				return
			}
		}
		if bookmark && !s.sendBookmark(ctx, head, nil) {
			return
		}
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
// event, it is encoded once for each format. The identifiers that the handler
// passes include the event's type.
type sharedEvent cache.Delivery[Object]

func (e sharedEvent) CacheEncode(id runtime.Identifier, encode func(runtime.Object, io.Writer) error, w io.Writer) error {
	data, err := e.Encoded(string(id), func() ([]byte, error) {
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
