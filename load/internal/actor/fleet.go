package actor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/profiles"
)

// informerExit bounds the wait for stopped informers: client-go cannot interrupt the backoff of a watch-list.
const informerExit = time.Second

// startInTurn starts this process's clients, each when a rate makes it due among the whole group's. It stops when ctx ends.
func startInTurn(ctx context.Context, env *Env, from time.Time, rate profiles.Rate, start func(client int, due time.Time) error) error {
	clients := slices.Sorted(maps.Keys(env.Clients))
	for i, n := range clients {
		due := from
		if rate > 0 {
			const longest = float64(100 * 365 * 24 * time.Hour) // within a Duration
			due = from.Add(time.Duration(min(float64(n)/float64(rate)*float64(time.Second), longest)))
		}
		if !pause.Until(ctx, due) {
			if !errors.Is(context.Cause(ctx), errRestart) {
				env.Uncounted("sync", int64(len(clients)-i), "the load ended before startRate had let them start")
			}
			return nil
		}
		if err := start(n, due); err != nil {
			return err
		}
	}
	return nil
}

// errRestart ends a life of a group's informers that is not their last.
var errRestart = errors.New("the informers restart")

// fleet runs informers, and times how long they take to sync.
type fleet struct {
	env     *Env
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// unsynced counts, for each call of start, its informers that have yet to sync.
	unsynced map[*time.Time]int
}

func newFleet(env *Env) *fleet {
	f := &fleet{env: env, unsynced: map[*time.Time]int{}}
	f.ctx, f.cancel = context.WithCancel(env.Draining)
	return f
}

// start runs informers that make one sample of sync together.
func (f *fleet) start(informers ...*informer) (err error) {
	began := new(time.Now())
	for _, i := range informers {
		i.env, i.synced = f.env, func() { f.synced(began) }
		if i.requests, err = i.source.requests(); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsynced[began] = len(informers)
	for _, i := range informers {
		f.running.Go(func() { i.run(f.ctx) })
	}
	return nil
}

func (f *fleet) synced(began *time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if left := f.unsynced[began]; left > 1 {
		f.unsynced[began]--
	} else if left == 1 {
		delete(f.unsynced, began)
		f.env.Time("sync", time.Since(*began))
	}
}

func (f *fleet) syncing() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.unsynced) > 0
}

// stop returns soon. An informer that is left behind sends nothing more.
func (f *fleet) stop() {
	f.cancel()
	f.mu.Lock()
	for began := range f.unsynced {
		f.env.Count("unsynced", 1)
		f.env.Unfinished("sync", 1)
		f.env.Time("sync", time.Since(*began))
	}
	clear(f.unsynced)
	f.mu.Unlock()

	done := make(chan struct{})
	go func() {
		defer close(done)
		f.running.Wait()
	}()
	select {
	case <-done:
	case <-time.After(informerExit):
	}
}
