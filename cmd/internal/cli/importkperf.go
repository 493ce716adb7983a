package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer/kperf"
)

func (a *app) importKperfCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kperf FILE",
		Short: "Write a profile from a kperf load profile or runner group",
		Long: `Write a profile from a kperf load profile or runner group. FILE may be - for stdin.

Rates, totals, stages, selectors and shares carry over, multiplied by a runner group's count.
Reads keep their targets, and writes go to generated objects. What is left out or works
differently is named on stderr and in the profile's comments.`,
		Example: "  kubectl cpload import kperf runner-group.yaml > mine.yaml",
		Args:    takes(1, 1),
		RunE:    action(a.importKperf),
	}
}

func (a *app) importKperf(_ context.Context, args []string) error {
	source, data, err := a.readInput(args[0], maxDocument)
	if err != nil {
		return err
	}
	imported, err := kperf.Import(source, data)
	if err != nil {
		return badInput(err)
	}
	for _, note := range imported.Notes {
		a.say("note: %s", note)
	}
	return a.write(imported.Text)
}
