package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
)

// maxResult is well above the file of a thousand runs.
const maxResult = 512 << 20

func (a *app) reportCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "report RESULT",
		Short: "Show a saved result again, in any format",
		Long: `Show what run, compare, ab, search, sweep or trend saved: a file, or - for stdin.

It only shows: the exit code is 0 whatever the result says.`,
		Example: `  kubectl cpload report result.json -o html > report.html
  kubectl cpload report result.json -o markdown >> "$GITHUB_STEP_SUMMARY"`,
		Args: takes(1, 1),
		RunE: action(func(_ context.Context, args []string) error {
			doc, err := a.readDocument(args[0])
			if err != nil {
				return err
			}
			if err := output.check(doc); err != nil {
				return err
			}
			return a.print(&output, doc)
		}),
	}
	output.addFormat(cmd.Flags())
	return cmd
}

func (a *app) readDocument(path string) (bench.Document, error) {
	source, data, err := a.readInput(path, maxResult)
	if err != nil {
		return nil, err
	}
	doc, err := bench.Read(source, data)
	return doc, badInput(err)
}
