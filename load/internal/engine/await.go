package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/profiles"
)

// awaitPoll is how often the engine asks whether anything is still awaited.
const awaitPoll = 20 * time.Millisecond

// unmeasured is the run of a watch whose figures nobody reads.
type unmeasured struct{}

func (unmeasured) Measuring() bool             { return false }
func (unmeasured) WatchFailed(*client.Failure) {}

// awaitSetUp opens the watches by which objects are timed, and waits for those that set-up made.
func (e *Engine) awaitSetUp(ctx context.Context) (err error) {
	for _, s := range e.tracked() {
		if e.awaitConn == nil {
			if e.awaitConn, err = client.New(e.plan.Config, client.Options{HTTP2: true, Transport: e.plan.Transport}); err != nil {
				return err
			}
		}
		s.tracker.Expect(e.fixture.Made(s.Set))
		header := client.NewHeader(e.setupAgent(), client.JSON, "", false)
		watchers, err := watch.NewGroup("", unmeasured{}, e.clock).Add(&watch.Kind{
			Watch: profiles.Watch{Bookmarks: true}, Set: s.Set, Header: header, ListHeader: header, Listen: s.tracker.Listen, ListFirst: true,
		}, slices.Repeat([]*client.Conn{e.awaitConn}, len(s.Namespaces)))
		if err == nil {
			err = kube.InParallel(ctx, len(watchers), func(i int) error { return e.open(ctx, watchers[i]) })
		}
		if err != nil {
			return fmt.Errorf("watching objects %q, to await them: %w", s.Name, err)
		}
	}
	e.awaitObjects(ctx)
	return ctx.Err()
}

// tracked returns the sets that await something.
func (e *Engine) tracked() (sets []*set) {
	for _, of := range e.fixture.Sets {
		if s := e.sets[of.Name]; s.tracker != nil {
			sets = append(sets, s)
		}
	}
	return sets
}

// awaitObjects returns when every object has got there or run out of time.
func (e *Engine) awaitObjects(ctx context.Context) {
	for _, s := range e.tracked() {
		for s.tracker.Expire() > 0 {
			if !pause.For(ctx, awaitPoll) {
				return
			}
		}
	}
}
