package load

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// interruptGrace is how long requests on the wire may still take after an interruption.
	interruptGrace = 2 * time.Second
	// watchGrace is the least time that watchers get for the last write, however short the drain.
	watchGrace = time.Second
)

var (
	errCredentialsLost = errors.New("the credentials stopped working")
	errStopped         = errors.New("the load had to be stopped")
)

// engine runs the timed part of a session.
type engine struct {
	stages    schedule
	peakScale float64
	part      part
	drain     time.Duration
	clock     *clock
	recorder  *recorder
	upkeep    *upkeep
	groups    []*group
	watches   []*watchGroup

	// The fields below are set before any call starts.
	start, drained time.Time
	// interrupted ends when the run is cut short, which stops the arrivals.
	interrupted context.Context
	abort       context.CancelCauseFunc
	// sending ends with that or with the drain, and stops every call that is waiting.
	sending context.Context
	// wire ends with the drain or a little after an interruption, and stops the attempts in flight.
	wire context.Context

	// begun publishes start to the watchers and to progress, which are running before it is set.
	begun atomic.Pointer[time.Time]
}

// ending is how the timed part went.
type ending struct {
	// loaded is how long load was offered; elapsed also has the drain.
	loaded, elapsed time.Duration
	// cause is nil unless the run was cut short.
	cause error
}

// run offers the load, and returns when every call has ended and the watchers have caught up.
func (e *engine) run(ctx context.Context, started func()) ending {
	e.interrupted, e.abort = context.WithCancelCause(ctx)
	defer e.abort(nil)
	started()
	if e.start.IsZero() {
		e.start = time.Now()
	}
	e.drained = e.start.Add(e.stages.duration() + e.drain)
	var stopSending, stopWire context.CancelFunc
	e.sending, stopSending = context.WithDeadline(e.interrupted, e.drained)
	defer stopSending()
	e.wire, stopWire = withGrace(e.interrupted)
	defer stopWire()
	e.recorder.begin(e.start)
	e.begun.Store(&e.start)

	var groups sync.WaitGroup
	for _, g := range e.groups {
		groups.Go(g.offer)
	}
	loading, spent := context.WithCancel(e.interrupted)
	defer spent()
	offered := make(chan struct{})
	go func() {
		defer close(offered)
		if groups.Wait(); e.totalsReached() {
			spent()
		}
	}()
	end := ending{loaded: e.stages.duration()}
	if !sleep(loading, time.Until(e.start.Add(end.loaded))) {
		end.loaded = min(end.loaded, time.Since(e.start))
	}
	<-offered
	end.elapsed = max(end.loaded, e.recorder.lastEnd)
	e.awaitWatchers()
	end.cause = context.Cause(e.interrupted)
	return end
}

// totalsReached reports whether the load is made of totals, and has offered them all. A shard cannot know.
func (e *engine) totalsReached() bool {
	return !e.part.shared && slices.ContainsFunc(e.groups, func(g *group) bool { return g.Total > 0 }) &&
		!slices.ContainsFunc(e.groups, func(g *group) bool { return !g.spent() })
}

// awaitWatchers waits until every acknowledged write has been seen, or the drain is over.
func (e *engine) awaitWatchers() {
	least := time.Now().Add(watchGrace)
	if e.part.shared && len(e.watches) > 0 { // for the last writes of the others
		sleep(e.interrupted, watchGrace)
	}
	for {
		var missing int64
		for _, wg := range e.watches {
			_, m := wg.balance()
			missing += m
		}
		if missing == 0 || e.sending.Err() != nil && time.Now().After(least) {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// elapsed returns the time since the load began, and false before that.
func (e *engine) elapsed() (time.Duration, bool) {
	start := e.begun.Load()
	if start == nil {
		return 0, false
	}
	return time.Since(*start), true
}

func (e *engine) measuring() bool {
	elapsed, begun := e.elapsed()
	return begun && e.stages.measuring(elapsed)
}

// progress describes the load at elapsed, and the window of time before it.
func (e *engine) progress(elapsed, window time.Duration) Progress {
	p := Progress{Phase: Loading, Elapsed: elapsed, Duration: e.stages.duration()}
	stage, loading := e.stages.at(elapsed)
	p.Stage, p.Measured = e.stages[stage].Name, e.stages[stage].Measure
	if !loading {
		p.Phase = Draining
	}
	for _, g := range e.groups {
		p.Outstanding += g.outstanding.Load()
	}
	for _, wg := range e.watches {
		wg.count(func(s *WatchStats) { p.WatchEvents += s.Events })
	}
	e.recorder.glance(&p, window)
	return p
}
