package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
)

// sequence makes runs one after another, and keeps the teardown of each out of the next.
type sequence struct {
	*Runner
	// last made the latest runs on a cluster, until they have settled.
	last []sender
	// unsettled says what of them may still be going on.
	unsettled error
}

func (s *sequence) settle(ctx context.Context) {
	for _, from := range s.last {
		waiting := func() { s.say("Waiting for the cluster to finish removing what run %s made.", from.ID()) }
		s.unsettled = cmp.Or(s.unsettled, from.Settle(ctx, waiting))
	}
	s.last = nil
}

// openRun is a run between its begin and its end.
type openRun struct {
	plan     *Plan
	server   *Server
	from     sender
	observer load.Observer
	// cleanTarget and cleanRunner are the commands that remove what it leaves, if there are any.
	cleanTarget, cleanRunner string

	// measured is nil if set-up failed or was interrupted.
	measured *result.Run
	err      error
	// inTarget and inRunner name what its clean-up left.
	inTarget, inRunner error
}

// runOnce makes one run, and hands it to keep unless set-up failed or was interrupted.
func (s *sequence) runOnce(ctx context.Context, p *Plan, keep func(result.Run) error) error {
	return s.runTogether(ctx, []*Plan{p}, func(runs []*result.Run) error { return keep(*runs[0]) })
}

// runTogether makes one run, or two that send in turns. If any measured something, keep gets them, with nil for one that did not.
func (s *sequence) runTogether(ctx context.Context, plans []*Plan, keep func([]*result.Run) error) (err error) {
	s.settle(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	unsettled := s.unsettled
	s.unsettled = nil
	var runs []*openRun
	defer func() {
		for _, r := range runs {
			err = errors.Join(err, s.end(r))
		}
	}()
	for _, p := range plans {
		r, err := s.begin(ctx, p, runs)
		if err != nil {
			return err
		}
		runs = append(runs, r)
	}
	if len(runs) == 1 {
		runs[0].send(ctx)
	} else {
		sendInTurns(ctx, runs)
	}

	var finishing sync.WaitGroup
	for _, r := range runs {
		if r.measured != nil && unsettled != nil {
			r.measured.Warn("teardown-overlap", "the teardown of the run before may have fallen in this one's measured time: %v", unsettled)
		}
		finishing.Go(func() { r.inTarget, r.inRunner = r.from.Cleanup(context.WithoutCancel(ctx)) }) // it has time limits of its own
	}
	defer finishing.Wait()
	if !slices.ContainsFunc(runs, func(r *openRun) bool { return r.measured != nil }) {
		return nil
	}
	return keep(fold.Map(runs, func(r *openRun) *result.Run { return r.measured }))
}

// begin starts all that a run needs but its objects, and end stops it. beside holds the runs that are open already.
func (s *sequence) begin(ctx context.Context, p *Plan, beside []*openRun) (_ *openRun, err error) {
	r, checked := &openRun{plan: p, server: p.server}, p.checked
	if r.server.inProcess() {
		if r.server, err = p.setup.Target.Start(ctx, p.setup.Profile, false); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				s.stop(r.server)
			}
		}()
		if checked, err = p.prepare(ctx, r.server); err != nil {
			return nil, err
		}
	}
	var where string
	if r.from, where, err = s.newSender(p, r.server, checked); err != nil {
		return nil, err
	}
	r.cleanTarget, r.cleanRunner = r.server.cleanupCommand(r.from.ID()), p.setup.Workers.cluster().cleanupCommand(r.from.ID())
	if p.setup.Load.Reuse != "" && p.fleet == nil { // what it leaves has the kept objects' ID, and the next run on them removes it
		r.cleanTarget = ""
	}
	if s.Begin != nil {
		var commands []string
		for _, open := range append(slices.Clip(beside), r) {
			commands = append(commands, open.cleanRunner, open.cleanTarget)
		}
		r.observer = s.Begin(r.from.ID(), slices.DeleteFunc(commands, func(command string) bool { return command == "" }))
	}
	s.say("Run ID: %s", r.from.ID())
	if len(beside) == 0 {
		r.observer.Started = then(func() { s.say("Load started, for %s%s.", checked.Profile.Duration(), where) }, r.observer.Started)
	}
	return r, nil
}

func (r *openRun) send(ctx context.Context) {
	r.measured, r.err = r.from.Run(ctx, r.observer)
	if r.measured != nil && r.measured.Status == result.Interrupted && len(r.measured.Stages) == 0 {
		r.measured = nil
	}
}

// end comes after the run's clean-up, and returns what went wrong in it.
func (s *sequence) end(r *openRun) error {
	defer s.stop(r.server)
	if s.End != nil {
		defer s.End()
	}
	if !r.server.inProcess() {
		s.last = append(s.last, r.from)
	}
	err := errors.Join(r.err, s.warnOfLeftovers(r.inTarget, r.cleanTarget), s.warnOfLeftovers(r.inRunner, r.cleanRunner))
	if id := r.from.ID(); r.plan.setup.Load.Keep && r.from.Kept() {
		s.say("The objects are kept. Run on them with --reuse %s. To remove them:\n  %s", id, cmp.Or(r.cleanTarget, "kubectl cpload cleanup --run-id "+id))
	}
	return err
}

// warnOfLeftovers says what a clean-up left, and any command that would remove it. If there is nobody to warn, it returns left.
func (r *Runner) warnOfLeftovers(left error, command string) error {
	switch {
	case left == nil || r.Say == nil:
		return left
	case command == "" || kube.OnlyHeld(left):
		r.say("warning: %v", left)
	default:
		r.say("warning: %v\nTo remove them:\n  %s", left, command)
	}
	return nil
}

// repeat adds a plan's runs to a result, and calls save after each.
func (s *sequence) repeat(ctx context.Context, p *Plan, into *bench.Result, save func(last bool) error) (err error) {
	// The runs that were made may all be complete, so nothing else would show that the result is not whole.
	warnIfShort := func() {
		if made := len(into.Runs); made > 0 && made < p.runs {
			into.Runs[made-1].Warn(result.WarnRunsMissing, "it stopped after only %d of the %d runs", made, p.runs)
		}
	}
	defer warnIfShort()
	for last := false; !last && err == nil; err = cmp.Or(err, ctx.Err()) {
		err = s.runOnce(ctx, p, func(run result.Run) error {
			into.Add(run)
			if last = len(into.Runs) == p.runs || run.Aborted != nil || ctx.Err() != nil; last {
				warnIfShort()
			}
			return save(last)
		})
	}
	return err
}
