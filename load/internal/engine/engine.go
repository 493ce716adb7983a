package engine

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/alarm"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/cputime"
	"github.com/cpload/kubectl-cpload/load/internal/fixture"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/plan"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// watchGrace is the least time that watchers get for the last write, however short the drain.
const watchGrace = time.Second

// Listener hears of each measured attempt and request. Either function may be nil.
type Listener struct {
	Attempted func(clients string, verb profiles.Verb, cause result.Cause)
	Ended     func(result.Ended)
}

// Engine sends the load of one run. Once the fixture is set up, call Connect and Run; then, in any case, Close and Fill.
type Engine struct {
	plan     *plan.Plan
	stages   schedule.Schedule
	turns    schedule.Turns
	fixture  *fixture.Fixture
	part     shard.Part
	shared   bool
	listener Listener
	clock    *objects.Clock
	recorder *record.Recorder
	upkeep   *upkeep
	guards   []*guard
	sets     map[string]*set
	groups   []*group
	// awaitConn carries the watches by which objects are awaited. It is nil without any.
	awaitConn *client.Conn
	// waitingFor is the step that Connect is at, or nil outside it.
	waitingFor atomic.Pointer[string]
	// sleep waits until a moment, and reports false if ctx ended first.
	sleep func(ctx context.Context, until time.Time) bool

	watching     context.Context
	stopWatching context.CancelFunc
	watchers     sync.WaitGroup

	// interrupted ends when the run is cut short, which stops the arrivals.
	interrupted context.Context
	abort       context.CancelCauseFunc

	// The fields below are set before any call starts.
	start, drained time.Time
	// loading ends with interrupted or with the load. sending ends with interrupted or with the drain, and stops every call that is waiting.
	loading, sending context.Context
	// begun publishes start to the watchers and to Progress, which are running before it is set.
	begun atomic.Pointer[time.Time]
	// loaded is how long load is offered. It shrinks if the load ends early.
	loaded atomic.Int64

	// These are set when Run returns.
	paused    time.Duration
	generator *result.GeneratorStats
}

// New gives the fixture's sets their pools, so it comes before set-up. When ctx ends, the load does.
func New(ctx context.Context, p *plan.Plan, f *fixture.Fixture, part shard.Part, listener Listener) *Engine {
	e := &Engine{
		plan: p, stages: p.Stages, fixture: f, part: part, shared: p.Shard != nil || part.Empty(), listener: listener,
		clock: &objects.Clock{Origin: time.Now(), Part: part}, recorder: record.New(p.Stages, p.Profile.Spec.Drain, len(p.Endpoints), len(p.Profile.Spec.Clients)),
		upkeep: newUpkeep(), sets: map[string]*set{}, sleep: alarm.Sleep,
	}
	e.guards = newGuards(e)
	if p.Config.Transport != nil || p.Config.Dial != nil { // a caller's own network may run on a fake clock, as in testing/synctest
		e.sleep = pause.Until
	}
	if p.Reuse != "" {
		e.clock.Epoch = "." + f.RunID
	}
	e.interrupted, e.abort = context.WithCancelCause(ctx)
	e.watching, e.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	for _, objects := range f.Sets {
		e.sets[objects.Name] = e.newSet(objects)
	}
	return e
}

