package bench

import (
	"cmp"
	"math"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/internal/stats"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

// mostRunsNeeded stands for a decision that is out of reach, as that on a change right at the tolerance is.
const mostRunsNeeded = 1000

// leansToRegression reports whether a gate that is not shown to have regressed looks far worse all the same. Far is twice
// what is tolerated, or ten points more of a share. Either most of the candidate's runs are that far beyond every run of
// the base, or all of the interval is half as far beyond the tolerance. Noise alone hardly ever does either.
func (t *gateTest) leansToRegression() bool {
	far := math.Ln2
	if t.Unit == Percent {
		far = 10
	}
	return stats.Median(t.candidate)-slices.Max(t.base) > t.allowed+far || t.shift.Bounded && t.least > t.allowed+far/2
}

// runsNeeded takes the change to stay as it is, and its uncertainty to shrink with the root of the runs.
func (t *gateTest) runsNeeded() int {
	distance, margin := t.allowed-t.shift.Estimate, t.shift.High-t.shift.Estimate
	if distance < 0 {
		margin = t.margin
	}
	made := float64(min(len(t.base), len(t.candidate)))
	needed := math.Ceil(made * margin * margin / (distance * distance))
	if !(needed < mostRunsNeeded) {
		return mostRunsNeeded
	}
	return int(max(needed, made+1))
}

// Undecided returns the gate that the verdict waits for, unless there is a verdict or more runs would bring none.
func (c *Comparison) Undecided() (Gate, bool) {
	open := slices.DeleteFunc(slices.Clone(c.Gates), func(g Gate) bool { return g.RunsNeeded == 0 })
	if c.Verdict != Inconclusive || len(open) == 0 {
		return Gate{}, false
	}
	// One regression decides, but to be within tolerance takes every gate.
	byRuns := func(a, b Gate) int { return cmp.Compare(a.RunsNeeded, b.RunsNeeded) }
	if beyond := slices.DeleteFunc(slices.Clone(open), func(g Gate) bool { return !g.looksWorse() }); len(beyond) > 0 {
		return slices.MinFunc(beyond, byRuns), true
	}
	return slices.MaxFunc(open, byRuns), true
}

// OutOfReach reports whether no sensible number of runs would decide the gate.
func (g Gate) OutOfReach() bool { return g.RunsNeeded >= mostRunsNeeded }

// looksWorse reports whether the change itself is beyond the tolerance, whatever its interval.
func (g Gate) looksWorse() bool {
	if g.Change != nil && measure.Find(g.Metric).HigherIsBetter {
		return *g.Change < g.Tolerated
	}
	return g.Change != nil && *g.Change > g.Tolerated
}

// leaning names the first few gates that lean to a large regression, and is empty if none does.
func (c *Comparison) leaning() string {
	return figure.Some(fold.Map(slices.DeleteFunc(slices.Clone(c.Gates), func(g Gate) bool { return !g.Leans }), Gate.Name), 3)
}
