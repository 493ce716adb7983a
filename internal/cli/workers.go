package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cpload/kubectl-cpload/internal/workers"
	"github.com/cpload/kubectl-cpload/load"
)

const (
	leastWorkerMemory = 32 << 20
	maxWorkerTimeout  = 24 * time.Hour
)

// workerFlags are the flags that move the load into the pods of a Job.
type workerFlags struct {
	count                      int
	image, runner, cpu, memory string
	timeout                    time.Duration
}

func (f *workerFlags) add(flags *pflag.FlagSet) {
	flags.IntVar(&f.count, "workers", 0, "send the load from this many pods of a Job")
	flags.StringVar(&f.image, "image", "", "the workers' `image`, of this version of cpload")
	flags.StringVar(&f.runner, "runner-context", "", "run the workers in this `context`'s cluster (default: the target)")
	flags.StringVar(&f.cpu, "worker-cpu", "1", "each worker's CPU request, a `quantity`")
	flags.StringVar(&f.memory, "worker-memory", "1Gi", "each worker's memory request and limit, a `quantity`")
	flags.DurationVar(&f.timeout, "worker-timeout", 5*time.Minute, "how long the workers have to become ready")
}

// workerOptions returns nil if the load is sent from this process. It asks no server.
func (s *setup) workerOptions() (*workers.Options, error) {
	f, set := &s.flags.workers, s.flags.set
	if !set.Changed("workers") {
		for _, name := range []string{"image", "runner-context", "worker-cpu", "worker-memory", "worker-timeout"} {
			if set.Changed(name) {
				return nil, usagef("--%s needs --workers", name)
			}
		}
		return nil, nil
	}
	for _, clash := range [][2]string{
		{"shard", "the workers divide the run among themselves"}, {"start-at", "the workers start when all are ready"},
		{"metrics-addr", "the load is not sent from this process"},
		{"as", asAdvice}, {"as-group", asAdvice}, {"as-uid", asAdvice}, {"as-user-extra", asAdvice},
	} {
		if set.Changed(clash[0]) {
			return nil, usagef("--workers cannot be used with --%s: %s", clash[0], clash[1])
		}
	}
	cpu, cpuErr := resource.ParseQuantity(f.cpu)
	memory, memoryErr := resource.ParseQuantity(f.memory)
	switch {
	case f.count < 1 || f.count > load.MaxShards:
		return nil, usagef("--workers must be from 1 to %d, not %d", load.MaxShards, f.count)
	case f.image == "":
		return nil, usagef("--workers needs --image, an image of this version of cpload")
	case strings.ContainsFunc(f.image, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }):
		return nil, usagef("--image %q is not an image's name", f.image)
	case set.Changed("runner-context") && f.runner == "":
		return nil, usagef("--runner-context is empty; give it a value, or leave it out")
	case cpuErr != nil || cpu.Sign() <= 0:
		return nil, usagef("--worker-cpu must be a quantity such as 500m or 2, not %q", f.cpu)
	case memoryErr != nil || memory.Value() < leastWorkerMemory:
		return nil, usagef("--worker-memory must be a quantity of at least 32Mi, such as 2Gi, not %q", f.memory)
	case f.timeout <= 0 || f.timeout > maxWorkerTimeout:
		return nil, usagef("--worker-timeout must be above 0 and at most 24h, not %s", f.timeout)
	}
	for _, group := range s.profile.Spec.Clients {
		if group.Context != "" {
			return nil, usagef("clients %q use the context %q, but workers never get your credentials; give them an identity with `as`", group.Name, group.Context)
		}
	}
	return &workers.Options{Count: f.count, Image: f.image, CPU: cpu, Memory: memory, Timeout: f.timeout, Profile: s.profile}, nil
}

const (
	asAdvice        = "workers act as their own service account; give the profile's clients an `as`"
	noWorkersOnCore = "--workers needs a cluster as the target, since pods cannot reach the core inside this process; pass --context"
)

// planWorkers checks the workers against the plan and their clusters.
func (s *setup) planWorkers(ctx context.Context, options workers.Options) error {
	notes, err := s.plan.CheckDivision(options.Count)
	if err != nil {
		return err
	}
	s.plan.Notes = append(s.plan.Notes, notes...)
	options.Target, options.Load = s.cluster.config, s.options
	if name := s.flags.workers.runner; name != "" {
		if s.runner, err = s.flags.cluster.context(name); err != nil {
			return fmt.Errorf("--runner-context: %w", err)
		}
		options.Runner = s.runner.config
	}
	if s.fleet, err = workers.Prepare(ctx, s.plan, options); errors.Is(err, workers.ErrUnusableTarget) {
		return badInput(err)
	}
	return cmp.Or(ctx.Err(), err)
}

