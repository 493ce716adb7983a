package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
)

func (a *app) reportCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "report RESULT",
		Short: "Show a saved result again, in any format",
		Long: `Show what run, compare, ab, search, sweep, trend or top saved: a file, or - for stdin.

It only shows: the exit code is 0 whatever the result says.`,
		Example: `  kubectl cpload report result.json -o html > report.html
  kubectl cpload report result.json -o markdown >> "$GITHUB_STEP_SUMMARY"`,
		Args: takes(1, 1),
		RunE: action(func(_ context.Context, args []string) error {
			doc, err := a.readDocument(args[0])
			if err != nil {
				return err
			}
			output.kind = doc
			if err := output.check(); err != nil {
				return err
			}
			return a.print(&output, doc)
		}),
	}
	output.addFormat(cmd, new(bench.Result)) // which has every format
	return cmd
}
