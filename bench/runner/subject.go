package runner

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/runner/internal/subject"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/variables"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// subjectCommand returns the set-up's Subject with its parameters filled in, or nil if it has none.
func subjectCommand(setup Setup) (command []string, err error) {
	limited := slices.ContainsFunc(setup.Profile.Spec.Thresholds, func(t profiles.Threshold) bool { return t.Sets(profiles.OfSubject) })
	switch {
	case len(setup.Subject) == 0 && limited:
		return nil, badOptions("a threshold limits a subject, but the run has none; end the command with -- and the program to test")
	case len(setup.Subject) == 0:
		return nil, nil
	case setup.Workers != nil || setup.Load.Shard != nil:
		return nil, badOptions("a subject runs beside this one process, so it excludes --workers and --shard")
	}
	for _, arg := range setup.Subject {
		command = append(command, variables.Replace(arg, func(variable string) (string, bool) {
			name, isParam := variables.ParamOf(variable)
			value, declared := setup.Profile.Spec.Params[name]
			if isParam && !declared {
				err = badOptions("the subject's command has $(%s), but the profile has no such parameter; declare it under spec.params", variable)
			}
			return value.Text(), isParam
		}))
	}
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, badOptions("the subject cannot be started: %w", err)
	}
	return command, nil
}

// describeSubject leaves out the arguments, which may be secret.
func (p *Plan) describeSubject() []string {
	if p.subject == nil {
		return nil
	}
	return []string{
		p.subject[0] + ", started for each run",
		"it acts with your rights, on whatever it manages and not only this run's objects; what it makes is neither counted below nor deleted",
	}
}

// withSubject sends the load from this process, while a program under test runs.
type withSubject struct {
	local
	runner  *Runner
	plan    *Plan
	checked *load.Plan
	// subject is nil unless it runs. left is what the clean-up left, once cleaned is set.
	subject *subject.Subject
	cleaned bool
	left    error
}

// Run also cleans up, since what the subject does then is part of its footprint. After an interruption the result comes first.
func (w *withSubject) Run(ctx context.Context, observer load.Observer) (*result.Run, error) {
	s, err := subject.Start(w.plan.subject, w.server.Config, w.plan.setup.Load.Namespace)
	if err != nil {
		return nil, fmt.Errorf("starting the subject: %w", err)
	}
	w.subject = s
	w.runner.say("Waiting for the subject to start.")
	if err := s.AwaitStart(ctx); err != nil {
		return nil, err
	}
	alive, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-s.Exited():
			cancel()
		case <-alive.Done():
		}
	}()
	ready := true
	observer.SetUp = func(ctx context.Context) { ready = s.Settle(ctx) }
	observer.Started = then(func() { s.LoadStarted(w.checked.Profile.Spec.Stages) }, observer.Started)
	run, err := w.local.Run(alive, observer)
	if run == nil || len(run.Stages) == 0 {
		return nil, errors.Join(err, s.Failure(), ctx.Err())
	}
	if err == nil && run.Aborted == nil && alive.Err() == nil {
		w.runner.say("Watching the subject come to rest.")
		if !s.WatchAtRest(alive, w.checked.Profile.Duration()) && alive.Err() == nil {
			run.Warn("subject-busy", "the subject still had new work %s after the load, so its calls are not all counted", subject.Patience)
		}
	}
	if !ready {
		run.Warn("subject-busy", "the subject was still at work %s after set-up, and the rest of that counts as the load's", subject.Patience)
	}
	failure := s.Failure()
	if ctx.Err() == nil {
		w.cleanUp(context.WithoutCancel(ctx))
		failure = s.Failure()
		w.stop()
	}
	switch {
	case ctx.Err() != nil && !w.cleaned:
		run.Status = result.Interrupted
	case failure != nil:
		run.Status = result.Invalid
		run.Warn(result.WarnStopped, "the subject ended before the run did")
	}
	resources := map[string]string{}
	for _, set := range w.checked.Sets {
		resources[set.Name] = set.Resource
	}
	run.Subject = s.Footprint(resources, run)
	run.Finish(w.checked.Profile)
	return run, errors.Join(err, failure)
}

func (w *withSubject) Cleanup(ctx context.Context) (inTarget, inRunner error) {
	w.cleanUp(ctx)
	w.stop()
	return w.left, nil
}

// cleanUp deletes the objects even on a server that is thrown away, since the subject's finalizers may undo work elsewhere.
func (w *withSubject) cleanUp(ctx context.Context) {
	if w.cleaned {
		return
	}
	w.cleaned = true
	if w.subject != nil {
		w.subject.CleanUpStarted()
	}
	w.left = w.Session.Cleanup(ctx)
	if w.subject != nil {
		w.left = w.awaitFinalizers(ctx, w.left)
	}
	if w.server.Disposable && kube.OnlyHeld(w.left) {
		w.left = errors.New("the core was stopped with objects whose finalizers had not run, so the subject may have left things elsewhere")
	}
}

// finalizerRounds is how often a subject may come to rest while finalizers still hold the run's objects.
const finalizerRounds = 5

func (w *withSubject) awaitFinalizers(ctx context.Context, left error) error {
	for range finalizerRounds {
		settled := w.subject.Settle(ctx)
		if kube.OnlyHeld(left) {
			left = w.Session.Cleanup(ctx)
		}
		if !settled || !kube.OnlyHeld(left) {
			break
		}
	}
	return left
}

func (w *withSubject) stop() {
	if w.subject == nil {
		return
	}
	for _, warning := range w.subject.Stop() {
		w.runner.say("warning: %s", warning)
	}
	w.subject = nil
}
