package core

import "github.com/cpload/kubectl-cpload/core/internal/flow"

// FlowMode names the way in which a core protects itself from overload.
type FlowMode string

const (
	// FlowMaxInflight answers 429 once a fixed number of requests is being
	// served, as kube-apiserver does without Priority and Fairness.
	FlowMaxInflight FlowMode = "max-inflight"
	// FlowNone admits every request.
	FlowNone FlowMode = "none"
)

// FlowControl limits the requests that are served at once.
type FlowControl struct {
	Mode FlowMode `yaml:"mode"`
	// MaxRequestsInflight is the number of seats for reads. Zero means no limit.
	MaxRequestsInflight int `yaml:"maxRequestsInflight"`
	// MaxMutatingRequestsInflight is the number of seats for writes. Zero means no limit.
	MaxMutatingRequestsInflight int `yaml:"maxMutatingRequestsInflight"`
}

func defaultFlowControl() FlowControl {
	return FlowControl{Mode: FlowMaxInflight, MaxRequestsInflight: 400, MaxMutatingRequestsInflight: 200}
}

func (f FlowControl) validate(p *problems) {
	const badSeats = "%d is negative; use 0 for no limit"
	p.check(f.Mode == FlowMaxInflight || f.Mode == FlowNone, "flowControl.mode", "%q is not a mode; use max-inflight or none", f.Mode)
	p.check(f.MaxRequestsInflight >= 0, "flowControl.maxRequestsInflight", badSeats, f.MaxRequestsInflight)
	p.check(f.MaxMutatingRequestsInflight >= 0, "flowControl.maxMutatingRequestsInflight", badSeats, f.MaxMutatingRequestsInflight)
}

func (f FlowControl) control(flow.Environment) (flow.Control, error) {
	if f.Mode == FlowMaxInflight {
		return flow.Control{Filter: flow.MaxInflight(f.MaxRequestsInflight, f.MaxMutatingRequestsInflight)}, nil
	}
	return flow.Control{Filter: flow.None}, nil
}
