package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner/internal/workers"
	"github.com/cpload/kubectl-cpload/load"
)

// Plan is a set-up that has been checked against its target, where it has changed nothing.
type Plan struct {
	setup Setup
	// server is the one that it was checked against, which has been stopped if it can be.
	server  *Server
	checked *load.Plan
	fleet   *workers.Fleet // nil without workers
	// subject is the set-up's, with its parameters filled in.
	subject []string
	// runs is how many are made or, with atMost, may be.
	runs   int
	atMost bool
	// pairs says how a comparison makes its runs.
	pairs []string
}

func (r *Runner) newPlan(ctx context.Context, setup Setup) (p *Plan, err error) {
	defer func() {
		if err != nil && setup.Label != "" {
			err = fmt.Errorf("%s: %w", setup.Label, err)
		}
	}()
	p = &Plan{setup: setup, runs: max(setup.Repeat, 1)}
	if p.subject, err = subjectCommand(setup); err != nil {
		return nil, err
	}
	if p.server, err = setup.Target.Start(ctx, setup.Profile, true); err != nil {
		return nil, err
	}
	defer r.stop(p.server)
	switch {
	case p.server.inProcess() && setup.Load.Shard != nil:
		return nil, badOptions("shards need one server between them, and each would start a core of its own; start one with serve, and pass its --kubeconfig")
	case p.server.inProcess() && setup.Workers != nil:
		return nil, badOptions("--workers needs a cluster as the target, since pods cannot reach the core inside this process; pass --context")
	case p.server.inProcess() && (setup.Load.Keep || setup.Load.Reuse != "" || len(setup.Load.Endpoints) > 0):
		return nil, badOptions("--keep, --reuse and --endpoint need a server that outlives the run, and the core inside this process does not; start one with serve, and pass its --kubeconfig")
	case setup.Load.Keep && setup.Load.Reuse != "":
		return nil, badOptions("--reuse leaves the objects as --keep does; pass one of them")
	case setup.Load.Keep && (p.runs > 1 || setup.Label != ""):
		return nil, badOptions("--keep would leave a set of objects for every run; keep them with one run, and give this command --reuse")
	}
	if err := setup.Workers.check(setup.Profile); err != nil {
		return nil, err
	}
	if p.checked, err = p.prepare(ctx, p.server); err != nil {
		return nil, err
	}
	if setup.Workers != nil {
		return p, p.planWorkers(ctx)
	}
	return p, p.checked.CheckDescriptors()
}

func (p *Plan) prepare(ctx context.Context, server *Server) (*load.Plan, error) {
	options := p.setup.Load
	if options.Contexts == nil {
		options.Contexts = server.Contexts
	}
	if server.inProcess() {
		options.AllowUnsafe, options.NoScheduler, options.SharedProcess = true, true, true
	}
	checked, err := load.Prepare(ctx, server.Config, p.setup.Profile, options)
	return checked, cmp.Or(ctx.Err(), err)
}

func (r *Runner) stop(server *Server) {
	if !server.inProcess() {
		return
	}
	if err := server.Stop(); err != nil {
		r.say("warning: stopping the core: %v", err)
	}
}

// Reaches returns the address, outside this process, that the load writes to. It is empty if there is none.
func (p *Plan) Reaches() string {
	if !p.server.inProcess() {
		return p.checked.Server
	}
	if len(p.server.Storage) > 0 {
		return p.server.Storage[0]
	}
	return ""
}

// Load returns what one run will do.
func (p *Plan) Load() *load.Plan { return p.checked }

func (p *Plan) newResult() *bench.Result {
	about := p.server.About
	about.Version, about.User, about.Namespace = p.checked.ServerVersion, p.checked.User, p.setup.Load.Namespace
	if !p.server.inProcess() {
		about.Server = p.checked.Server
	}
	result := bench.NewResult(cmp.Or(p.setup.Load.Version, "dev"), about, p.checked.Profile)
	result.Labels, result.Quick = maps.Clone(p.setup.Labels), p.setup.Quick
	maps.Copy(result.Overrides, p.setup.Overrides)
	return result
}
