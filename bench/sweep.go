package bench

import (
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/profiles"
)

// NewSweep returns a sweep over the named flags, with no points yet.
func NewSweep(flags []string) *Sweep {
	return &Sweep{APIVersion: profiles.APIVersion, Kind: sweepKind, Flags: slices.Clone(flags), Points: []Point{}}
}

// Label names a point by its values, as in "qps=5, burst=10".
func (s *Sweep) Label(point Point) string {
	settings := make([]string, len(s.Flags))
	for i, flag := range s.Flags {
		settings[i] = flag + "=" + point.Values[i]
	}
	return strings.Join(settings, ", ")
}
