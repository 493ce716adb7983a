package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/observe"
	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/cmd/internal/importer/audit"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/internal/traffic"
)

// observeFlags are those of the commands that watch a cluster's own traffic.
type observeFlags struct {
	cluster           clusterFlags
	duration          time.Duration
	endpoints, audits []string
	set               *pflag.FlagSet
}

func (f *observeFlags) add(flags *pflag.FlagSet, duration time.Duration, auditUsage string) {
	f.set = flags
	flags.DurationVar(&f.duration, "duration", duration, "how `long` to watch")
	flags.StringArrayVar(&f.endpoints, "endpoint", nil, "`URL` of one of the cluster's API servers; repeat it to add up several")
	flags.StringArrayVar(&f.audits, "audit", nil, auditUsage)
	f.cluster.add(flags)
}

func (f *observeFlags) check() error {
	switch {
	case f.duration < time.Second || f.duration > time.Hour:
		return usagef("--duration must be from 1s to 1h")
	case *f.cluster.kube.Namespace != "":
		return usagef("-n does not apply: a server's figures are of all its namespaces")
	}
	return refuseEmpty(f.set, targetFlags...)
}

func (a *app) openObserver(ctx context.Context, f *observeFlags) (*observe.Observer, error) {
	c, err := f.cluster.require("watch")
	if err != nil {
		return nil, err
	}
	a.inputs = append(a.inputs, f.cluster.files(c)...)
	if _, err := kube.TidyEndpoints(f.endpoints, c.config.Host); err != nil {
		return nil, badInput(err)
	}
	a.say("Watching %s (context %s) for %v. This only reads.", withoutUserinfo(c.config.Host), cmp.Or(c.context, "none"), f.duration)
	return observe.Open(ctx, observe.Options{Config: c.config, Context: c.context, Version: a.Version, Endpoints: f.endpoints})
}

type topOptions struct {
	observeFlags
	output  outputFlags
	watch   bool
	confine string
}

func (a *app) topCommand() *cobra.Command {
	var o topOptions
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show who loads a control plane",
		Long: `Show a control plane's costliest callers, requests, resources and priority levels.
It only reads, and installs nothing. With fewer rights it shows what it can, and
names the right that each missing part needs.`,
		Example: `  kubectl cpload top
  kubectl cpload top --audit audit.log
  kubectl cpload top --flowschema system:serviceaccount:ci:runner > confine.yaml`,
		Args: takes(0, 0),
		RunE: action(func(ctx context.Context, _ []string) error { return a.top(ctx, &o) }),
	}
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "show it again after each --duration, until interrupted")
	cmd.Flags().StringVar(&o.confine, "flowschema", "", "print, and do not apply, a FlowSchema and a priority level that confine this `user`")
	o.output.add(cmd, new(bench.Usage))
	o.add(cmd.Flags(), 10*time.Second, "take the callers from this audit `file`; may be repeated; no cluster is read unless a flag names one")
	return cmd
}

func (o *topOptions) check() error {
	if o.set.Changed("flowschema") {
		for _, other := range []string{"watch", "audit", "output", "out"} {
			if o.set.Changed(other) {
				return usagef("--flowschema prints manifests for what it sees now, so it does not go with --%s", other)
			}
		}
		if err := observe.CheckConfinable(o.confine); err != nil {
			return badInput(err)
		}
	}
	if o.watch && len(o.audits) > 0 {
		return usagef("--watch follows a cluster, and --audit reads a log once; keep one")
	}
	return cmp.Or(o.observeFlags.check(), o.output.check())
}

func (a *app) top(ctx context.Context, o *topOptions) error {
	a.inputs = append(a.inputs, o.audits...)
	if err := cmp.Or(o.check(), a.spareInputs(&o.output)); err != nil {
		return err
	}
	var log *traffic.Table
	if len(o.audits) > 0 {
		importer, err := a.readAuditLogs(ctx, o.audits, audit.Options{Exact: true})
		if err != nil {
			return err
		}
		log = importer.Table()
		if o.cluster.given() == "" && len(o.endpoints) == 0 && !o.set.Changed("duration") {
			return a.deliver(&o.output, observe.UsageOfLog(log))
		}
	}
	observer, err := a.openObserver(ctx, &o.observeFlags)
	if err != nil {
		return err
	}
	defer observer.Close()
	if err := a.spareInputs(&o.output); err != nil { // which now include the kubeconfig
		return err
	}
	if o.confine != "" {
		return a.printFlowSchema(ctx, observer, o)
	}
	for shown := false; !shown || o.watch; shown = true {
		next := time.Now().Add(o.duration)
		usage, err := observer.Usage(ctx, o.duration, log)
		if shown && ctx.Err() != nil {
			return nil // an interruption is how --watch ends
		}
		if err != nil {
			return err
		}
		if o.watch {
			fmt.Fprint(a.Out, a.betweenScreens(report.Format(o.output.format), shown))
		}
		if err := a.deliver(&o.output, usage); err != nil {
			return err
		}
		if o.watch {
			pause.Until(ctx, next) // a server that forbids everything but counting answers at once
		}
	}
	return nil
}

// betweenScreens clears a terminal, and elsewhere keeps one document apart from the next.
func (a *app) betweenScreens(format report.Format, shown bool) string {
	switch {
	case format == report.Table && takesEscapes(a.stdout):
		return "\x1b[H\x1b[2J"
	case !shown:
		return ""
	case format == report.YAML:
		return "---\n"
	}
	return "\n"
}

func (a *app) printFlowSchema(ctx context.Context, observer *observe.Observer, o *topOptions) error {
	text, warnings, err := observer.FlowSchema(ctx, o.duration, o.confine)
	if errors.Is(err, observe.ErrNotConfined) {
		return badInput(err)
	}
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		a.say("warning: %s", warning)
	}
	return a.write(text)
}
