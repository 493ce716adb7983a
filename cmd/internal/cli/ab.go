package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
)

var sideNames = [2]string{"base", "candidate"}

type abOptions struct {
	flags    *runFlags
	rule     *bench.Rule
	output   outputFlags
	settings [2][]string
	budget   time.Duration
}

func (a *app) abCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ab PROFILE --base FLAG=VALUE --candidate FLAG=VALUE",
		Short: "Run two set-ups in pairs until it can judge them",
		Long: `Run a profile on two set-ups in pairs, and judge the candidate against the base. It makes
five pairs, and then goes on until it decides or --budget is spent.

FLAG is any flag of run, without its dashes, or params.NAME for a parameter of the profile.
Flags given directly hold for both sides.

Exit codes: 0 no regression shown, 3 regressed or leaning to a large regression (with
--strict, anything but within tolerance), 4 a run was invalid; otherwise as for run.`,
		Example: `  kubectl cpload ab mixed --base context=old --candidate context=new
  kubectl cpload ab client-throttling --target core --base qps=20 --candidate qps=5`,
		Args:              takes(1, 1),
		ValidArgsFunction: completeProfiles(cobra.ShellCompDirectiveDefault),
	}
	o := &abOptions{flags: newRunFlags(cmd.Flags()), rule: addRuleFlags(cmd.Flags())}
	repeat := cmd.Flags().Lookup("repeat")
	repeat.DefValue, repeat.Usage = "0", "make exactly this many runs a side, and no more to reach a decision"
	cmd.Flags().DurationVar(&o.budget, "budget", 0, "how long it may take in all to decide (default three times what the first five pairs took)")
	o.output.add(cmd, new(bench.Comparison))
	for i, name := range sideNames {
		cmd.Flags().StringArrayVar(&o.settings[i], name, nil, "a `FLAG=VALUE` for the "+name+"; repeatable")
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error { return a.ab(ctx, args[0], o) })
	o.flags.takeSubject(cmd)
	return cmd
}

func (a *app) ab(ctx context.Context, name string, o *abOptions) error {
	if len(o.settings[0])+len(o.settings[1]) == 0 {
		return usagef("say how the sides differ, such as --base context=old --candidate context=new")
	}
	if o.flags.set.Changed("budget") && o.budget <= 0 {
		return usagef("--budget must be more than zero, such as 10m; for a fixed number of runs, pass --repeat")
	}
	source, err := a.openProfile(name)
	if err != nil {
		return err
	}
	if err := o.output.check(); err != nil {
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
	setups, err := a.newVariants(o.flags, source, variants)
	if err != nil {
		return err
	}
	setups[0].Budget = o.budget
	if !o.flags.set.Changed("repeat") {
		setups[0].Repeat = 0
	}
	return carryOut(a, o.flags, &o.output, func(r *runner.Runner) (*bench.Comparison, error) { return r.AB(ctx, setups[0], setups[1], *o.rule) })
}
