package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/load"
)

type cleanupOptions struct {
	cluster     clusterFlags
	runID       string
	yes, dryRun bool
}

func (a *app) cleanupCommand() *cobra.Command {
	var o cleanupOptions
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove what earlier runs left on a cluster",
		Long: `Remove the objects and namespaces that have a run's ID both in the label
cpload/run-id and at the start of their name.

It lists what it found, and asks. Without --run-id it spares the runs that were
active in the last minute, and those that kept their objects. It never removes a
finalizer: a namespace that stays Terminating is named, with the reason.`,
		Args: takes(0, 0),
	}
	cmd.RunE = action(func(ctx context.Context, _ []string) error {
		if err := refuseEmpty(cmd.Flags(), targetFlags...); err != nil {
			return err
		}
		return a.cleanup(ctx, &o)
	})
	cmd.Flags().StringVar(&o.runID, "run-id", "", "remove only this run's objects, even if it is still live")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "delete without asking")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list what would be deleted")
	o.cluster.add(cmd.Flags())
	return cmd
}

func (a *app) cleanup(ctx context.Context, o *cleanupOptions) error {
	namespace, err := o.cluster.namespace()
	if err != nil {
		return err
	}
	if len(validation.IsValidLabelValue(o.runID)) > 0 {
		return usagef("--run-id %q is not a run's ID; cleanup --dry-run lists them", o.runID)
	}
	c, err := o.cluster.require("clean")
	if err != nil {
		return err
	}
	a.say("Searching %s (context %s).", withoutUserinfo(c.config.Host), cmp.Or(c.context, "none"))
	found, unsearched, err := load.FindLeftovers(ctx, c.config, load.Search{
		RunID: o.runID, Namespace: namespace, Fallback: c.home, Version: a.Version,
	})
	if err != nil {
		return err
	}
	if n := len(unsearched); n > 0 {
		a.say("warning: %s could not be listed, such as %s", figure.Counted(n, "resource"), strings.Join(unsearched[:min(n, 3)], ", "))
	}

	doomed, stuck := a.listLeftovers(found, o.runID != ""), a.listStuck(found)
	switch {
	case len(doomed) > 0:
	case stuck:
		fmt.Fprintln(a.Out, "Nothing to remove, but those namespaces stay until that is mended.")
	case len(found) == 0 && len(unsearched) > 0:
		fmt.Fprintln(a.Out, "Nothing to remove in what you may list. If the run used -n, pass the same here.")
	default:
		fmt.Fprintln(a.Out, "Nothing to remove.")
	}
	if len(doomed) == 0 || o.dryRun {
		return nil
	}
	if err := a.confirm(ctx, o.yes, "Delete the objects of "+figure.Counted(len(doomed), "run")+"?"); err != nil {
		return err
	}
	var left []error
	for _, run := range doomed {
		if err := run.Remove(ctx); err != nil {
			left = append(left, err)
			continue
		}
		fmt.Fprintln(a.Out, plain("run "+run.RunID+": removed"))
	}
	return errors.Join(left...)
}

// listLeftovers returns the runs that are to go.
func (a *app) listLeftovers(found []*load.Leftover, named bool) (doomed []*load.Leftover) {
	for _, run := range found {
		line := fmt.Sprintf("run %s, last active %s ago: %s", run.RunID, run.Idle.Round(time.Second), countObjects(run))
		switch {
		case len(run.Objects) == 0:
			continue
		case run.Kept && !named:
			line += "; kept for --reuse (--run-id removes it)"
		case run.Live() && !named:
			line += "; spared, as it may still be running (--run-id removes it)"
		case run.Partial && !named:
			line += "; spared, as the Lease that would show it to be live or kept is out of sight (--run-id removes it)"
		default:
			doomed = append(doomed, run)
		}
		if len(run.Namespaces) > 0 {
			line += "\n  namespaces, with all that is in them: " + strings.Join(run.Namespaces, ", ")
		}
		fmt.Fprintln(a.Out, plain(line))
	}
	return doomed
}

// listStuck names the namespaces that stay Terminating, and reports whether there are any.
func (a *app) listStuck(found []*load.Leftover) bool {
	stuck := map[string][]string{}
	for _, run := range found {
		for reason, names := range run.Stuck {
			stuck[reason] = append(stuck[reason], names...)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(stuck)) {
		fmt.Fprintln(a.Out, safetext.Line("deleted, but still Terminating: "+strings.Join(stuck[reason], ", "))+"\n  "+safetext.Line(reason))
	}
	return len(stuck) > 0
}

func countObjects(run *load.Leftover) string {
	var counts []string
	for _, resource := range slices.Sorted(maps.Keys(run.Objects)) {
		counts = append(counts, fmt.Sprintf("%d %s", run.Objects[resource], resource))
	}
	return strings.Join(counts, ", ")
}
