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
	// Gates names the figures that are judged, from GateNames. "all" is the totals, every series, watch lag, the timings,
	// the costs and the thresholds. The others are one figure of a whole run each.
	Gates []string
	// Tolerance is how many percent worse a time, a size or the goodput may be.
	Tolerance float64
	// ShareTolerance is how many points higher a share, such as the failed requests, may be.
	ShareTolerance float64
	// Strict makes anything but WithinTolerance a failure.
	Strict bool
}

const allGates = "all"

// GateNames returns the names that a Rule takes.
func GateNames() []string {
	names := []string{allGates}
	for _, m := range measure.Catalogue {
		if m.Role != measure.NoGate {
			names = append(names, string(m.Name))
		}
	}
	return names
}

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

// names returns the Gates once each, in the order and spelling of GateNames.
func (r Rule) names() ([]string, error) {
	gateNames := GateNames()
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
	return slices.DeleteFunc(gateNames, func(name string) bool { return !among(r.Gates, name) }), nil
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

// choose returns the figures that the names select, and marks those that are required.
func choose(names []string, figures []*figureSeries) (chosen []*figureSeries) {
	for _, f := range figures {
		named := f.ofWholeRun() && slices.Contains(names, string(f.metric.Name))
		switch {
		case named:
			f.required = true
		case names[0] != allGates || !f.judgedByDefault():
			continue
		case f.ofWholeRun() && f.isThinTail():
			// Too unsteady to be shown within tolerance, but a stall that spares nine requests in ten shows only here.
			f.needs = f.metric.Percentile.Needs(1)
		case f.ofWholeRun():
			f.required = f.metric.Role == measure.Required
		}
		chosen = append(chosen, f)
	}
	return chosen
}

func (f *figureSeries) judgedByDefault() bool {
	switch {
	case f.neverMeasured(), f.givesWayToTail():
		return false
	case !f.ofWholeRun():
		return f.needs == 1 || f.hasEnough()
	case f.metric.Role == measure.Cost:
		return f.fewest() > 0
	}
	return f.metric.Role == measure.Required
}

func (f *figureSeries) givesWayToTail() bool { return f.tail != nil && f.tail.hasEnough() }

// isThinTail reports whether this is a p99 for which its p90 stands in.
func (f *figureSeries) isThinTail() bool { return f.metric.Percentile == measure.P99 && !f.hasEnough() }

// newGate returns a gate with no figures yet, and its tolerance as a difference of scores.
func (r Rule) newGate(f *figureSeries) (g Gate, allowed float64) {
	g = Gate{Subject: f.Subject, Metric: string(f.metric.Name), Unit: f.metric.Unit, Verdict: NoVerdict, Tolerated: 1 + r.Tolerance/100}
	switch {
	case g.Unit == Percent:
		g.Tolerated = r.ShareTolerance
	case f.metric.HigherIsBetter:
		g.Tolerated = 1 - r.Tolerance/100
	}
	return g, f.scale().score(g.Tolerated) + 1e-12 // to be exactly at the tolerance is to be within it
}
