package cli

import (
	"cmp"
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
)

func (a *app) mergeCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "merge SHARD...",
		Short: "Make one result of the shards of a run, and judge its thresholds",
		Long: `Make one ordinary result of the files that run --shard saved.

It refuses a shard that is missing, repeated or from another run. The exit code is
the one that the whole run would have had.`,
		Example: `  kubectl cpload merge shard-*.json --out result.json`,
		Args:    takes(1, math.MaxInt),
		RunE: action(func(_ context.Context, args []string) error {
			if err := output.check(new(bench.Result)); err != nil {
				return err
			}
			shards, err := a.readResults(args...)
			if err != nil {
				return err
			}
			result, err := bench.Merge(shards...)
			if err != nil {
				return badInput(err)
			}
			return cmp.Or(a.deliver(&output, result), outcomeError(result))
		}),
	}
	output.add(cmd.Flags())
	return cmd
}
