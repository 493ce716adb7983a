package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/safetext"
)

// etcdTask is one subcommand of etcd. Each ends by showing the members.
type etcdTask struct {
	name, short string
	// question is asked before an external etcd is changed.
	question string
	do       func(context.Context, *core.Etcd) (done string, err error)
}

var etcdTasks = []etcdTask{
	{name: "status", short: "Show each member's size, revision and alarms"},
	{
		"compact", "Drop old revisions; the file keeps its size", "Drop the history of every key, the core's or not?",
		func(ctx context.Context, etcd *core.Etcd) (string, error) {
			revision, err := etcd.Compact(ctx)
			return fmt.Sprintf("Compacted to revision %d. The file shrinks only when it is defragmented.", revision), err
		},
	},
	{
		"defragment", "Shrink each member's file to what is in use", "Defragment each member? It serves nothing meanwhile.",
		func(ctx context.Context, etcd *core.Etcd) (string, error) {
			return "Defragmented.", etcd.Defragment(ctx)
		},
	},
	{
		"disarm", "Clear the NOSPACE alarm, so that writes are taken again", "Clear its NOSPACE alarms?",
		func(ctx context.Context, etcd *core.Etcd) (string, error) {
			n, err := etcd.Disarm(ctx)
			return "Cleared " + figure.Counted(n, "alarm") + ".", err
		},
	},
}

func (a *app) etcdCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "etcd",
		Short: "Look at, compact, defragment or disarm the etcd of a running core",
		Long: `Look after the etcd of a running core. Name it by its data folder or its URLs.

When the quota is spent, writes come back after compact, defragment and disarm, in
that order. An etcd that holds a cluster's keys is refused.`,
		Example: `  kubectl cpload etcd status --etcd-data-dir data
  kubectl cpload etcd compact --etcd-servers http://127.0.0.1:2379 --yes`,
		RunE: needsSubcommand,
	}
	for _, task := range etcdTasks {
		sub := &cobra.Command{Use: task.name, Short: task.short, Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions}
		flags, yes := coreFlags{set: sub.Flags()}, false
		sub.Flags().StringVar(&flags.file, "core-config", "", "`file` with the core's settings, which say where its etcd is")
		flags.etcd.addPlace(sub.Flags())
		if task.do != nil {
			sub.Flags().BoolVarP(&yes, "yes", "y", false, "change an external etcd without asking")
		}
		sub.RunE = action(func(ctx context.Context, _ []string) error { return a.maintain(ctx, task, &flags, yes) })
		cmd.AddCommand(sub)
	}
	return cmd
}

func (a *app) maintain(ctx context.Context, task etcdTask, flags *coreFlags, yes bool) error {
	config, err := a.coreConfig(flags)
	if err != nil {
		return err
	}
	if !config.Storage.External() && config.Storage.DataDir == "" {
		return usagef("etcd %s needs --etcd-data-dir or --etcd-servers; serve prints the URLs of its etcd", task.name)
	}
	etcd, err := core.OpenEtcd(ctx, config.Storage)
	if err != nil {
		return err
	}
	defer etcd.Close()
	if task.do != nil {
		if config.Storage.External() {
			a.say("The etcd is at %s.", strings.Join(etcd.Endpoints(), ", "))
			if err := a.confirm(ctx, yes, task.question); err != nil {
				return err
			}
		}
		done, err := task.do(ctx, etcd)
		if err != nil {
			return fmt.Errorf("%s: %w", task.name, err)
		}
		a.say("%s", done)
	}
	return a.showMembers(etcd.Members(ctx))
}

func (a *app) showMembers(members []core.EtcdMember) error {
	table := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ENDPOINT\tVERSION\tROLE\tSIZE\tIN USE\tREVISION\tALARMS")
	var silent []error
	for _, m := range members {
		if m.Err != nil {
			silent = append(silent, fmt.Errorf("%s does not answer: %w", m.Endpoint, m.Err))
			continue
		}
		role, alarms := "follower", "none"
		if m.Leader {
			role = "leader"
		}
		if len(m.Alarms) > 0 {
			alarms = strings.Join(m.Alarms, ",")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%s\n",
			safetext.Line(m.Endpoint), safetext.Line(m.Version), role, figure.Size(m.Bytes), figure.Size(m.BytesInUse), m.Revision, safetext.Line(alarms))
	}
	return errors.Join(table.Flush(), errors.Join(silent...))
}
