package bench

import (
	"slices"

	"github.com/cpload/kubectl-cpload/profiles"
)

// NewSweep returns a sweep over the named flags, with no points yet.
func NewSweep(flags []string) *Sweep {
	return &Sweep{APIVersion: profiles.APIVersion, Kind: sweepKind, Flags: slices.Clone(flags), Points: []Point{}}
}

// Outcome is that of the point that fared worst.
func (s *Sweep) Outcome() Outcome {
	if s.Interrupted {
		return Interrupted
	}
	for _, outcome := range []Outcome{Interrupted, Incomplete, FellBehind, ThresholdFailed, NothingSucceeded} {
		if slices.ContainsFunc(s.Points, func(p Point) bool { return p.Result.Outcome() == outcome }) {
			return outcome
		}
	}
	return Passed
}
