package load

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/engine"
	"github.com/cpload/kubectl-cpload/load/internal/fixture"
	"github.com/cpload/kubectl-cpload/load/internal/plan"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/internal/scrape"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	progressInterval = 500 * time.Millisecond
	// scrapeLead is how long before a fixed start the server's metrics are read.
	scrapeLead = 2 * time.Second
)

// Session is one repetition of a plan, with an ID and objects of its own. Call
// Run once and then, whatever it returned, Cleanup.
type Session struct {
	plan    *plan.Plan
	part    shard.Part
	fixture *fixture.Fixture
	// othersEnd is when the other shards are done with the objects, if only the clock can tell.
	othersEnd time.Time
	// server is its latest scrape.
	server atomic.Pointer[result.ServerSample]
	// turns and ready are zero unless the session takes turns.
	turns schedule.Turns
	ready func(context.Context) (time.Time, error)

	mu sync.Mutex
	// notes holds the events and warnings that the caller has added.
	notes result.Run
}

// Observer is told how a run is going. Any function may be nil.
type Observer struct {
	// SetUp is called when the objects are made and the clients are connected. The load waits for it.
	SetUp func(context.Context)
	// Started is called just before timing begins.
	Started func()
	// Stopped is called, after Started, when the load and its drain are over.
	Stopped func()
	// Progress is called twice a second, from another goroutine.
	Progress func(result.Progress)
	// Attempted is called for each measured HTTP request, with no cause if it
	// succeeded, and Ended for each measured request. They are called from many
	// goroutines at once, and must be quick.
	Attempted func(clients string, verb profiles.Verb, cause result.Cause)
	Ended     func(result.Ended)
}

// NewSession sends nothing to the server.
func (p *Plan) NewSession() (*Session, error) { return p.newSession(p.runID(), p.checked.Part()) }

func (p *Plan) newSession(id string, part shard.Part) (*Session, error) {
	f, err := fixture.New(p.checked, id, part)
	if err != nil {
		return nil, err
	}
	return &Session{plan: p.checked, part: part, fixture: f, notes: result.Run{Warnings: slices.Clone(p.Notes)}}, nil
}

// ID is the value of the label cpload/run-id on everything that the session makes.
func (s *Session) ID() string { return s.fixture.RunID }

// Namespaces returns those that the session makes, whether or not it has yet.
func (s *Session) Namespaces() []string { return slices.Clone(s.fixture.Namespaces) }

// AddEvent puts something that the caller did, such as a fault, on the run's timeline. Like
// AddWarning, it may be called from any goroutine until [Observer.Stopped] has returned.
func (s *Session) AddEvent(event result.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes.Events = append(s.notes.Events, event)
}

// AddWarning adds one to the run.
func (s *Session) AddWarning(warning result.Warning) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes.Warnings = append(s.notes.Warnings, warning)
}

// Run sets up, sends the load and returns what it measured. When ctx ends, it
// returns what it has so far as an Interrupted run, and no error.
//
// An error with no Run means that set-up failed. An error with one means that
// the load had to be stopped, and the Run is Invalid.
func (s *Session) Run(ctx context.Context, observer Observer) (*result.Run, error) {
	return s.run(ctx, observer, s.ready, nil)
}

// run takes the two halves of a [Shards], either of which may be nil.
func (s *Session) run(ctx context.Context, observer Observer, ready func(context.Context) (time.Time, error), collect func(context.Context) []result.Part) (*result.Run, error) {
	if err := s.plan.CheckDescriptors(s.part); err != nil {
		return nil, err
	}
	e := engine.New(ctx, s.plan, s.fixture, s.part, engine.Listener{Attempted: observer.Attempted, Ended: observer.Ended})
	e.TakeTurns(s.turns)
	monitor := s.newMonitor(e)
	stopProgress := s.reportProgress(e, observer.Progress)
	start, err := s.setUp(ctx, e, ready)
	var parts []result.Part
	if err == nil {
		if observer.SetUp != nil {
			observer.SetUp(ctx)
		}
		var collecting sync.WaitGroup
		if collect != nil {
			collecting.Go(func() {
				parts = collect(e.Interrupted())
				e.Finish()
			})
		}
		s.load(ctx, e, monitor, start, observer, collecting.Wait)
	}
	stopProgress()
	e.Close()
	if err != nil && ctx.Err() == nil {
		return nil, err
	}

	run := result.New()
	run.ID, run.Warnings, run.Events = s.ID(), append(run.Warnings, s.notes.Warnings...), append(run.Events, s.notes.Events...)
	if shard := s.plan.Shard; shard != nil {
		run.Shard = &result.Shard{Index: shard.Index, Count: shard.Count}
	}
	err = e.Fill(run)
	monitor.Fill(run)
	s.placeSamples(run)
	switch {
	case collect != nil:
		return s.Gather(ctx, run, parts), err
	case s.part.Empty(): // a host's own run is finished by Gather
		return run, err
	case !s.plan.Hosted():
		s.nameFlows(ctx, run)
	}
	run.Finish(s.plan.Profile)
	return run, err
}

