package cli

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/profiles"
)

type searchOptions struct {
	flags             *runFlags
	output            outputFlags
	maxScale, maxRate float64
	precision         percentFlag
	param             string
}

func (a *app) searchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search PROFILE",
		Short: "Find the highest load that still meets the thresholds",
		Long: `Find the highest load at which the thresholds hold and the offered rate is achieved.

It runs the profile at one scale after another, starting from --scale. It doubles or
halves the scale until it has passed the limit, narrows the gap, and runs the answer
again. It overloads the target on purpose, but never goes past the ceiling that
--max-scale or --max-rate sets, which the plan shows.

Exit codes: 0 a load held, 3 none did; otherwise as for run.`,
		Example: `  kubectl cpload search read-heavy --qps -1 --threshold p99=100ms --max-rate 5000 --duration 20s

  # How many objects can a list hold, and still take under 200 ms?
  kubectl cpload search list-storm --param objects --threshold p99=200ms --max-scale 20000`,
		Args:              takes(1, 1),
		ValidArgsFunction: completeProfiles(cobra.ShellCompDirectiveDefault),
	}
	o := &searchOptions{flags: newRunFlags(cmd.Flags()), precision: 5}
	o.output.add(cmd, new(bench.Search))
	cmd.Flags().Lookup("repeat").Hidden = true
	cmd.Flags().Lookup("scale").Usage = "the first scale to try"
	cmd.Flags().Float64Var(&o.maxScale, "max-scale", 0, "the highest scale to try (default: 64 times the first, without --max-rate)")
	cmd.Flags().Float64Var(&o.maxRate, "max-rate", 0, "the highest peak to offer, in requests a second")
	cmd.Flags().StringVar(&o.param, "param", "", "search the parameter of this `name` in place of the scale, from its own value up to --max-scale")
	cmd.Flags().Var(&o.precision, "precision", "stop when a load that held and one that did not are this close")
	cmd.RunE = action(func(ctx context.Context, args []string) error { return a.search(ctx, args[0], o) })
	o.flags.takeSubject(cmd)
	return cmd
}

func (a *app) search(ctx context.Context, name string, o *searchOptions) error {
	source, err := a.openProfile(name)
	if err != nil {
		return err
	}
	if err := cmp.Or(o.check(), o.output.check()); err != nil {
		return err
	}
	bounds, err := o.bounds(source)
	if err != nil {
		return err
	}
	setup, err := a.newSetup(o.flags, source)
	if err != nil {
		return err
	}
	return carryOut(a, o.flags, &o.output, func(r *runner.Runner) (*bench.Search, error) { return r.Search(ctx, setup, bounds) })
}

func (o *searchOptions) bounds(source *profiles.Source) (runner.Bounds, error) {
	bounds := runner.Bounds{Start: o.flags.scale, Max: o.maxScale, MaxRate: o.maxRate, Precision: float64(o.precision)}
	profile, err := o.flags.apply(source)
	if err != nil {
		return bounds, err
	}
	if !o.flags.set.Changed("param") {
		o.flags.scale = 1 // it is where the search starts, and each step applies its own
		return bounds, nil
	}
	name := strings.TrimPrefix(o.param, paramPrefix)
	value, declared := profile.Spec.Params[name]
	if !declared {
		return bounds, usagef("--param: the profile has no parameter %s; %s", strictyaml.Quote(name),
			strictyaml.Suggest(name, slices.Sorted(maps.Keys(profile.Spec.Params))))
	}
	start, err := resource.ParseQuantity(value.Text())
	if err != nil || start.Sign() <= 0 || strings.HasSuffix(value.Text(), "m") { // which would be minutes
		return bounds, usagef("--param %s must start at a number or a size above zero; give it one with --set", name)
	}
	bounds.Start = start.AsApproximateFloat64()
	bounds.Param = &runner.Param{Name: name, Whole: bounds.Start == math.Floor(bounds.Start), Profile: func(value string) (*profiles.Profile, error) {
		step := *o.flags
		step.params = append(slices.Clone(step.params), name+"="+value)
		return step.apply(source)
	}}
	if doubled, err := bounds.Param.Profile(strconv.FormatFloat(2*bounds.Start, 'f', -1, 64)); err == nil && !changedBy(name, *profile, *doubled) {
		return bounds, usagef("--param %s changes nothing, so every step would send the same load; use $(params.%[1]s) in the profile, and pass no flag that overrides it there", name)
	}
	return bounds, nil
}

// changedBy takes the profiles that two values of a parameter give. Templates and bodies still hold its name.
func changedBy(param string, a, b profiles.Profile) bool {
	a.Spec.Params, b.Spec.Params = nil, nil
	text, err := a.YAML()
	return err != nil || !reflect.DeepEqual(a, b) || bytes.Contains(text, []byte("$(params."+param+")"))
}

func (o *searchOptions) check() error {
	set := o.flags.set
	positive := func(v float64) bool { return v > 0 && !math.IsInf(v, 1) }
	switch {
	case set.Changed("repeat"):
		return usagef("search chooses its own runs; make each steadier with --duration instead of --repeat")
	case set.Changed("max-scale") && !positive(o.maxScale), set.Changed("max-rate") && !positive(o.maxRate):
		return usagef("--max-scale and --max-rate must be above zero")
	case !(o.precision >= 0.1):
		return usagef("--precision must be at least 0.1%%")
	}
	return nil
}
