package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Options adjust how a profile is run. The zero value makes one run from this process.
type Options struct {
	// Load has the options of each run, such as its namespace. The target sets those that describe it.
	Load load.Options
	// Repeat is how many runs are made. Zero means one or, for AB, as many as it takes to decide.
	Repeat int
	// Budget is how long AB may take in all, though it always makes its first five pairs. Zero means three times what those took.
	Budget time.Duration
	// Workers, if not nil, sends the load from the pods of a Job.
	Workers *Workers
	// Subject is the command of a program under test, which each run starts behind a recording proxy, with KUBECONFIG set.
	// It acts with the target's credentials. Its words may hold $(params.NAME) and $(KUBECONFIG).
	Subject []string
	// Labels and Overrides are only saved in the result.
	Labels, Overrides map[string]string
	// Quick marks the result as the answer to a quick question, whose summary is short.
	Quick bool
}

// Setup is a profile and where it runs.
type Setup struct {
	// Label tells it from the other set-ups of a comparison or a sweep.
	Label   string
	Target  Target
	Profile *profiles.Profile
	Options
}

// Runner carries out set-ups. Any of its functions may be nil, and the zero value works in silence.
type Runner struct {
	// Confirm is given the plans before any load is sent. An error stops there.
	Confirm func(context.Context, []*Plan) error
	// Say is given news and warnings, in whole sentences.
	Say func(string)
	// Begin is called before each run's set-up, and returns what observes it. cleanup holds the commands that
	// remove the run's objects, if the target knows any. End is called once the run has been cleaned up after.
	// When AB's sides take turns, two runs are open at once, and the second one's cleanup covers both.
	Begin func(runID string, cleanup []string) load.Observer
	End   func()
	// Save is given the document so far after each run. It runs beside that run's clean-up, so that neither
	// can hold up the other. final says that no more will be added. An error stops the work.
	Save func(doc bench.Document, final bool) error
}

// Run is [Runner.Run] in silence.
func Run(ctx context.Context, target Target, profile *profiles.Profile, options Options) (*bench.Result, error) {
	return new(Runner).Run(ctx, Setup{Target: target, Profile: profile, Options: options})
}

// Run makes a set-up's runs, and judges its thresholds: see [bench.Result.Outcome]. Like the other
// methods, it returns what it has measured even with an error, and nil only if that is nothing.
func (r *Runner) Run(ctx context.Context, setup Setup) (*bench.Result, error) {
	plans, err := r.plan(ctx, setup)
	if err != nil {
		return nil, err
	}
	p := plans[0]
	result := p.newResult()
	err = (&sequence{Runner: r}).repeat(ctx, p, result, func(last bool) error { return r.save(result, last) })
	if len(result.Runs) == 0 {
		return nil, err
	}
	return result, err
}

// plan checks every set-up, and has them confirmed together.
func (r *Runner) plan(ctx context.Context, setups ...Setup) ([]*Plan, error) {
	plans := make([]*Plan, len(setups))
	for i, setup := range setups {
		var err error
		if plans[i], err = r.newPlan(ctx, setup); err != nil {
			return nil, err
		}
	}
	return plans, r.confirm(ctx, plans)
}

func (r *Runner) confirm(ctx context.Context, plans []*Plan) error {
	if r.Confirm == nil {
		return nil
	}
	return r.Confirm(ctx, plans)
}

func (r *Runner) say(format string, args ...any) {
	if r.Say != nil {
		r.Say(fmt.Sprintf(format, args...))
	}
}

func (r *Runner) save(doc bench.Document, final bool) error {
	if r.Save == nil {
		return nil
	}
	return r.Save(doc, final)
}

// ErrOptions marks options that contradict each other, the profile or the target.
var ErrOptions = errors.New("the options do not fit")

type optionsError struct{ error }

func (e optionsError) Unwrap() []error { return []error{ErrOptions, e.error} }

func badOptions(format string, args ...any) error { return optionsError{fmt.Errorf(format, args...)} }
