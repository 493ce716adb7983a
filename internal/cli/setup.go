package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/workers"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/profiles"
)

// setup is a profile and a target that have been checked against each other.
type setup struct {
	app   *app
	flags *runFlags
	// label tells it from the other set-ups of one command.
	label string
	// mostRuns bounds the runs of a command that chooses how many to make.
	mostRuns int
	profile  *profiles.Profile
	options  load.Options
	// cluster is nil when the target is a core, which then has these settings.
	cluster *cluster
	core    core.Config
	plan    *load.Plan
	target  bench.Target
	// fleet is nil without --workers, and runner unless they are in another cluster.
	fleet  *workers.Fleet
	runner *cluster
}

// newSetup changes nothing on the target.
func (a *app) newSetup(ctx context.Context, flags *runFlags, profile *profiles.Profile) (*setup, error) {
	s := &setup{app: a, flags: flags, options: load.Options{AllowUnsafe: flags.allowUnsafe, Version: a.Version}}
	s.options.NoScrape, s.options.ProfileDir = !flags.scrape, flags.pprof
	var err error
	if s.profile, err = flags.apply(profile); err != nil {
		return nil, err
	}
	onWorkers, err := s.workerOptions()
	if err != nil {
		return nil, err
	}
	if s.options.Namespace, err = flags.cluster.namespace(); err != nil {
		return nil, err
	}
	if s.cluster, err = flags.chooseCluster(); err != nil {
		return nil, err
	}
	if s.options.Shard = flags.shard; s.cluster == nil && flags.shard != nil {
		return nil, usagef("shards need one server between them, and each would start a core of its own; start one with serve, and pass its --kubeconfig")
	}
	if s.cluster == nil && onWorkers != nil {
		return nil, usagef(noWorkersOnCore)
	}
	if s.cluster != nil {
		err = s.useCluster()
	} else {
		err = s.useCore(ctx)
	}
	if err != nil {
		return nil, err
	}
	plan, server, err := s.prepare(ctx, s.planningCore())
	if err != nil {
		return nil, err
	}
	s.stop(server)
	s.plan = plan
	s.target.Version, s.target.User, s.target.Namespace = plan.ServerVersion, plan.User, s.options.Namespace
	if s.cluster != nil {
		s.target.Server = plan.Server
	}
	if onWorkers != nil {
		return s, s.planWorkers(ctx, *onWorkers)
	}
	return s, plan.CheckDescriptors()
}

func (s *setup) useCluster() error {
	s.target = bench.Target{Kind: bench.Cluster, Context: s.cluster.context}
	s.options.Contexts = map[string]*rest.Config{}
	for _, group := range s.profile.Spec.Clients {
		if group.Context == "" {
			continue
		}
		other, err := s.flags.cluster.context(group.Context)
		if err != nil {
			return fmt.Errorf("clients %q: %w", group.Name, err)
		}
		s.options.Contexts[group.Context] = other.config
	}
	return nil
}

func (s *setup) useCore(ctx context.Context) (err error) {
	if s.core, err = s.app.coreConfig(&s.flags.core); err != nil {
		return err
	}
	s.options.AllowUnsafe, s.options.NoScheduler = true, true // nothing on a core acts on its objects
	s.options.SharedProcess = true
	s.target = bench.Target{Kind: bench.Core, Modelled: s.core.Modelled()}
	if s.target.Core, err = json.Marshal(s.core); err != nil || !s.core.Storage.External() {
		return err
	}
	s.core.Storage.Name, s.core.Storage.Disposable = "run-"+strings.ToLower(rand.Text()[:10]), true
	return checkEtcd(ctx, s.core.Storage)
}

// planningCore serves what the run's core will, but writes to no etcd that has yet to be confirmed.
func (s *setup) planningCore() core.Config {
	config := s.core
	if kept, _ := os.ReadDir(config.Storage.DataDir); len(kept) == 0 { // what cannot be read, the run reports
		config.Storage, config.Faults = core.DefaultConfig().Storage, nil
	}
	return config
}

// prepare returns a plan that is good until the server, which is nil for a cluster, is
// stopped. A core is started anew for each, so that no run inherits another's history.
func (s *setup) prepare(ctx context.Context, settings core.Config) (plan *load.Plan, server *core.Server, err error) {
	if s.cluster != nil {
		if plan = s.plan; plan == nil {
			plan, err = load.Prepare(ctx, s.cluster.config, s.profile, s.options)
		}
		return plan, nil, cmp.Or(ctx.Err(), err)
	}
	if server, err = core.Start(ctx, settings); err != nil {
		return nil, nil, err
	}
	config := server.RESTConfig()
	s.flags.cluster.impersonate(config)
	if plan, err = load.Prepare(ctx, config, s.profile, s.options); err != nil {
		s.stop(server)
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	return plan, server, nil
}

func (s *setup) stop(server *core.Server) {
	if server == nil {
		return
	}
	if err := server.Close(); err != nil {
		s.app.say("warning: stopping the core: %v", err)
	}
}

func (s *setup) newResult() *bench.Result {
	result := bench.NewResult(s.app.Version, s.target, s.profile)
	result.Overrides = s.flags.overrides()
	return result
}

// run makes one run, and hands it to keep before cleaning up, so that a clean-up
// that hangs cannot lose it. keep is not called if set-up failed.
func (s *setup) run(ctx context.Context, keep func(load.Run) error) error {
	if s.fleet != nil {
		return s.runOnWorkers(ctx, keep)
	}
	a := s.app
	plan, server, err := s.prepare(ctx, s.core)
	if err != nil {
		return err
	}
	defer s.stop(server)
	session, err := plan.NewSession()
	if err != nil {
		return err
	}
	if s.cluster != nil {
		a.cleanupCommand.Store(new(s.flags.cluster.cleanupCommand(s.cluster, session.ID())))
		defer a.cleanupCommand.Store(nil)
	}
	a.say("Run ID: %s", session.ID())

	live, faults := a.newLive(), faultLog{schedule: s.core.Faults}
	observer := load.Observer{
		Progress: live.Update,
		Started: func() {
			live.Clear()
			a.say("Load started, for %s.", s.profile.Duration())
			faults.start(ctx, server)
		},
		Stopped: faults.end,
	}
	if a.metrics != nil {
		observer = a.metrics.Observe(observer)
	}
	run, err := session.Run(ctx, observer)
	faults.record(run)
	live.Clear()
	if run != nil {
		run.Findings = load.Diagnose(s.profile, run) // now that it has the faults
		err = errors.Join(err, keep(*run))
	}

	if server != nil && s.core.Storage.DataDir == "" {
		session.Abandon() // its objects go with the core
		return err
	}
	// Clean-up has its own patience, and a second signal ends the process.
	if leftovers := session.Cleanup(context.WithoutCancel(ctx)); leftovers != nil {
		a.say("warning: %v", leftovers)
		if command := a.cleanupCommand.Load(); command != nil {
			a.say("To remove them:\n  %s", *command)
		}
	}
	return err
}
