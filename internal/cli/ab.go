package cli

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
)

const abRuns = 5

var sideNames = [2]string{"base", "candidate"}

type abOptions struct {
	flags    *runFlags
	rule     *bench.Rule
	output   outputFlags
	settings [2][]string
}

func (a *app) abCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ab PROFILE --base FLAG=VALUE --candidate FLAG=VALUE",
		Short: "Run two set-ups interleaved, then judge them",
		Long: `Run a profile on two set-ups, in a random order that the profile's seed fixes, and
judge the candidate against the base as compare does.

FLAG is any flag of run, without its dashes. Flags given directly hold for both sides.

Exit codes: 0 no regression shown, 3 regressed (with --strict, anything but within
tolerance), 4 a run was invalid; otherwise as for run.`,
		Example: `  kubectl cpload ab mixed --base context=old --candidate context=new
  kubectl cpload ab client-throttling --target core --base qps=20 --candidate qps=5`,
		Args:              takes(1, 1),
		ValidArgsFunction: completeProfiles(cobra.ShellCompDirectiveDefault),
	}
	o := &abOptions{flags: newRunFlags(cmd.Flags()), rule: addRuleFlags(cmd.Flags())}
	o.flags.repeat = abRuns
	repeat := cmd.Flags().Lookup("repeat")
	repeat.DefValue, repeat.Usage = repeat.Value.String(), "runs for each side"
	o.output.add(cmd.Flags())
	for i, name := range sideNames {
		cmd.Flags().StringArrayVar(&o.settings[i], name, nil, "a `FLAG=VALUE` for the "+name+"; repeatable")
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error { return a.ab(ctx, args[0], o) })
	return cmd
}

func (a *app) ab(ctx context.Context, name string, o *abOptions) error {
	if len(o.settings[0])+len(o.settings[1]) == 0 {
		return usagef("say how the sides differ, such as --base context=old --candidate context=new")
	}
	profile, err := a.loadProfile(name)
	if err != nil {
		return err
	}
	runs := o.flags.repeat
	if err := cmp.Or(badInput(o.rule.Check(runs, runs)), o.output.check(new(bench.Comparison))); err != nil {
		return err
	}
	variants := make([][]setting, len(o.settings))
	for i, texts := range o.settings {
		variants[i] = make([]setting, len(texts))
		for j, text := range texts {
			if variants[i][j], err = parseSetting(sideNames[i], text); err != nil {
				return err
			}
		}
	}
	setups, err := a.newVariants(ctx, o.flags, profile, variants)
	if err != nil {
		return err
	}
	var sides [2]bench.Side
	for i, s := range setups {
		sides[i] = bench.Side{Label: s.label, Result: s.newResult()}
	}
	stop, err := a.begin(ctx, o.flags, setups...)
	if stop == nil {
		return err
	}
	defer stop()

	unfinished := errors.New("the comparison was stopped before all its runs were made")
	for n, i := range interleave(runs, profile.Spec.Seed) {
		a.say("Run %d of %d: the %s, %s.", n+1, 2*runs, sideNames[i], sides[i].Label)
		err = setups[i].addRun(ctx, sides[i].Result, func() error {
			return o.output.save(bench.Unjudged(sides[0], sides[1], *o.rule, unfinished))
		})
		// A side's thresholds are not what is judged here, but its validity is.
		if err == nil && !sides[i].Result.Valid() {
			err = outcomeError(bench.Unjudged(sides[0], sides[1], *o.rule, unfinished))
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			if len(sides[0].Result.Runs)+len(sides[1].Result.Runs) == 0 {
				return err
			}
			return cmp.Or(a.deliver(&o.output, bench.Unjudged(sides[0], sides[1], *o.rule, unfinished)), err)
		}
	}
	comparison, err := bench.CompareSetups(sides[0], sides[1], *o.rule)
	if err != nil {
		return cmp.Or(a.deliver(&o.output, bench.Unjudged(sides[0], sides[1], *o.rule, err)), badInput(err))
	}
	return cmp.Or(a.deliver(&o.output, comparison), outcomeError(comparison))
}

// interleave returns the side of each run. The runs come in pairs, each in random
// order, so that drift falls on both sides alike.
func interleave(runs int, seed int64) []int {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	var order []int
	for range runs {
		first := random.IntN(2)
		order = append(order, first, 1-first)
	}
	return order
}
