package cli

import (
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
		RunE: a.fromFiles(&output, func(args []string) (bench.Document, error) {
			shards, err := a.readResults(args...)
			if err != nil {
				return nil, err
			}
			return bench.Merge(shards...)
		}),
	}
	output.add(cmd, new(bench.Result))
	return cmd
}
