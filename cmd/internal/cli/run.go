package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
)

const defaultProfile = "mixed"

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [PROFILE]",
		Short: "Run a profile against a cluster or the bundled core",
		Long: `Run a profile: a built-in's name, a file, or - for stdin. The default is mixed.

With a kubeconfig, the target is that cluster: the plan is shown and you are asked
first. With none, or with --target core, it is the core inside this binary.

Exit codes: 0 every threshold held, 1 could not run, 2 bad usage or input,
3 a threshold failed, 4 invalid run, 130 interrupted.`,
		Example: `  # Ten seconds of mixed traffic, with no cluster
  kubectl cpload run --target core

  # Twice the built-in read load for a minute, in one namespace
  kubectl cpload run read-heavy --context staging -n perf --scale 2 --duration 1m

  # In CI
  kubectl cpload run mine.yaml --yes --threshold upstream-slo --out result.json`,
		Args:              takes(0, 1),
		ValidArgsFunction: completeProfiles(cobra.ShellCompDirectiveDefault),
	}
	flags := newRunFlags(cmd.Flags())
	var output outputFlags
	output.add(cmd, new(bench.Result))
	var shard shardFlags
	addSection(cmd.Flags(), sectionWorkers, shard.add)
	cmd.RunE = action(func(ctx context.Context, args []string) (err error) {
		if flags.load.Shard, err = shard.parse(flags); err != nil {
			return err
		}
		name := defaultProfile
		if len(args) > 0 {
			name = args[0]
		}
		return a.run(ctx, name, flags, &output)
	})
	flags.takeSubject(cmd)
	return cmd
}

func (a *app) run(ctx context.Context, name string, flags *runFlags, output *outputFlags) error {
	source, err := a.openProfile(name)
	if err != nil {
		return err
	}
	if err := output.check(); err != nil {
		return err
	}
	setup, err := a.newSetup(flags, source)
	if err != nil {
		return err
	}
	return carryOut(a, flags, output, func(r *runner.Runner) (*bench.Result, error) { return r.Run(ctx, setup) })
}
