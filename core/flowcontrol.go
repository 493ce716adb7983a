package core

import (
	"math"

	"github.com/cpload/kubectl-cpload/core/internal/flow"
)

// FlowMode names the way in which a core protects itself from overload.
type FlowMode string

const (
	// FlowAPF is kube-apiserver's own Priority and Fairness, configured by the
	// FlowSchemas and PriorityLevelConfigurations that the core stores.
	FlowAPF FlowMode = "apf"
	// FlowMaxInflight answers 429 once a fixed number of requests is being
	// served, as kube-apiserver does without Priority and Fairness.
	FlowMaxInflight FlowMode = "max-inflight"
	// FlowPriorityQueue serves writes, then reads, then the calls of admission
	// webhooks, from one bounded queue. Kubernetes has nothing like it.
	FlowPriorityQueue FlowMode = "priority-queue"
	// FlowNone admits every request.
	FlowNone FlowMode = "none"
)

// FlowControl limits the requests that are served at once.
type FlowControl struct {
	Mode FlowMode `yaml:"mode"`
	// MaxRequestsInflight is the number of seats for reads, where zero means no
	// limit. [FlowAPF] instead divides the sum of both numbers among its levels.
	MaxRequestsInflight int `yaml:"maxRequestsInflight"`
	// MaxMutatingRequestsInflight is the same for writes.
	MaxMutatingRequestsInflight int `yaml:"maxMutatingRequestsInflight"`
	// QueueCapacity is how many requests may wait in [FlowPriorityQueue].
	QueueCapacity int `yaml:"queueCapacity"`
	// Workers is how many requests [FlowPriorityQueue] serves at once.
	Workers int `yaml:"workers"`
}

func defaultFlowControl() FlowControl {
	return FlowControl{Mode: FlowAPF, MaxRequestsInflight: 400, MaxMutatingRequestsInflight: 200, QueueCapacity: 1000, Workers: 64}
}

func (f FlowControl) validate(p *problems) {
	const (
		reads, writes = "flowControl.maxRequestsInflight", "flowControl.maxMutatingRequestsInflight"
		// Upstream's controller keeps the sum in 32 bits.
		mostSeats = math.MaxInt32 / 2
		tooMany   = "%d is more than apf can divide; use at most %d, or mode none"
	)
	badSeats := "%d is negative; use 0 for no limit"
	switch f.Mode {
	case FlowAPF:
		badSeats = "%d is negative; use 0 or more"
		p.check(f.MaxRequestsInflight != 0 || f.MaxMutatingRequestsInflight != 0, reads,
			"with maxMutatingRequestsInflight also 0, apf has no seats to divide; raise either, or use mode none")
		p.check(f.MaxRequestsInflight <= mostSeats, reads, tooMany, f.MaxRequestsInflight, mostSeats)
		p.check(f.MaxMutatingRequestsInflight <= mostSeats, writes, tooMany, f.MaxMutatingRequestsInflight, mostSeats)
	case FlowPriorityQueue:
		p.check(f.QueueCapacity > 0, "flowControl.queueCapacity", "%d leaves no room to wait; use 1 or more", f.QueueCapacity)
		p.check(f.Workers > 0, "flowControl.workers", "%d would serve nothing; use 1 or more", f.Workers)
	case FlowMaxInflight, FlowNone:
	default:
		p.check(false, "flowControl.mode", "%q is not a mode; use apf, max-inflight, priority-queue or none", f.Mode)
	}
	p.check(f.MaxRequestsInflight >= 0, reads, badSeats, f.MaxRequestsInflight)
	p.check(f.MaxMutatingRequestsInflight >= 0, writes, badSeats, f.MaxMutatingRequestsInflight)
}

func (f FlowControl) control(env flow.Environment) flow.Control {
	switch f.Mode {
	case FlowAPF:
		return flow.APF(f.MaxRequestsInflight+f.MaxMutatingRequestsInflight, env)
	case FlowMaxInflight:
		return flow.Control{Filter: flow.MaxInflight(f.MaxRequestsInflight, f.MaxMutatingRequestsInflight)}
	case FlowPriorityQueue:
		return flow.Control{Filter: flow.PriorityQueue(f.Workers, f.QueueCapacity, env.Metrics)}
	default:
		return flow.Control{Filter: flow.None}
	}
}
