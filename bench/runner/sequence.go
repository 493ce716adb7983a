package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
)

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
func (s *sequence) runOnce(ctx context.Context, p *Plan, keep func(result.Run) error) (err error) {
	if s.settle(ctx); ctx.Err() != nil {
		return ctx.Err()
	}
	unsettled := s.unsettled
	s.unsettled = nil
	server, checked := p.server, p.checked
	if server.inProcess() {
		if server, err = p.setup.Target.Start(ctx, p.setup.Profile, false); err != nil {
			return err
		}
		defer s.stop(server)
		if checked, err = p.prepare(ctx, server); err != nil {
			return err
		}
	}
	from, where, err := s.newSender(p, server, checked)
	if err != nil {
		return err
	}
	cleanTarget, cleanRunner := server.cleanupCommand(from.ID()), p.setup.Workers.cluster().cleanupCommand(from.ID())
	if p.setup.Load.Reuse != "" && p.fleet == nil { // what it leaves has the kept objects' ID, and the next run on them removes it
		cleanTarget = ""
	}
	var observer load.Observer
	if s.Begin != nil {
		observer = s.Begin(from.ID(), slices.DeleteFunc([]string{cleanRunner, cleanTarget}, func(command string) bool { return command == "" }))
	}
	if s.End != nil {
		defer s.End()
	}
	s.say("Run ID: %s", from.ID())
	observer.Started = then(func() { s.say("Load started, for %s%s.", checked.Profile.Duration(), where) }, observer.Started)

	run, err := from.Run(ctx, observer)
	if run != nil && unsettled != nil {
		run.Warn("teardown-overlap", "the teardown of the run before may have fallen in this one's measured time: %v", unsettled)
	}
	if !server.inProcess() {
		s.last = from
	}
	var keepErr error
	var keeping sync.WaitGroup
	if run != nil && (run.Status != result.Interrupted || len(run.Stages) > 0) {
		keeping.Go(func() { keepErr = keep(*run) })
	}
	inTarget, inRunner := from.Cleanup(context.WithoutCancel(ctx)) // it has time limits of its own
	keeping.Wait()
	err = errors.Join(err, s.warnOfLeftovers(inTarget, cleanTarget), s.warnOfLeftovers(inRunner, cleanRunner))
	if p.setup.Load.Keep && from.Kept() {
		s.say("The objects are kept. Run on them with --reuse %s. To remove them:\n  %s", from.ID(), cmp.Or(cleanTarget, "kubectl cpload cleanup --run-id "+from.ID()))
	}
	return errors.Join(err, keepErr)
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
