package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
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

FLAG is any flag of run, without its dashes, or params.NAME for a parameter of the profile.
Flags given directly hold for both sides.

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
	o.output.add(cmd, new(bench.Comparison))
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
	return carryOut(a, o.flags, &o.output, func(r *runner.Runner) (*bench.Comparison, error) { return r.AB(ctx, setups[0], setups[1], *o.rule) })
}
