package actor

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

// Tap reads a response before client-go does, or in its place. The transport finds it in the request's context.
type Tap struct {
	// Page, if not nil, is given the body of a list, and client-go an empty one.
	Page func(io.Reader) error
	// Event, if not nil, borrows each event of a watch, and reports whether client-go is to have it. It must not block.
	Event func(wire.Event) bool
}

type tapKey struct{}

// TapOf returns the zero Tap for a request that has none.
func TapOf(ctx context.Context) Tap {
	tap, _ := ctx.Value(tapKey{}).(Tap)
	return tap
}

// keeper is given the objects that an informer decodes, which are its own to change.
type keeper interface {
	put(apiObject)
	remove(apiObject)
	replace([]apiObject)
}

// informer is client-go's reflector without the cache. Lists, resumes and back-off are the reflector's own, so the server
// cannot tell it from a whole one. All that a reflector takes from a response is a version, a continue token or an error,
// so without a keeper it is shown no more than that: a list is counted and not read, and an event is only scanned.
type informer struct {
	source
	resync time.Duration
	// These may be nil. loaded is called each time that it has the whole collection, and resynced when a cache would be replayed.
	keeper   keeper
	follower *follower
	loaded   func(first bool)
	resynced func()

	// The fields below are the fleet's to set.
	env      *Env
	requests requests
	synced   func()

	// loads is how often it has had the whole collection. It belongs to the reflector's goroutine.
	loads int
}

func (i *informer) run(ctx context.Context) {
	from := listWatch{&cache.ListWatch{ListWithContextFunc: i.page, WatchFuncWithContext: i.watch}, i.watchList}
	options := cache.ReflectorOptions{Name: "cpload", Logger: new(logr.Discard()), ResyncPeriod: i.resync}
	cache.NewReflectorWithOptions(from, nil, i, options).RunWithContext(ctx)
}

func (i *informer) page(ctx context.Context, asked metav1.ListOptions) (page runtime.Object, err error) {
	if i.keeper != nil {
		page, err = i.requests.page(ctx, asked)
	} else {
		page, err = i.emptyPage(ctx, asked)
	}
	if err == nil && i.watchList {
		i.env.Warn("watch-list-off",
			"a watch-list was refused or is switched off, so client-go sent a list in its place; see the server's WatchList feature gate")
	}
	return page, err
}

func (i *informer) emptyPage(ctx context.Context, asked metav1.ListOptions) (runtime.Object, error) {
	var list wire.List
	ctx = context.WithValue(ctx, tapKey{}, Tap{Page: list.Reader(false)})
	if err := i.requests.get(i.requests.lister, asked).Do(ctx).Error(); err != nil {
		return nil, err
	}
	return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: list.Version, Continue: list.Continue}}, nil
}

func (i *informer) watch(ctx context.Context, asked metav1.ListOptions) (watch.Interface, error) {
	initial := asked.SendInitialEvents != nil
	// withheld is the version of the last event, if client-go was not given that.
	var withheld atomic.Pointer[string]
	tap := Tap{Event: func(event wire.Event) bool {
		switch {
		case event.Type == wire.Error:
			return true
		case event.Type == wire.Bookmark:
			if initial && event.EndsInitialEvents() {
				initial = false
				i.reach(event.Version)
			}
			withheld.Store(nil)
			return true
		case !initial && i.follower != nil:
			if o, ours := i.set.Source.Parse(event.Name); ours {
				i.follower.saw(o, i.env.Clock.Parse(event.Stamp).ID, wire.Revision(event.Version))
			}
		}
		if i.keeper == nil {
			withheld.Store(new(strings.Clone(event.Version)))
		}
		return i.keeper != nil
	}}
	stream, err := i.requests.watch(context.WithValue(ctx, tapKey{}, tap), asked)
	if err != nil || i.keeper != nil {
		return stream, err
	}
	return endWithBookmark(stream, &withheld), nil
}

// endWithBookmark tells a reflector where to resume, since it was not given the events that would have.
func endWithBookmark(stream watch.Interface, version *atomic.Pointer[string]) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	send := func(event watch.Event) {
		select {
		case events <- event:
		case <-proxy.StopChan():
		}
	}
	go func() {
		defer close(events)
		defer stream.Stop()
		for {
			select {
			case <-proxy.StopChan():
				return
			case event, open := <-stream.ResultChan():
				if last := version.Load(); last != nil && (!open || event.Type == watch.Error) {
					send(watch.Event{Type: watch.Bookmark, Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: *last}}})
				}
				if !open {
					return
				}
				send(event)
			}
		}
	}()
	return proxy
}

// reach notes that the informer has the whole collection at a version.
func (i *informer) reach(version string) {
	if i.follower != nil {
		i.follower.loaded(wire.Revision(version))
	}
}

// Add implements cache.ReflectorStore, as do the methods below.
func (i *informer) Add(item any) error { return i.Update(item) }

func (i *informer) Update(item any) error {
	if obj, ok := item.(apiObject); ok && i.keeper != nil {
		i.keeper.put(obj)
	}
	return nil
}

func (i *informer) Delete(item any) error {
	if obj, ok := item.(apiObject); ok && i.keeper != nil {
		i.keeper.remove(obj)
	}
	return nil
}

func (i *informer) Replace(items []any, version string) error {
	i.reach(version)
	if i.keeper != nil {
		all := make([]apiObject, 0, len(items))
		for _, item := range items {
			if obj, ok := item.(apiObject); ok {
				all = append(all, obj)
			}
		}
		i.keeper.replace(all)
	}
	if i.loads++; i.loaded != nil {
		i.loaded(i.loads == 1)
	}
	if i.loads == 1 {
		i.synced()
	}
	return nil
}

func (i *informer) Resync() error {
	if i.resynced != nil {
		i.resynced()
	}
	return nil
}
