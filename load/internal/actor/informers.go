package actor

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/cpload/kubectl-cpload/internal/pause"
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
			return informerGroup{spec, env, perClient, handlers}.run(ctx)
		},
	}
}

// informerGroup is a group's informers.
type informerGroup struct {
	spec profiles.Informers
	env  *Env
	// Each client has perClient informers, each with that many handlers.
	perClient, handlers int
}

func (g informerGroup) run(ctx context.Context) error {
	for _, name := range []string{"starts", "relists", "resyncs", "unsynced"} {
		g.env.Count(name, 0)
	}
	newCacheSizes(g.env).report()
	for _, at := range g.spec.RestartAt {
		// Not a deadline, which a request would take for its own and be counted as timed out.
		life, stop := context.WithCancel(ctx)
		timer := time.AfterFunc(time.Until(g.env.Start.Add(at)), stop)
		err := g.live(life)
		timer.Stop()
		stop()
		if err != nil || ctx.Err() != nil {
			return err
		}
		for _, client := range g.env.Clients {
			client.Disconnect()
		}
		if ctx.Err() != nil {
			return nil
		}
		g.env.Event("informers-restart", fmt.Sprintf("%d informers start again", len(g.env.Clients)*g.perClient))
		if !pause.For(ctx, downtime) {
			return nil
		}
	}
	return g.live(ctx)
}

// live starts every informer with an empty cache, and returns when ctx has ended.
func (g informerGroup) live(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	sizes := newCacheSizes(g.env)
	for n := range g.env.Size * g.perClient {
		if g.env.Clients[n/g.perClient] == nil {
			continue
		}
		informer, handlers, err := g.build(ctx, n/g.perClient, sizes.newCache(g.spec.Trim))
		if err != nil {
			return err
		}
		g.env.Count("starts", 1)
		began := time.Now()
		running.Go(func() { runInformer(ctx, informer) })
		running.Go(func() {
			if !awaitHandlers(ctx, handlers) {
				g.env.Count("unsynced", 1)
				g.env.Unfinished("sync", 1)
			}
			g.env.Time("sync", time.Since(began))
		})
	}
	<-ctx.Done()
	return nil
}

// build gives all of a client's informers the same selection, so that sharing one changes only the cost.
func (g informerGroup) build(ctx context.Context, client int, size *cacheSize) (cache.SharedIndexInformer, []cache.ResourceEventHandlerRegistration, error) {
	set, watchList := g.env.Sets[g.spec.Objects], g.spec.Sync == profiles.SyncWatchList
	namespace, selectors := set.Select(g.spec.Selection, client)
	var informer cache.SharedIndexInformer
	informer, err := newInformer(g.env.Clients[client].Config(g.spec.Objects), set, namespace, selectors, informerOptions{
		watchList: watchList, metadataOnly: g.spec.MetadataOnly, resync: g.spec.Resync,
		loading: func(streamed bool) {
			if watchList && !streamed {
				g.env.Warn("watch-list-off", "a watch-list was refused or is switched off, so client-go sent a list in its place; see the server's WatchList feature gate")
			}
			if informer.HasSynced() && g.env.Measuring() {
				g.env.Count("relists", 1)
			}
		},
	})
	if err != nil {
		return nil, nil, err
	}
	if err := informer.SetTransform(size.transform); err != nil {
		return nil, nil, err
	}
	handlers := make([]cache.ResourceEventHandlerRegistration, g.handlers)
	for i := range handlers {
		consumer := g.consumer(ctx)
		if i == 0 {
			consumer.DeleteFunc = size.remove
		}
		if handlers[i], err = informer.AddEventHandler(consumer); err != nil {
			return nil, nil, err
		}
	}
	return informer, handlers, nil
}

func (g informerGroup) consumer(ctx context.Context) cache.ResourceEventHandlerDetailedFuncs {
	changeOf := func(obj any) Change {
		if meta, ok := obj.(metav1.Object); ok {
			return g.env.ChangeOf(meta)
		}
		return Change{}
	}
	saw := func(change Change) {
		if change.Measured && ctx.Err() == nil {
			g.env.Time("staleness", time.Since(change.Sent))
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
			if old == obj && g.env.Measuring() {
				g.env.Count("resyncs", 1)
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