// Run offers the load from start, and returns when every call has ended, the watchers have caught up, and nothing is awaited.
func (e *Engine) Run(start time.Time) {
	planned := e.stages.Duration()
	e.start, e.drained = start, start.Add(e.turns.Wall(planned)+e.plan.Profile.Spec.Drain)
	e.loaded.Store(int64(planned))
	var endLoad, stopSending context.CancelFunc
	e.loading, endLoad = context.WithCancel(e.interrupted)
	e.sending, stopSending = context.WithDeadline(e.interrupted, e.drained)
	defer stopSending()
	running, stop := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { e.closeAfterInterruption(running) })
	background.Go(func() { e.supervise(running) })
	now := time.Now()
	background.Go(func() { e.noticePauses(running, now) })
	e.begun.Store(&e.start)
	cpuBefore, cpuKnown := cputime.Used()

	var arrivals, calls sync.WaitGroup
	for _, g := range e.groups {
		g.begin(&arrivals, &calls)
	}
	background.Go(func() {
		if arrivals.Wait(); e.totalsReached() {
			endLoad()
		}
	})
	if !pause.Until(e.loading, e.at(planned)) {
		e.loaded.Store(int64(min(planned, e.offset(time.Now()))))
	}
	endLoad()
	if cpu, _ := cputime.Used(); cpuKnown {
		e.generator = &result.GeneratorStats{
			CPUSeconds: (cpu - cpuBefore).Seconds(), Seconds: time.Since(start).Seconds(), CPUs: runtime.GOMAXPROCS(0), Shared: e.plan.SharedProcess,
		}
	}

	arrivals.Wait()
	calls.Wait()
	for _, g := range e.groups {
		g.metered.close()
	}
	e.awaitWatchers()
	e.awaitLastObjects()
	if !e.part.Empty() { // a host's load lasts until its shards are done
		e.Finish()
	}
	stop()
	background.Wait()
}

// closeAfterInterruption ends the attempts that are still in flight a little after one.
func (e *Engine) closeAfterInterruption(running context.Context) {
	select {
	case <-running.Done():
	case <-e.interrupted.Done():
		if pause.For(running, kube.Grace) {
			e.closeConnections()
		}
	}
}

func (e *Engine) closeConnections() {
	for _, g := range e.groups {
		for _, c := range g.own {
			c.conn.Close()
		}
	}
}

// totalsReached reports whether the load is made of totals, and has offered them all. A shard
// cannot know. A restart or a failover that the profile has set a time for keeps the load going.
func (e *Engine) totalsReached() bool {
	return !e.shared && slices.ContainsFunc(e.groups, func(g *group) bool { return g.Total > 0 }) &&
		!slices.ContainsFunc(e.groups, func(g *group) bool {
			return !g.spent() || g.Informers != nil && len(g.Informers.RestartAt) > 0 || g.Election != nil && len(g.Election.StopLeaderAt) > 0
		})
}

// awaitWatchers waits until every acknowledged write has been seen, or the drain is over.
func (e *Engine) awaitWatchers() {
	least := time.Now().Add(watchGrace)
	if e.shared && slices.ContainsFunc(e.groups, (*group).watches) { // for the last writes of the others
		pause.For(e.interrupted, watchGrace)
	}
	for slices.ContainsFunc(e.groups, func(g *group) bool { return g.watchStats.Counts().Missed > 0 }) {
		if e.sending.Err() != nil && time.Now().After(least) {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Interrupted ends when the load is cut short, by the caller or by the engine itself.
func (e *Engine) Interrupted() context.Context { return e.interrupted }

// EndedEarly reports whether the load ended before its last stage did.
func (e *Engine) EndedEarly() bool {
	return time.Duration(e.loaded.Load()) < e.stages.Duration()
}

// QuietAt returns when every shard that started with this one is sure to be done with the objects.
func (e *Engine) QuietAt() time.Time {
	return e.drained.Add(2*watchGrace + e.plan.Profile.LongestAwait())
}

// errFinished ends a load that has nothing more to do. An interruption after it does not spoil the run.
var errFinished = errors.New("the load is over")

// Finish says that a host's shards are done.
func (e *Engine) Finish() { e.abort(errFinished) }

// Close stops the watchers and the upkeep, and closes the connections.
func (e *Engine) Close() {
	e.stopWatching()
	e.watchers.Wait()
	e.upkeep.finish()
	e.closeConnections()
	if e.awaitConn != nil {
		e.awaitConn.Close()
	}
	e.abort(errFinished)
}

// Elapsed returns the time since the load began, and false before that.
func (e *Engine) Elapsed() (time.Duration, bool) {
	start := e.begun.Load()
	if start == nil {
		return 0, false
	}
	return e.turns.Offset(time.Since(*start)), true
}

// Measuring implements watch.Run.
func (e *Engine) Measuring() bool {
	elapsed, begun := e.Elapsed()
	return begun && e.stages.Measuring(elapsed)
}

// WatchFailed implements watch.Run.
func (e *Engine) WatchFailed(f *client.Failure) { e.recorder.WatchFailed(f) }
