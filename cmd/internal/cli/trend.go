package cli

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
)

func (a *app) trendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trend RESULT...",
		Short: "Show a history of results, and judge the newest",
		Long: `Show a history of one profile's results, oldest first by their start. It finds where
a figure changed its level, and fails on a bad newest result, and on a step or a drift
until that is mended, or accepted with --since.

Each RESULT is a file, a folder of .json files or a pattern. A result is named by the
labels that run --label gave it. Judging takes three earlier results, and with more it
can show smaller regressions.

Exit codes: 0 no regression shown, 2 the inputs were refused, 3 the newest regressed,
4 the newest is invalid.`,
		Example: `  kubectl cpload run mixed --yes --label "night=$(date +%F)" --out "history/$(date +%F).json"
  kubectl cpload trend history -o html > trend.html`,
		Args: takes(1, math.MaxInt),
	}
	rule := addGateFlags(cmd.Flags())
	since := cmd.Flags().String("since", "", "accept what came before the result of this `name`, and judge from it")
	var output outputFlags
	output.add(cmd, new(bench.Trend))
	cmd.RunE = a.fromFiles(&output, func(args []string) (bench.Document, error) {
		results, err := a.readResults(args...)
		if err == nil && *since != "" {
			results, err = bench.Since(*since, results)
		}
		if err != nil {
			return nil, err
		}
		return bench.NewTrend(*rule, results...)
	})
	return cmd
}
