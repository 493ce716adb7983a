package bench

import (
	"fmt"
	"math"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/internal/stats"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Subject is the part of a run that a gate is about. The zero Subject is the whole run.
type Subject = measure.Subject

// Gate compares one figure of each run.
type Gate struct {
	Subject
	// Metric is one of the names that a Rule takes, or watchLagP50, watchLagP90, missedEvents, unfinished or threshold.
	Metric string `json:"metric"`
	// Threshold is the name of a Check. Base and Candidate are then the worst of the runs, and Tolerated is its limit.
	Threshold string `json:"threshold,omitempty"`
	Unit      Unit   `json:"unit"`
	// BaseRuns and CandidateRuns hold the figure of each run; Base and Candidate are their medians or, of runs
	// in pairs, their means over the pairs that count, which are geometric unless Unit is Percent.
	Base          float64   `json:"base"`
	Candidate     float64   `json:"candidate"`
	BaseRuns      []float64 `json:"baseRuns"`
	CandidateRuns []float64 `json:"candidateRuns"`

	// The changes below are ratios of candidate to base, or, when Unit is Percent,
	// differences in points. One that cannot be worked out is absent.

	// Change is that from Base to Candidate, and Low to High its 90% interval.
	Change *float64 `json:"change,omitempty"`
	Low    *float64 `json:"low,omitempty"`
	High   *float64 `json:"high,omitempty"`
	// Tolerated is the worst change that is no regression, such as 1.1, or 0.9 for goodput.
	Tolerated float64 `json:"tolerated"`
	// Detectable is the smallest change that runs this noisy could have shown to be one.
	Detectable *float64 `json:"detectable,omitempty"`
	// P is the one-sided p-value of a regression, allowing for all the gates.
	P *float64 `json:"p,omitempty"`

	Verdict Verdict `json:"verdict"`
	// Improved says that the candidate is shown to be better by more than the tolerance.
	Improved bool `json:"improved"`
	// Leans says that an inconclusive gate looks so much worse that the comparison fails.
	Leans bool `json:"leans,omitempty"`
	// RunsNeeded is about how many runs a side, in all, would decide a gate that the verdict waits for.
	RunsNeeded int `json:"runsNeeded,omitempty"`
	// Note says why a gate has no verdict, or why a threshold failed.
	Note string `json:"note"`
}

// Name reads like "p50", or like "p99 of writers patch config in peak".
func (g Gate) Name() string {
	switch {
	case g.Threshold != "":
		return "the threshold " + g.Threshold
	case g.Subject == Subject{}:
		return g.Metric
	}
	return g.Metric + " of " + g.Words()
}

// FormatChange prints one of the gate's changes: a ratio as a signed percentage or a factor, and that of a share as points.
func (g Gate) FormatChange(change *float64) string {
	if change == nil {
		return figure.Unmeasured
	}
	v, unit := (*change-1)*100, "%"
	if g.Unit == Percent {
		v, unit = *change, "pt"
	} else if *change >= 2 {
		return figure.ThreeDigits(*change) + "×"
	}
	if math.Abs(v) < 1e-6 {
		return "0" + unit
	}
	return fmt.Sprintf("%+.1f%s", v, unit)
}

// Interval reads like "-3.0% to +14.2%".
func (g Gate) Interval() string {
	if g.Low == nil || g.High == nil {
		return figure.Unmeasured
	}
	return g.FormatChange(g.Low) + " to " + g.FormatChange(g.High)
}

// setChange takes differences of scores. There is no ratio to a base of zero.
func (g *Gate) setChange(on scale, s stats.Shift) {
	if g.Unit != Percent && slices.Min(g.BaseRuns) <= 0 {
		return
	}
	g.Change = new(on.value(s.Estimate))
	if s.Bounded {
		low, high := on.value(s.Low), on.value(s.High)
		g.Low, g.High = new(min(low, high)), new(max(low, high))
	}
}

// gateTest is one gate on its way to a verdict.
type gateTest struct {
	Gate
	scale           scale
	base, candidate []float64 // as scores
	allowed         float64
	shift           stats.Shift
	pairs           stats.Paired
	// least is the low end of an interval that allows neither for the other gates nor for other looks.
	least float64
	// margin is how far beyond the tolerance a change must lie to be shown a regression.
	margin float64
	// required says that a verdict of WithinTolerance needs this gate to be within it.
	required bool
}

func (r Rule) newGateTest(f *figureSeries, baseRuns int, runs design) *gateTest {
	t := &gateTest{scale: f.scale(), required: f.required}
	t.Gate, t.allowed = r.newGate(f)
	t.BaseRuns, t.CandidateRuns = f.values[:baseRuns:baseRuns], f.values[baseRuns:]
	t.Base, t.Candidate = stats.Median(t.BaseRuns), stats.Median(t.CandidateRuns)
	t.base, t.candidate = fold.Map(t.BaseRuns, t.scale.score), fold.Map(t.CandidateRuns, t.scale.score)
	// A candidate must not pass by switching a gate off. A rare series may miss one run by chance.
	inCandidate := slices.Max(f.samples[baseRuns:])
	if f.ofWholeRun() {
		inCandidate = f.fewest()
	}
	t.required = t.required || slices.Min(f.samples[:baseRuns]) >= f.needs && inCandidate < f.needs
	single := min(len(t.base), len(t.candidate)) < 2
	switch {
	case f.fewest() == 0:
		t.Note = "a run has no sample of it"
		return t
	case single:
		t.Note = "one run cannot tell a change from noise"
	case f.fewest() < f.needs:
		t.Note = fmt.Sprintf("a run has only %d samples, and this figure needs %d", f.fewest(), f.needs)
	}
	runs.estimate(t)
	t.setChange(t.scale, t.shift)
	return t
}

func (t *gateTest) conclude(worse, better stats.Test) {
	t.P, t.Improved = &worse.P, stats.AtMost(better.P, alpha)
	switch {
	case stats.AtMost(worse.P, alpha):
		t.Verdict = Regressed
	// Every required gate must pass this for the whole to, so it needs no correction.
	case t.Improved || t.shift.Bounded && t.shift.High <= t.allowed:
		t.Verdict = WithinTolerance
	default:
		t.Verdict = Inconclusive
		// A gate that looks regressed, but for the number of gates, must not pass unseen.
		t.Leans = t.leansToRegression()
		t.required = t.required || t.Leans || t.least > t.allowed
	}
	t.margin = worse.Margin
	if detectable := t.scale.value(t.allowed + worse.Margin); t.Change != nil && !math.IsInf(detectable, 0) {
		t.Detectable = &detectable
	}
}

// judge gives each gate its verdict.
func (r Rule) judge(base, candidate *Result, pairing *Pairing) ([]Gate, Verdict, error) {
	names, err := r.names()
	if err != nil {
		return nil, "", err
	}
	figures := choose(names, figuresOf(slices.Concat(base.Runs, candidate.Runs)))
	all, err := r.test(figures, len(base.Runs), len(candidate.Runs), pairing)
	if err != nil {
		return nil, "", err
	}
	var limits []Gate
	if names[0] == allGates {
		limits = thresholdGates(base.Runs, candidate)
	}
	return append(fold.Map(all, func(t *gateTest) Gate { return t.Gate }), limits...), overall(all, limits), nil
}

// test takes figures of m base runs and then n candidate runs.
func (r Rule) test(figures []*figureSeries, m, n int, pairing *Pairing) ([]*gateTest, error) {
	runs := newDesign(m, n, pairing)
	all := fold.Map(figures, func(f *figureSeries) *gateTest { return r.newGateTest(f, m, runs) })
	judged := slices.DeleteFunc(slices.Clone(all), func(t *gateTest) bool { return t.Note != "" })
	if len(judged) == 0 && min(m, n) > 1 {
		why := "the runs measured nothing"
		if len(all) > 0 {
			why = "for " + all[0].Name() + ", " + all[0].Note
		}
		return nil, fmt.Errorf("no gate could fail: %s; make longer runs, or choose others with --gate", why)
	}
	if err := checkPower(len(judged) > 1, m, n); err != nil {
		return nil, err
	}
	worse := runs.test(judged, worsened)
	better := slices.Repeat([]stats.Test{{P: 1}}, len(judged))
	if slices.ContainsFunc(judged, func(t *gateTest) bool { return t.shift.Estimate < -t.allowed }) {
		better = runs.test(judged, improved)
	}
	for i, t := range judged {
		t.conclude(worse[i], better[i])
	}
	for _, t := range awaited(all) {
		if t.Verdict == Inconclusive {
			t.RunsNeeded = t.runsNeeded()
		}
	}
	return all, nil
}

// overall lets any gate find a regression. To be within tolerance takes every required gate.
func overall(all []*gateTest, limits []Gate) Verdict {
	some := func(is func(*gateTest) bool) bool { return slices.ContainsFunc(all, is) }
	switch {
	case some(func(t *gateTest) bool { return t.Verdict == Regressed }), slices.ContainsFunc(limits, func(g Gate) bool { return g.Verdict == Regressed }):
		return Regressed
	case !some(func(t *gateTest) bool { return t.Verdict != NoVerdict }):
		return NoVerdict
	case len(awaited(all)) > 0:
		return Inconclusive
	}
	return WithinTolerance
}

// awaited returns the gates that keep the whole from being within tolerance.
func awaited(all []*gateTest) []*gateTest {
	// A profile of watches alone has no totals to rest on.
	hasTotals := slices.ContainsFunc(all, func(t *gateTest) bool { return t.required && t.Subject == Subject{} })
	return slices.DeleteFunc(slices.Clone(all), func(t *gateTest) bool {
		return t.Verdict == WithinTolerance || !t.required && (hasTotals || t.Verdict != Inconclusive)
	})
}

// thresholdGates holds both sides to the candidate's thresholds. These are limits that someone chose, so no test is needed.
func thresholdGates(base []result.Run, candidate *Result) []Gate {
	side := func(runs []result.Run) (each [][]Check, worst []Check) {
		each = fold.Map(runs, func(run result.Run) []Check { return checkRun(&candidate.Profile, run) })
		worst = each[0]
		for _, checks := range each[1:] {
			worst = worstChecks(worst, checks)
		}
		return each, worst
	}
	inBase, before := side(base)
	inCandidate, after := side(candidate.Runs)
	gates := make([]Gate, len(after))
	for i, c := range after {
		observed := func(checks []Check) float64 { return checks[i].Observed }
		g := Gate{
			Metric: "threshold", Threshold: c.Name, Unit: c.Unit, Base: before[i].Observed, Candidate: c.Observed, Tolerated: c.Limit,
			BaseRuns: fold.Map(inBase, observed), CandidateRuns: fold.Map(inCandidate, observed), Verdict: WithinTolerance, Note: c.Note,
		}
		switch {
		case c.Passed:
			g.Improved = !before[i].Passed
		case before[i].Passed:
			g.Verdict = Regressed
		default:
			g.Verdict, g.Note = NoVerdict, "it failed before as well"
		}
		gates[i] = g
	}
	return gates
}