// describeWorkers adds the workers to the plan.
func (s *setup) describeWorkers(row func(label string, values ...string)) {
	f := s.fleet
	if f == nil {
		return
	}
	where, home := "the target cluster", "a namespace made for the run"
	if s.runner != nil {
		where = fmt.Sprintf("the context %s (%s)", s.runner.context, f.RunnerServer)
	}
	if s.options.Namespace != "" {
		home = "the namespace " + s.options.Namespace
	}
	row("Workers",
		fmt.Sprintf("%s of %s, each with %s CPU and %s of memory", plural(f.Count, "pod", "pods"), f.Image, &f.CPU, &f.Memory),
		fmt.Sprintf("as a Job in %s, in %s", where, home),
		"they send the load as a service account with only the rights that the profile needs")
	for _, rule := range s.clusterWideRules() {
		row("", "cluster-wide, it may "+strings.Join(rule.Verbs, ", ")+" "+rule.Resources[0])
	}
	if address, err := url.Parse(s.plan.Server); err == nil && s.runner != nil {
		if ip, _ := netip.ParseAddr(address.Hostname()); ip.IsLoopback() || address.Hostname() == "localhost" {
			row("Warning", "the target's address is a loopback one, which pods in another cluster are unlikely to reach")
		}
	}
}

func (s *setup) clusterWideRules() []rbacv1.PolicyRule {
	session, err := s.plan.NewHost(s.fleet.Count)
	if err != nil {
		return nil // the run fails on the same, before it grants anything
	}
	defer session.Abandon()
	if grants := session.ShardRights(); len(grants) > 0 && grants[0].Namespace == "" {
		return grants[0].Rules
	}
	return nil
}

// showDryRun leaves stdout to the manifests, if any set-up has workers.
func (a *app) showDryRun(setups []*setup) error {
	plans := a.Out
	for _, s := range setups {
		if s.fleet != nil {
			plans = a.Err
		}
	}
	for _, s := range setups {
		if _, err := fmt.Fprintln(plans, s.describe()); err != nil {
			return err
		}
		if s.fleet != nil {
			if err := s.fleet.WriteManifests(a.Out); err != nil {
				return err
			}
		}
	}
	return nil
}

// runOnWorkers is setup.run with the load sent from a Job.
func (s *setup) runOnWorkers(ctx context.Context, keep func(load.Run) error) error {
	a, live := s.app, s.app.newLive()
	host, err := s.fleet.NewHost(func(news string) {
		live.Clear()
		a.say("%s", news)
	})
	if err != nil {
		return err
	}
	targetCommand, runnerCommand := s.flags.cluster.cleanupCommand(s.cluster, host.ID()), ""
	if s.runner != nil {
		// Only these two of the target's flags hold for the runner.
		var flags clusterFlags
		flags.add(pflag.NewFlagSet("", pflag.ContinueOnError))
		flags.kube.KubeConfig, flags.kube.Namespace = s.flags.cluster.kube.KubeConfig, s.flags.cluster.kube.Namespace
		runnerCommand = flags.cleanupCommand(s.runner, host.ID())
	}
	a.cleanupCommand.Store(new(strings.TrimSpace(runnerCommand + "\n  " + targetCommand)))
	defer a.cleanupCommand.Store(nil)
	a.say("Run ID: %s", host.ID())

	run, err := host.Run(ctx, load.Observer{
		// The host sends no load, so past the seeding its figures would be zeros.
		Progress: func(p load.Progress) {
			if p.Phase == load.SettingUp && !host.Seeded() {
				live.Update(p)
			}
		},
		Started: func() {
			live.Clear()
			a.say("Load started, for %s, on %s.", s.profile.Duration(), plural(s.fleet.Count, "worker", "workers"))
		},
	})
	live.Clear()
	if run != nil {
		err = errors.Join(err, keep(*run))
	}
	inTarget, inRunner := host.Cleanup(context.WithoutCancel(ctx))
	if inRunner != nil {
		a.say("warning: %v\nTo remove them:\n  %s", inRunner, runnerCommand)
	}
	if inTarget != nil {
		a.say("warning: %v\nTo remove them:\n  %s", inTarget, targetCommand)
	}
	return err
}
