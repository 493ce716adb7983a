package measure

import (
	"slices"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// backlogGrowth is in objects a second. Only an await has it.
func backlogGrowth(s Selection, limit float64) Reading {
	switch {
	case s.timing.Uncounted.Count > 0:
		return s.timing.unknown()
	case s.await == nil || s.await.BacklogGrowthPerSecond == nil:
		return Reading{}
	}
	return s.earned(Reading{Value: *s.await.BacklogGrowthPerSecond, Samples: s.await.Expected, Note: s.await.Pace()}, s.timing, Max, limit)
}

// FallsBehind reports whether an await's backlog kept growing, in a profile that does not say how fast it may.
func FallsBehind(profile *profiles.Profile, l *result.Lifecycle) bool {
	return l != nil && l.FallingBehind && !slices.ContainsFunc(profile.Spec.Thresholds, func(t profiles.Threshold) bool {
		return t.BacklogGrowth != nil && t.SelectsAwait(l.Objects, l.Name, string(l.After))
	})
}
