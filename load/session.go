package load

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

const progressInterval = 500 * time.Millisecond

// Session is one repetition of a plan, with an ID and objects of its own. Call
// Run once and then, whatever it returned, Cleanup.
type Session struct {
	plan  *Plan
	id    string
	admin *admin
	part  part
	// othersEnd is when the other shards are done with the objects, if only the clock can tell.
	othersEnd time.Time
	// namespaces is those that set-up has tried to make.
	namespaces []string
	sets       []*objectSet
	// done and steps measure the progress of set-up.
	done, steps atomic.Int64
	heartbeat   *heartbeat
	witness     *witness
}

// Observer is told how a run is going. Any function may be nil.
type Observer struct {
	// Ready is called when set-up is over, and returns the time at which to start. An error ends the run.
	Ready func(context.Context) (time.Time, error)
	// Started is called just before timing begins.
	Started func()
	// Stopped is called, after Started, when the load and its drain are over.
	Stopped func()
	// Progress is called twice a second, from another goroutine.
	Progress func(Progress)
	// Attempted is called for each measured HTTP request, with no cause if it
	// succeeded, and Ended for each measured request. They are called from many
	// goroutines at once, and must be quick.
	Attempted func(clients string, verb profiles.Verb, cause Cause)
	Ended     func(Ended)
}

// NewSession sends nothing to the server.
func (p *Plan) NewSession() (*Session, error) {
	a, err := newAdmin(p.config, p.options.Version)
	if err != nil {
		return nil, err
	}
	// Starting with a letter keeps an ID from being read as a number in YAML.
	s := &Session{plan: p, admin: a, id: "r" + strings.ToLower(rand.Text()[:9]), part: partOf(p.options.Shard)}
	if s.part.shared {
		s.id = shardRunID(p.options.Shard, p.profile)
	}
	return s, nil
}

// ID is the value of the label cpload/run-id on everything that the session makes.
func (s *Session) ID() string { return s.id }

func (s *Session) set(name string) *objectSet {
	return s.sets[slices.IndexFunc(s.sets, func(set *objectSet) bool { return set.Name == name })]
}

// Run sets up, sends the load and returns what it measured. When ctx ends, it
// returns what it has so far as an Interrupted run, and no error.
//
// An error with no Run means that set-up failed. An error with one means that
// the load had to be stopped, and the Run is Invalid.
func (s *Session) Run(ctx context.Context, observer Observer) (*Run, error) {
	p := s.plan
	if err := p.checkDescriptors(s.part); err != nil {
		return nil, err
	}
	hidden := secretsOf(p.config)
	for _, config := range p.options.Contexts {
		hidden = append(hidden, secretsOf(config)...)
	}
	e := &engine{
		stages: p.stages, peakScale: p.profile.PeakScale(), drain: p.profile.Spec.Drain,
		part: s.part, clock: &clock{origin: time.Now(), part: s.part}, recorder: newRecorder(p.stages, p.profile.Spec.Drain, hidden),
	}
	e.recorder.observer = observer
	s.witness = s.newWitness()
	e.upkeep = newUpkeep(s.admin, e.clock)
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watchers sync.WaitGroup
	stopProgress := s.reportProgress(e, observer.Progress)

	var end ending
	err := s.setUp(ctx, e, func(w *watcher) { watchers.Go(func() { w.run(watching) }) })
	if err == nil {
		e.start, err = s.awaitStart(ctx, observer.Ready)
	}
	if err == nil {
		end = e.run(ctx, func() {
			if observer.Started != nil {
				observer.Started()
			}
			s.witness.begin(ctx)
		})
		if observer.Stopped != nil {
			observer.Stopped()
		}
		s.witness.finish(ctx, end)
		if s.part.shared && s.part.index == 0 && end.cause == nil {
			s.othersEnd = e.drained.Add(2 * watchGrace)
		}
	}
	stopProgress()
	stopWatching()
	watchers.Wait()
	e.upkeep.finish()
	e.disconnect()

	switch {
	case ctx.Err() != nil && err != nil:
		return s.result(ctx, e, ending{cause: ctx.Err()}), nil
	case err != nil:
		return nil, err
	case errors.Is(end.cause, errCredentialsLost), errors.Is(end.cause, errStopped):
		return s.result(ctx, e, end), end.cause
	}
	return s.result(ctx, e, end), nil
}

func (s *Session) reportProgress(e *engine, report func(Progress)) (stop func()) {
	if report == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for last := time.Duration(0); sleep(ctx, progressInterval); {
			elapsed, begun := e.elapsed()
			if !begun {
				report(Progress{Phase: SettingUp, Done: s.done.Load(), Total: s.steps.Load()})
			} else if elapsed-last >= progressInterval/2 {
				report(e.progress(elapsed, elapsed-last))
				last = elapsed
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}

func (e *engine) disconnect() {
	for _, g := range e.groups {
		for _, c := range g.clients {
			if c != nil {
				c.conn.close()
			}
		}
	}
}
