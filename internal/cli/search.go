package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/profiles"
)

// defaultHeadroom is the ceiling, as a factor on the start, when none is stated.
const defaultHeadroom = 64

const searchSteps = 40

type searchOptions struct {
	flags             *runFlags
	output            outputFlags
	maxScale, maxRate float64
	precision         percentFlag
}

func (a *app) searchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search PROFILE",
		Short: "Find the highest load that still meets the thresholds",
		Long: `Find the highest load at which the thresholds hold and the offered rate is achieved.

It runs the profile at one scale after another, starting from --scale: it brackets
the limit, bisects, and runs the answer again. It overloads the target on purpose,
and never goes past the ceiling, which the plan shows.

Exit codes: 0 a load held, 3 none did; otherwise as for run.`,
		Example:           `  kubectl cpload search read-heavy --qps -1 --threshold p99=100ms --max-rate 5000 --duration 20s`,
		Args:              takes(1, 1),
		ValidArgsFunction: completeProfiles(cobra.ShellCompDirectiveDefault),
	}
	o := &searchOptions{flags: newRunFlags(cmd.Flags()), precision: 5}
	o.output.add(cmd.Flags())
	cmd.Flags().Lookup("repeat").Hidden = true
	cmd.Flags().Lookup("scale").Usage = "the first scale to try"
	cmd.Flags().Float64Var(&o.maxScale, "max-scale", 0, "the highest scale to try (default: 64 times the first, without --max-rate)")
	cmd.Flags().Float64Var(&o.maxRate, "max-rate", 0, "the highest peak to offer, in requests a second")
	cmd.Flags().Var(&o.precision, "precision", "stop when a load that held and one that did not are this close")
	cmd.RunE = action(func(ctx context.Context, args []string) error { return a.search(ctx, args[0], o) })
	return cmd
}

func (a *app) search(ctx context.Context, name string, o *searchOptions) error {
	profile, err := a.loadProfile(name)
	if err != nil {
		return err
	}
	ceiling, err := o.ceiling(profile)
	if err = cmp.Or(err, o.output.check(new(bench.Search))); err != nil {
		return err
	}
	at := func(scale float64) (*setup, error) {
		return a.newVariant(ctx, o.flags, profile, setting{"scale", strconv.FormatFloat(scale, 'g', -1, 64)})
	}
	highest, err := at(ceiling)
	if err != nil {
		return err
	}
	highest.label = "each step of the search, at its ceiling of " + highest.label
	highest.mostRuns = searchSteps
	stop, err := a.begin(ctx, o.flags, highest)
	if stop == nil {
		return err
	}
	defer stop()

	search, err := bench.FindLimit(ctx, bench.SearchOptions{
		Start: o.flags.scale, Max: ceiling, Precision: float64(o.precision), MaxSteps: searchSteps,
		Run: func(ctx context.Context, scale float64) (*bench.Result, error) {
			s, err := at(scale)
			if err != nil {
				return nil, err
			}
			if s.target.Server != highest.target.Server || s.fleet != nil && s.fleet.RunnerServer != highest.fleet.RunnerServer {
				return nil, errors.New("the kubeconfig now leads to another server than the one that was confirmed")
			}
			result := s.newResult()
			return result, s.addRun(ctx, result, func() error { return nil })
		},
		Stepped: func(search *bench.Search) error {
			step := search.Steps[len(search.Steps)-1]
			a.say("Step %d: %.4g times the profile, %.0f/s offered: %s.", len(search.Steps), step.Scale, step.Offered, cmp.Or(step.Reason, "held"))
			return o.output.save(search)
		},
	})
	if search == nil || len(search.Steps) == 0 {
		return err
	}
	return cmp.Or(errors.Join(err, a.deliver(&o.output, search)), outcomeError(search))
}

// ceiling checks the search's own flags, and returns the highest scale that they allow.
func (o *searchOptions) ceiling(profile *profiles.Profile) (float64, error) {
	set := o.flags.set
	start, err := o.flags.apply(profile)
	if err != nil {
		return 0, err
	}
	var rate float64
	for _, group := range profile.Spec.Clients {
		rate += float64(group.Rate) * profile.PeakScale()
	}
	closed := slices.ContainsFunc(profile.Spec.Clients, func(g profiles.Group) bool { return g.Concurrency > 0 })
	positive := func(v float64) bool { return v > 0 && !math.IsInf(v, 1) }
	switch {
	case set.Changed("repeat"):
		return 0, usagef("search chooses its own runs; make each steadier with --duration instead of --repeat")
	case set.Changed("max-scale") && !positive(o.maxScale), set.Changed("max-rate") && !positive(o.maxRate):
		return 0, usagef("--max-scale and --max-rate must be above zero")
	case !(o.precision >= 0.1):
		return 0, usagef("--precision must be at least 0.1%%")
	case rate == 0 && !closed:
		return 0, usagef("the profile sends no requests, so there is no load to scale")
	case closed && set.Changed("max-rate"):
		return 0, usagef("--max-rate cannot bound a closed loop, whose rate the server sets; use --max-scale")
	case rate == 0 && len(start.Spec.Thresholds) == 0:
		return 0, usagef("a closed loop always achieves what it offers, so the search needs a threshold, such as --threshold p99=100ms")
	}
	ceiling := math.Inf(1)
	if set.Changed("max-scale") {
		ceiling = o.maxScale
	}
	if set.Changed("max-rate") {
		ceiling = min(ceiling, o.maxRate/rate)
	}
	if math.IsInf(ceiling, 1) {
		ceiling = defaultHeadroom * o.flags.scale
	}
	if _, err := profile.With(profiles.Overrides{Scale: &ceiling}); err != nil {
		return 0, usagef("the ceiling is too high; lower it with --max-scale: %w", err)
	}
	return ceiling, nil
}
