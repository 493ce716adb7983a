package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

const maxPoints = 200

type sweepOptions struct {
	flags  *runFlags
	output outputFlags
	vary   []string
}

func (a *app) sweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep PROFILE --vary FLAG=A,B,C",
		Short: "Run a profile for each combination of some flags' values",
		Long: `Run a profile once for each combination of values, and show them in one table.

FLAG is any flag of run, without its dashes, or params.NAME for a parameter of the profile.

The exit code is that of the combination that fared worst: 3 if a threshold failed at any.`,
		Example: `  # What QPS and burst does my controller need?
  kubectl cpload sweep client-throttling --target core --vary qps=5,10,20 --vary burst=10,30`,
		Args:              takes(1, 1),
		ValidArgsFunction: completeProfiles(cobra.ShellCompDirectiveDefault),
	}
	o := &sweepOptions{flags: newRunFlags(cmd.Flags())}
	o.output.add(cmd, new(bench.Sweep))
	cmd.Flags().StringArrayVar(&o.vary, "vary", nil, "a flag and its values, as `FLAG=A,B,C`; repeatable")
	cmd.RunE = action(func(ctx context.Context, args []string) error { return a.sweep(ctx, args[0], o) })
	o.flags.takeSubject(cmd)
	return cmd
}

func (a *app) sweep(ctx context.Context, name string, o *sweepOptions) error {
	source, err := a.openProfile(name)
	if err != nil {
		return err
	}
	names, points, err := o.combinations()
	if err = cmp.Or(err, o.output.check()); err != nil {
		return err
	}
	setups, err := a.newVariants(o.flags, source, points)
	if err != nil {
		return err
	}
	all := make([]runner.Point, len(points))
	for i, settings := range points {
		all[i] = runner.Point{Values: fold.Map(settings, setting.shown), Setup: setups[i]}
	}
	return carryOut(a, o.flags, &o.output, func(r *runner.Runner) (*bench.Sweep, error) { return r.Sweep(ctx, names, all) })
}

// combinations varies the last flag fastest.
func (o *sweepOptions) combinations() (names []string, points [][]setting, err error) {
	if len(o.vary) == 0 {
		return nil, nil, usagef("say what to vary, such as --vary qps=5,20,50")
	}
	points = [][]setting{nil}
	for _, text := range o.vary {
		varied, err := parseSetting("vary", text)
		if err != nil {
			return nil, nil, err
		}
		values := strings.Split(varied.value, ",")
		if slices.Contains(addressFlags, varied.name) && strings.Contains(varied.value, "@") {
			return nil, nil, usagef("--vary %s cannot take an address with a user or password; put them in contexts, and vary those", varied.name)
		}
		if slices.Contains(names, varied.name) {
			return nil, nil, usagef("--vary names %s twice; give all its values at once", varied.name)
		}
		if len(points)*len(values) > maxPoints {
			return nil, nil, usagef("--vary makes more than %d combinations; give fewer values", maxPoints)
		}
		names = append(names, varied.name)
		var longer [][]setting
		for _, point := range points {
			for _, value := range values {
				longer = append(longer, append(slices.Clone(point), setting{varied.name, strings.TrimSpace(value)}))
			}
		}
		points = longer
	}
	return names, points, nil
}