// setUp does all that must not be timed, and returns when to start. The zero time means at once.
func (s *Session) setUp(ctx context.Context, e *engine.Engine, ready func(context.Context) (time.Time, error)) (start time.Time, err error) {
	if err := s.fixture.SetUp(ctx); err != nil {
		return start, err
	}
	if err := e.Connect(ctx); err != nil {
		return start, err
	}
	if shard := s.plan.Shard; shard != nil {
		start = shard.StartAt
	}
	if ready != nil {
		start, err = ready(ctx)
	}
	if err != nil || start.IsZero() {
		return start, err
	}
	now := time.Now()
	if start = now.Add(start.Sub(now)); start.Before(now) { // it is now on the monotonic clock
		err = fmt.Errorf("the time to start passed %s ago, before this process was ready; allow more time, and check the clocks", now.Sub(start).Round(time.Millisecond))
	}
	return start, err
}

// load is the timed part, between two readings of the server. awaitOthers returns when any shards are done.
func (s *Session) load(ctx context.Context, e *engine.Engine, monitor scrape.Monitors, start time.Time, observer Observer, awaitOthers func()) {
	if start.IsZero() {
		monitor.Open(ctx)
	} else {
		pause.Until(ctx, start.Add(-scrapeLead))
		brief, cancel := context.WithDeadline(ctx, start)
		monitor.Open(brief)
		<-brief.Done()
		cancel()
	}
	if ctx.Err() != nil {
		awaitOthers()
		return
	}
	if observer.Started != nil {
		observer.Started()
	}
	if start.IsZero() {
		start = time.Now()
	}
	monitor.Begin(ctx, start)
	e.Run(start)
	awaitOthers()
	if observer.Stopped != nil {
		observer.Stopped()
	}
	monitor.Finish(ctx, e.EndedEarly())
	if s.plan.Shard != nil && s.part.Index == 0 && !s.plan.Hosted() && ctx.Err() == nil {
		s.othersEnd = e.QuietAt()
	}
}

func (s *Session) newMonitor(e *engine.Engine) scrape.Monitors {
	var options scrape.Options
	if p := s.plan; !p.Hosted() && s.part.Index <= 0 { // one reading of the server is enough
		options = scrape.Options{Metrics: !p.NoScrape, Interval: p.ScrapeInterval, ProfileDir: p.ProfileDir, ProfilePrefix: s.ID()}
		options.EveryStage = slices.ContainsFunc(p.Profile.Spec.Thresholds, func(t profiles.Threshold) bool { return t.Abort && t.Sets(profiles.OfServer) })
		options.Sampled = func(stage string, sample result.ServerSample) {
			s.server.Store(&sample)
			if sample.MemoryBytes != nil {
				e.Observe(profiles.ServerPeakMemory, "the server's memory", stage, float64(*sample.MemoryBytes))
			}
		}
	}
	return scrape.NewMonitors(s.fixture.Client, s.fixture.Replicas, s.turns.Stretch(s.plan.Stages), options)
}

func (s *Session) reportProgress(e *engine.Engine, report func(result.Progress)) (stop func()) {
	if report == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	steps := int64(s.fixture.Steps() + s.plan.Clients + s.plan.Watches)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for last := (result.Progress{}); pause.For(ctx, progressInterval); {
			// A rate over less than half an interval would jump about.
			if elapsed, begun := e.Elapsed(); !begun {
				report(result.Progress{Phase: result.SettingUp, Done: s.fixture.Done.Load(), Total: steps, WaitingFor: e.WaitingFor()})
			} else if elapsed-last.Elapsed >= progressInterval/2 {
				last = e.Progress(last)
				last.Server = s.server.Load()
				report(last)
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}

// Cleanup deletes the session's objects, then the namespaces that it made. It
// does not wait for those to vanish, and never removes a finalizer. The error
// names what is left. Of a shared run, only the host or shard 0 deletes anything.
func (s *Session) Cleanup(ctx context.Context) error {
	pause.Until(ctx, s.othersEnd)
	return s.fixture.Remove(ctx)
}

// Settle waits, after Cleanup, until the cluster's controllers have removed the session's namespaces and what they had made
// for its objects, so that another run does not measure that work. It calls waiting once, if there is something
// to wait for. The error says what may still be going on.
func (s *Session) Settle(ctx context.Context, waiting func()) error {
	return s.fixture.Settle(ctx, waiting)
}

// Kept reports whether the standing objects stay after Cleanup: those that the session reuses, or has made whole with [Options.Keep].
func (s *Session) Kept() bool { return s.fixture.Kept() }

// Abandon takes the place of Cleanup for a target that is about to be thrown away. It deletes nothing.
func (s *Session) Abandon() { s.fixture.Abandon() }
