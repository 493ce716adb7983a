package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench/observe"
	"github.com/cpload/kubectl-cpload/cmd/internal/importer/audit"
)

func (a *app) importClusterCommand() *cobra.Command {
	var f observeFlags
	var anonymize bool
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Write a profile with a cluster's shape and traffic",
		Long: `Watch a cluster, and write a profile with its counts, sizes, rates and watchers.
It only reads, and the profile holds no name or value from any object. The profile
goes to stdout. What was measured, guessed and left out goes to stderr.`,
		Example: `  kubectl cpload import cluster --context production > clone.yaml
  kubectl cpload search clone.yaml --context staging`,
		Args: takes(0, 0),
		RunE: action(func(ctx context.Context, _ []string) error { return a.importCluster(ctx, &f, anonymize) }),
	}
	cmd.Flags().BoolVar(&anonymize, "anonymize", false, "name no user, user agent, custom kind or date")
	f.add(cmd.Flags(), time.Minute, "take who sends what, and how often, from this audit `file`; may be repeated")
	return cmd
}

func (a *app) importCluster(ctx context.Context, f *observeFlags, anonymize bool) error {
	if err := f.check(); err != nil {
		return err
	}
	options := observe.CloneOptions{Duration: f.duration, Anonymize: anonymize}
	if len(f.audits) > 0 {
		importer, err := a.readAuditLogs(ctx, f.audits, audit.Options{})
		if err != nil {
			return err
		}
		options.Log, options.Warnings = importer.Table(), importer.Warnings()
	}
	observer, err := a.openObserver(ctx, f)
	if err != nil {
		return err
	}
	defer observer.Close()
	draft, warnings, err := observer.Clone(ctx, options)
	for _, warning := range warnings {
		a.say("warning: %s", warning)
	}
	if err != nil {
		return err
	}
	text, err := draft.Text()
	if err != nil {
		return fmt.Errorf("the cluster does not fit in one profile: %w", err)
	}
	a.say("%s", strings.Join(draft.Summary, "\n"))
	return a.write(text)
}
