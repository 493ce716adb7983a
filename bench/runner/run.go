package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/workers"
	"github.com/cpload/kubectl-cpload/load"
)

// sender is one way to carry out a run: from this process, or from workers.
type sender interface {
	ID() string
	Kept() bool
	Run(context.Context, load.Observer) (*load.Run, error)
	// Cleanup names what is left in the target, and in the workers' cluster if that is another.
	Cleanup(context.Context) (inTarget, inRunner error)
	Settle(ctx context.Context, waiting func()) error
}

// sequence makes runs one after another, and keeps the teardown of each out of the next.
type sequence struct {
	*Runner
	// last made the latest run on a cluster, until that has settled.
	last sender
	// unsettled says what of it may still be going on.
	unsettled error
}

func (s *sequence) settle(ctx context.Context) {
	if s.last != nil {
		s.unsettled = s.last.Settle(ctx, func() { s.say("Waiting for the cluster to finish removing what run %s made.", s.last.ID()) })
		s.last = nil
	}
}

// runOnce makes one run, and hands it to keep unless set-up failed or was interrupted.
func (s *sequence) runOnce(ctx context.Context, p *Plan, keep func(load.Run) error) (err error) {
	if s.settle(ctx); ctx.Err() != nil {
		return ctx.Err()
	}
	r, unsettled := s.Runner, s.unsettled
	s.unsettled = nil
	server, checked := p.server, p.checked
	if server.inProcess() {
		if server, err = p.setup.Target.Start(ctx, p.setup.Profile, false); err != nil {
			return err
		}
		defer r.stop(server)
		if checked, err = p.prepare(ctx, server); err != nil {
			return err
		}
	}
	from, where, err := r.newSender(p, server, checked)
	if err != nil {
		return err
	}
	commands := []string{server.cleanupCommand(from.ID()), p.setup.Workers.cluster().cleanupCommand(from.ID())}
	if p.setup.Load.Reuse != "" && p.fleet == nil { // what it leaves has the kept objects' ID, and the next run on them removes it
		commands[0] = ""
	}
	var observer load.Observer
	if r.Begin != nil {
		observer = r.Begin(from.ID(), slices.DeleteFunc([]string{commands[1], commands[0]}, func(command string) bool { return command == "" }))
	}
	if r.End != nil {
		defer r.End()
	}
	r.say("Run ID: %s", from.ID())
	observer.Started = then(func() { r.say("Load started, for %s%s.", checked.Profile.Duration(), where) }, observer.Started)

	run, err := from.Run(ctx, observer)
	if run != nil && unsettled != nil {
		run.Warnings = append(run.Warnings, load.Warning{Code: "teardown-overlap", Message: "the teardown of the run before may have fallen in this one's measured time: " + unsettled.Error()})
	}
	if !server.inProcess() {
		s.last = from
	}
	var keepErr error
	var keeping sync.WaitGroup
	if run != nil && (run.Status != load.Interrupted || len(run.Stages) > 0) {
		keeping.Go(func() { keepErr = keep(*run) })
	}
	inTarget, inRunner := from.Cleanup(context.WithoutCancel(ctx)) // it has time limits of its own
	keeping.Wait()
	for i, left := range []error{inTarget, inRunner} {
		switch {
		case left == nil:
		case r.Say == nil: // there is nobody to warn
			err = errors.Join(err, left)
		case commands[i] == "":
			r.say("warning: %v", left)
		default:
			r.say("warning: %v\nTo remove them:\n  %s", left, commands[i])
		}
	}
	if p.setup.Load.Keep && from.Kept() {
		r.say("The objects are kept. Run on them with --reuse %s. To remove them:\n  %s", from.ID(), cmp.Or(commands[0], "kubectl cpload cleanup --run-id "+from.ID()))
	}
	return errors.Join(err, keepErr)
}

// newSender also returns the words for where the load comes from.
func (r *Runner) newSender(p *Plan, server *Server, checked *load.Plan) (sender, string, error) {
	if p.fleet != nil {
		host, err := p.fleet.NewHost(func(news string) { r.say("%s", news) })
		return onWorkers{host}, ", on " + figure.Counted(p.fleet.Count, "worker"), err
	}
	session, err := checked.NewSession()
	return local{session, server}, "", err
}

// then returns a function that calls both. The second may be nil.
func then(first, second func()) func() {
	return func() {
		if first(); second != nil {
			second()
		}
	}
}

type local struct {
	*load.Session
	server *Server
}

func (l local) Run(ctx context.Context, observer load.Observer) (*load.Run, error) {
	if l.server.During != nil {
		loading, stop := context.WithCancel(ctx)
		defer stop()
		var beside sync.WaitGroup
		observer.Started = then(observer.Started, func() { beside.Go(func() { l.server.During(loading, l.Session) }) })
		observer.Stopped = then(then(stop, beside.Wait), observer.Stopped)
	}
	return l.Session.Run(ctx, observer)
}

func (l local) Cleanup(ctx context.Context) (inTarget, inRunner error) {
	if l.server.Disposable {
		l.Abandon()
		return nil, nil
	}
	return l.Session.Cleanup(ctx), nil
}

type onWorkers struct{ *workers.Host }

func (w onWorkers) Run(ctx context.Context, observer load.Observer) (*load.Run, error) {
	if report := observer.Progress; report != nil {
		// The host sends no load, so past the seeding its figures would be zeros.
		observer.Progress = func(p load.Progress) {
			if p.Phase == load.SettingUp && !w.Seeded() {
				report(p)
			}
		}
	}
	return w.Host.Run(ctx, observer)
}
