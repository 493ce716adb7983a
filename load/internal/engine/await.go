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
	pause.While(ctx, awaitPoll, func() bool {
		return slices.ContainsFunc(e.tracked(), func(s *set) bool {
			s.tracker.Expire()
			return s.tracker.Pending()
		})
	})
}

// awaitLastObjects has a limit of its own, because objects that keep leaving their state could be awaited for ever.
func (e *Engine) awaitLastObjects() {
	ctx, cancel := context.WithTimeout(e.interrupted, e.plan.Profile.LongestAwait())
	defer cancel()
	e.awaitObjects(ctx)
}

// checkAwaits stops the load once so many objects are late that a threshold with abort: true could no longer hold,
// if the rest of the load were to bring its share of writes.
func (e *Engine) checkAwaits() {
	elapsed, _ := e.Elapsed()
	if elapsed >= e.stages.Duration() {
		return
	}
	sofar := e.stages.AreaUntil(elapsed)
	for i, t := range e.plan.Profile.Spec.Thresholds {
		if !t.Abort || t.Objects == "" || sofar <= 0 {
			continue
		}
		for _, l := range t.Limits() {
			for _, late := range e.sets[t.Objects].tracker.Overdue(t, l) {
				if allowed := (1 - l.Percentile/100) * float64(late.Of) * e.stages.Area() / sofar; float64(late.Count) > allowed {
					e.abort(abortError{AtSeconds: elapsed.Seconds(), Threshold: i, Metric: string(l.Metric), Evidence: fmt.Sprintf(
						"%d of %d %s had not reached %s within %s of a %s", late.Count, late.Of, t.Objects, t.Timing, l.Text, late.After)})
				}
			}
		}
	}
}
