package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/internal/stats"
)

// alpha bounds the chance of a false "regressed", over all gates together.
const alpha = 0.05

// Rule says how a candidate is judged against a base.
type Rule struct {
	// Gates names the figures that are judged. "all" is the totals, every series, watch lag, the timings, the
	// server's cost and the thresholds. The others are one figure of a whole run each: p50, p90, p99, p999,
	// goodput, rejected, failed, watchLagP99, serverCPUPerRequest and serverPeakMemory.
	Gates []string
	// Tolerance is how many percent worse a time, a size or the goodput may be.
	Tolerance float64
	// ShareTolerance is how many points higher a share, such as the failed requests, may be.
	ShareTolerance float64
	// Strict makes anything but WithinTolerance a failure.
	Strict bool
}

const allGates = "all"

var (
	gateNames = []string{allGates, "p50", "p90", "p99", "p999", goodputMetric, rejectedMetric, failedMetric, "watchLagP99", cpuMetric, memoryMetric}
	// classicGates are the first release's default. Named together, they pass without a p99 that has too few samples, as they did there.
	classicGates = []string{"p50", "p99", goodputMetric, rejectedMetric}
)

// DefaultRule gates everything, with a tolerance of 10%, or of one point for a share.
func DefaultRule() Rule { return Rule{Gates: []string{allGates}, Tolerance: 10, ShareTolerance: 1} }

// Check refuses a rule that is malformed, or that could never fail with this
// many runs. With a single run on a side there is no verdict, and so no objection.
func (r Rule) Check(baseRuns, candidateRuns int) error {
	names, err := r.names()
	if err != nil {
		return err
	}
	return checkPower(len(names) > 1 || names[0] == allGates, baseRuns, candidateRuns)
}

// names returns the Gates once each, in the order and spelling of gateNames.
func (r Rule) names() ([]string, error) {
	switch {
	case !(r.Tolerance >= 0 && r.Tolerance < 100):
		return nil, fmt.Errorf("the tolerance must be at least 0%% and under 100%%, not %v%%", r.Tolerance)
	case !(r.ShareTolerance >= 0 && r.ShareTolerance < 100):
		return nil, fmt.Errorf("the tolerance on shares must be at least 0 and under 100 points, not %v", r.ShareTolerance)
	case len(r.Gates) == 0:
		return nil, fmt.Errorf("no gate is named; choose from %s", strings.Join(gateNames, ", "))
	}
	among := func(names []string, name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	}
	for _, gate := range r.Gates {
		if !among(gateNames, gate) {
			return nil, fmt.Errorf("there is no gate %q; choose from %s", gate, strings.Join(gateNames, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(gateNames), func(name string) bool { return !among(r.Gates, name) }), nil
}

// checkPower allows, with several gates, for the relabelling that swaps the sides:
// on a gate that is well within tolerance it can outdo any regression.
func checkPower(several bool, m, n int) error {
	smallestP := 1 / stats.Relabellings(m, n)
	oneSuffices := stats.AtMost(smallestP, alpha)
	if min(m, n) < 2 || stats.AtMost(2*smallestP, alpha) || oneSuffices && !several {
		return nil
	}
	advice := "make 3 runs a side"
	if several {
		advice = "make 4 runs a side, or better 5"
	}
	if oneSuffices {
		advice += ", or name one figure with --gate"
	}
	return fmt.Errorf("with %d base and %d candidate runs, this set of gates could never fail, however large the regression; %s", m, n, advice)
}

// choose returns the tracks that the names select, and marks those that are required.
func choose(names []string, tracks []*track) (chosen []*track) {
	replaced := map[*track]bool{} // each p99 whose p90 stands in for it
	for _, t := range tracks {
		whole := t.Subject == Subject{}
		if t.higher != nil {
			replaced[t.higher] = t.higher.fewest() < t.higher.needs
		}
		switch {
		case whole && slices.Contains(names, t.metric):
			t.required = !slices.Equal(names, classicGates) || t.fewest() >= t.needs
		case names[0] != allGates, slices.Max(t.samples) == 0, t.higher != nil && !replaced[t.higher],
			whole && (t.metric == "p999" || t.metric == "watchLagP99"), t.ofServer() && t.fewest() == 0:
			continue
		case whole && replaced[t]:
			// Too unsteady to be shown within tolerance, but a stall that spares nine requests in ten shows only here.
			t.needs = measure.P99.Needs(1)
		case whole:
			t.required = !t.ofServer()
		case t.needs > 1 && t.fewest() < t.needs:
			continue
		}
		chosen = append(chosen, t)
	}
	return chosen
}

// newGate returns a gate with no figures yet, and its tolerance on the scale of [Unit.worse].
func (r Rule) newGate(t *track) (g Gate, allowed float64) {
	g = Gate{Subject: t.Subject, Metric: t.metric, Unit: t.unit, Verdict: NoVerdict, Tolerated: 1 + r.Tolerance/100}
	switch t.unit {
	case Percent:
		g.Tolerated = r.ShareTolerance
	case PerSecond:
		g.Tolerated = 1 - r.Tolerance/100
	}
	return g, t.unit.worse(g.Tolerated) + 1e-12 // to be exactly at the tolerance is to be within it
}
