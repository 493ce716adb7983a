package cli

import (
	"cmp"
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
)

func (a *app) trendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trend RESULT...",
		Short: "Show a history of results, and judge the newest",
		Long: `Show a history of one profile's results, oldest first by their start. It finds where
a figure changed its level, and judges the newest result against the level before it.

Each RESULT is a file, a folder of .json files or a pattern. A result goes by the labels
that run --label gave it. Judging takes three earlier results, and gets sharper with more.

Exit codes: 0 no regression shown, 2 the inputs were refused, 3 the newest regressed,
4 the newest is invalid.`,
		Example: `  kubectl cpload run mixed --yes --label "night=$(date +%F)" --out "history/$(date +%F).json"
  kubectl cpload trend history -o html > trend.html`,
		Args: takes(1, math.MaxInt),
	}
	rule := addGateFlags(cmd.Flags())
	var output outputFlags
	output.add(cmd.Flags())
	cmd.RunE = action(func(_ context.Context, args []string) error {
		if err := output.check(new(bench.Trend)); err != nil {
			return err
		}
		results, err := a.readResults(args...)
		if err != nil {
			return err
		}
		trend, err := bench.NewTrend(*rule, results...)
		if err != nil {
			return badInput(err)
		}
		return cmp.Or(a.deliver(&output, trend), outcomeError(trend))
	})
	return cmd
}
