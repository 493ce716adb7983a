package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench/runner"
)

func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "worker",
		Short:  "Send one pod's part of the load of `run --workers`",
		Hidden: true,
		Args:   takes(0, 0),
		RunE: action(func(ctx context.Context, _ []string) error {
			return runner.Work(ctx, os.Getenv, a.Version, func(news string) { a.say("%s", news) })
		}),
	}
}
