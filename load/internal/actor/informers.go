package actor

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// downtime lets a transport notice that its connection is closed, so that no new request fails on it.
	downtime = 50 * time.Millisecond
	// informerExit bounds the wait for a stopped informer: client-go cannot interrupt the backoff of a watch-list.
	informerExit = time.Second
)

func informers(g profiles.Group) Behaviour {
	spec := *g.Informers
	perClient, handlers := 1, spec.Consumers
	if !spec.Shared {
		perClient, handlers = handlers, perClient
	}
	return Behaviour{
		Kind: "informers", Watches: g.Count * perClient,
		// A watch-list that is refused falls back to a list.
		Uses: []Use{{Objects: spec.Objects, Verbs: []string{"list", "watch"}, Scope: spec.Scope}},
		Run: func(ctx context.Context, env *Env) error {
			return fleet{spec, env, perClient, handlers}.run(ctx)
		},
	}
}

// fleet is a group's informers.
type fleet struct {
	spec profiles.Informers
	env  *Env
	// Each client has perClient informers, each with that many handlers.
	perClient, handlers int
}

func (f fleet) run(ctx context.Context) error {
	for _, name := range []string{"starts", "relists", "resyncs", "unsynced"} {
		f.env.Count(name, 0)
	}
	newCacheSizes(f.env).report()
	for _, at := range f.spec.RestartAt {
		life, stop := context.WithCancel(ctx)
		timer := time.AfterFunc(time.Until(f.env.Start.Add(at)), stop)
		err := f.live(life)
		timer.Stop()
		stop()
		if err != nil || ctx.Err() != nil {
			return err
		}
		for _, client := range f.env.Clients {
			client.Disconnect()
		}
		if ctx.Err() != nil {
			return nil
		}
		f.env.Event("informers-restart", fmt.Sprintf("%d informers start again", len(f.env.Clients)*f.perClient))
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(downtime):
		}
	}
	return f.live(ctx)
}

// live starts every informer with an empty cache, and returns when ctx has ended.
func (f fleet) live(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	sizes := newCacheSizes(f.env)
	for n := range f.env.Size * f.perClient {
		if f.env.Clients[n/f.perClient] == nil {
			continue
		}
		informer, handlers, err := f.build(ctx, n/f.perClient, sizes.newCache(f.spec.Trim))
		if err != nil {
			return err
		}
		f.env.Count("starts", 1)
		began := time.Now()
		running.Go(func() { runInformer(ctx, informer) })
		running.Go(func() {
			if !awaitHandlers(ctx, handlers) {
				f.env.Count("unsynced", 1)
				f.env.Unfinished("sync", 1)
			}
			f.env.Time("sync", time.Since(began))
		})
	}
	<-ctx.Done()
	return nil
}

// build gives all of a client's informers the same selection, so that sharing one changes only the cost.
func (f fleet) build(ctx context.Context, client int, size *cacheSize) (cache.SharedIndexInformer, []cache.ResourceEventHandlerRegistration, error) {
	set, watchList := f.env.Sets[f.spec.Objects], f.spec.Sync == profiles.SyncWatchList
	namespace, selectors := set.Select(f.spec.Selection, client)
	var informer cache.SharedIndexInformer
	informer, err := newInformer(f.env.Clients[client].Config(f.spec.Objects), set, namespace, selectors, informerOptions{
		watchList: watchList, metadataOnly: f.spec.MetadataOnly, resync: f.spec.Resync,
		loading: func(streamed bool) {
			if watchList && !streamed {
				f.env.Warn("watch-list-off", "a watch-list was refused or is switched off, so client-go sent a list in its place; see the server's WatchList feature gate")
			}
			if informer.HasSynced() && f.env.Measuring() {
				f.env.Count("relists", 1)
			}
		},
	})
	if err != nil {
		return nil, nil, err
	}
	if err := informer.SetTransform(size.transform); err != nil {
		return nil, nil, err
	}
	handlers := make([]cache.ResourceEventHandlerRegistration, f.handlers)
	for i := range handlers {
		consumer := f.consumer(ctx)
		if i == 0 {
			consumer.DeleteFunc = size.remove
		}
		if handlers[i], err = informer.AddEventHandler(consumer); err != nil {
			return nil, nil, err
		}
	}
	return informer, handlers, nil
}

func (f fleet) consumer(ctx context.Context) cache.ResourceEventHandlerDetailedFuncs {
	changeOf := func(obj any) Change {
		if meta, ok := obj.(metav1.Object); ok {
			return f.env.ChangeOf(meta)
		}
		return Change{}
	}
	saw := func(change Change) {
		if change.Measured && ctx.Err() == nil {
			f.env.Time("staleness", time.Since(change.Sent))
		}
	}
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, initial bool) {
			if !initial {
				saw(changeOf(obj))
			}
		},
		UpdateFunc: func(old, obj any) {
			// Only a resync hands over the cached object itself; a re-list brings a copy.
			if old == obj && f.env.Measuring() {
				f.env.Count("resyncs", 1)
			}
			if change := changeOf(obj); change.ID != changeOf(old).ID {
				saw(change)
			}
		},
	}
}

// awaitHandlers reports whether each had the initial objects before ctx ended.
func awaitHandlers(ctx context.Context, handlers []cache.ResourceEventHandlerRegistration) bool {
	for _, handler := range handlers {
		select {
		case <-handler.HasSyncedChecker().Done():
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// runInformer returns soon after ctx ends. An informer that is left behind sends nothing more.
func runInformer(ctx context.Context, informer cache.SharedIndexInformer) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		informer.RunWithContext(ctx)
	}()
	<-ctx.Done()
	select {
	case <-done:
	case <-time.After(informerExit):
	}
}
