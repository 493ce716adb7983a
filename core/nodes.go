package core

import (
	"context"
	"time"

	"github.com/cpload/kubectl-cpload/core/internal/nodes"
)

// Nodes are stand-ins for the scheduler and for kubelets: they bind pods and report
// them as ready, and run nothing. They bind no pod that is gated or names another scheduler.
type Nodes struct {
	// Count is how many there are, up to 5,000. With none, pods stay Pending.
	Count int `yaml:"count"`
	// StartDelay is the time from a pod's binding until it is ready, up to an hour.
	StartDelay time.Duration `yaml:"startDelay"`
}

func (n Nodes) validate(p *problems) {
	const mostNodes = 5000 // the largest cluster that Kubernetes supports
	p.check(n.Count >= 0 && n.Count <= mostNodes, "nodes.count", "%d is not from 0 to %d", n.Count, mostNodes)
	p.check(n.StartDelay >= 0 && n.StartDelay <= time.Hour, "nodes.startDelay", "%s is not from 0s to 1h", n.StartDelay)
}

func (s *Server) startNodes(ctx context.Context, cfg Nodes) error {
	if cfg.Count == 0 {
		return nil
	}
	return s.controllers.await(ctx, "stand-in nodes", nodes.New(s.objects, cfg.Count, cfg.StartDelay).Run)
}
