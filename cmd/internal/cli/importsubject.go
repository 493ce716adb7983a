package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer/recorded"
	"github.com/cpload/kubectl-cpload/load/result"
)

func (a *app) importSubjectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "subject RESULT",
		Short: "Write a profile of what a run's subject sent",
		Long: `Write a profile of the calls and watches that a run's subject made under load. RESULT may be - for stdin.
The profile's parameter copies says how many such programs it stands for.`,
		Example: "  kubectl cpload import subject result.json > agents.yaml",
		Args:    takes(1, 1),
		RunE:    action(a.importSubject),
	}
}

func (a *app) importSubject(_ context.Context, args []string) error {
	results, err := a.readResults(args[0])
	if err != nil {
		return err
	}
	if len(results) != 1 {
		return usagef("%s names %d results; give one", args[0], len(results))
	}
	runs := results[0].Result.Runs
	subject := result.Pool(runs...).Subject
	if subject == nil || !results[0].Result.Valid() {
		return usagef("%s has no whole recording of a subject; make a complete run with `run PROFILE --out FILE -- COMMAND`", args[0])
	}
	text, summary, err := recorded.Import(subject)
	for _, line := range summary {
		a.say("%s", line)
	}
	if err != nil {
		return usagef("%s: %w", args[0], err)
	}
	return a.write(text)
}
