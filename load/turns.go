package load

import (
	"context"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Steady reports whether the load is the same throughout, and depends on nothing that happens while none is sent. That takes
// open loops that stay below their clients' QPS, since a token bucket fills in a rest. Only such a load can take turns.
func (p *Plan) Steady() bool {
	spec, sends := p.Profile.Spec, false
	for _, stage := range spec.Stages {
		if stage.RampTo != nil || stage.Scale != spec.Stages[0].Scale {
			return false
		}
	}
	for _, g := range spec.Clients {
		if g.Concurrency > 0 || g.Total > 0 || len(g.Stages) > 0 || nearItsQPS(g, p.checked.Stages.Peak()) {
			return false
		}
		sends = sends || g.Rate > 0
	}
	return sends && len(p.Behaviours) == 0 && p.Profile.LongestAwait() == 0
}

// nearItsQPS leaves room for arrivals that come in bursts.
func nearItsQPS(g profiles.Group, level float64) bool {
	return g.QPS > 0 && float64(g.Rate)*level > 0.8*float64(g.QPS)*float64(g.Count)
}

// TakeTurns has Run rest after each length of load, so that another session can send meanwhile. The run's
// clock stands still in a rest, but a request's does not. Run calls ready when set-up is done, and starts once
// that has returned. The plan must be [Plan.Steady].
func (s *Session) TakeTurns(length, rest time.Duration, ready func()) {
	s.turns = schedule.Turns{Length: length, Rest: rest, Load: s.plan.Stages.Duration()}
	s.ready = func(context.Context) (time.Time, error) {
		ready()
		return time.Time{}, nil
	}
}

// placeSamples moves the server's samples, which are taken by the wall clock, to the run's.
func (s *Session) placeSamples(run *result.Run) {
	for _, server := range run.Server {
		for i, sample := range server.Samples {
			if s.turns.Length > 0 {
				server.Samples[i].AtSeconds = s.turns.Offset(time.Duration(sample.AtSeconds * float64(time.Second))).Seconds()
			}
		}
	}
}
