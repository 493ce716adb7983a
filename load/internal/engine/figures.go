package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/internal/verify"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// stopError is why the engine itself had to stop the load, which makes the run invalid.
type stopError result.Warning

func (e stopError) Error() string { return credentials.Hide(e.Message) }

// Progress describes the load now, and the time since the Progress before. The load must have begun.
func (e *Engine) Progress(before result.Progress) (p result.Progress) {
	p.Elapsed, _ = e.Elapsed()
	stage, loading := e.stages.At(p.Elapsed)
	p.Phase, p.Duration, p.Stage, p.Measured = result.Loading, e.stages.Duration(), e.stages[stage].Name, e.stages[stage].Measure
	if !loading {
		p.Phase = result.Draining
	}
	for _, g := range e.groups {
		p.Outstanding += g.outstanding.Load()
		p.WatchEvents += g.watchStats.Counts().Events
	}
	e.recorder.Progress(&p, p.Elapsed-before.Elapsed)
	return p
}

// Fill puts what was measured in run. An error says that the engine had to stop the load.
func (e *Engine) Fill(run *result.Run) error {
	loaded := time.Duration(e.loaded.Load())
	run.StartedAt, run.Generator = cmp.Or(e.start, e.clock.Origin).UTC(), e.generator
	var measured time.Duration
	for _, stage := range e.stages {
		if spent := min(stage.End(), loaded) - stage.Start; spent > 0 {
			run.Stages = append(run.Stages, result.StageSpan{Name: stage.Name, Measured: stage.Measure, StartSeconds: stage.Start.Seconds(), Seconds: spent.Seconds()})
			if stage.Measure {
				measured += spent
			}
		}
	}
	run.MeasuredSeconds = measured.Seconds()
	e.recorder.Fill(run, loaded, e.plan.Endpoints)
	for i, s := range run.Series {
		if set := e.sets[s.Objects]; set != nil {
			run.Series[i].Resource, run.Series[i].BuiltIn = set.Type.String(), kube.BuiltInGroup(set.Type.Group)
		}
	}
	if sends := !e.part.Empty(); sends && e.paused > measured/100 { // a host times no request
		run.Warn(result.WarnFellBehind, "the generator fell behind: its process did not run for %s, which its requests would show as the server's time; "+
			"give it more CPU, and keep the machine awake", e.paused.Round(time.Millisecond))
	}
	for _, g := range e.groups {
		g.fill(run, loaded)
	}
	var checkers []*verify.Checker
	for _, of := range e.fixture.Sets {
		set := e.sets[of.Name]
		if set.Spares != nil && set.Whole == nil {
			run.Pools = append(run.Pools, set.Spares.Stats())
		}
		if set.tracker != nil {
			set.tracker.Fill(run)
		}
		if set.checker != nil {
			checkers = append(checkers, set.checker)
		}
		set.warnOfConflicts(run)
	}
	if e.plan.Verify {
		verify.Fill(run, e.start, checkers)
	}

	cause := context.Cause(e.interrupted)
	if abort, ok := errors.AsType[abortError](cause); ok {
		run.Aborted = new(result.Abort(abort))
	} else if stop, ok := errors.AsType[stopError](cause); ok {
		run.Warn(stop.Code, "%s", stop)
		return stop
	} else if !errors.Is(cause, errFinished) {
		run.Status = result.Interrupted
	}
	return nil
}

// warnOfConflicts explains the conflicts of updates that never overlap each other.
func (s *set) warnOfConflicts(run *result.Run) {
	var conflicts int64
	for _, series := range run.Series {
		if i := slices.IndexFunc(s.engine.groups, func(g *group) bool { return g.Name == series.Clients }); series.Objects == s.Name &&
			series.Verb == profiles.Update && s.Exclusive() && len(s.engine.groups[i].behaviours) == 0 {
			conflicts += series.Rejections[result.CauseConflict]
		}
	}
	if conflicts > 0 {
		run.Warn("controller-conflicts", "objects %q: %s met a conflict, because something else, such as their controller, writes to them too; a patch carries no version, and would not",
			s.Name, figure.Counted(conflicts, "update"))
	}
}

func (g *group) fill(run *result.Run, loaded time.Duration) {
	if g.watches() {
		run.Watches = append(run.Watches, g.watchStats.Stats())
	}
	for _, b := range g.behaviours {
		b.fill(run)
	}
	for _, c := range g.own {
		if transport := c.conn.Transport(); run.Transport == "" {
			run.Transport = transport
		} else if run.Transport != transport {
			run.Transport = result.MixedTransports
		}
	}
	if g.HTTP2 && len(g.own) > 0 && g.downgraded.Load() {
		run.Warn("http1", "the server, or a proxy on the way, does not speak HTTP/2, so every request in flight had a connection of its own")
	}
	end := g.endedAt()
	for i, s := range run.Series {
		if s.Clients != g.Name || end >= loaded || len(g.behaviours) > 0 {
			continue
		}
		stage := g.stages[slices.IndexFunc(g.stages, func(stage schedule.Stage) bool { return stage.Name == s.Stage })]
		if end > stage.Start && end < stage.End() {
			run.Series[i].Seconds = (end - stage.Start).Seconds()
		}
	}
}
