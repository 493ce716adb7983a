package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/load/result"
)

// alpha bounds the chance of a false "regressed", over all gates together.
const alpha = 0.05

// Rule says how a candidate is judged against a base.
type Rule struct {
	// Gates names the figures that are judged: p50, p90, p99, p999, goodput,
	// rejected, failed or watchLagP99.
	Gates []string
	// Tolerance is how many percent worse a latency or the goodput may be.
	Tolerance float64
	// ShareTolerance is how many points higher the rejected or failed share may be.
	ShareTolerance float64
	// Strict makes anything but WithinTolerance a failure.
	Strict bool
}

// DefaultRule gates goodput and rejections beside latency, since shedding load improves a p99.
func DefaultRule() Rule {
	return Rule{Gates: []string{"p50", "p99", "goodput", "rejected"}, Tolerance: 10, ShareTolerance: 1}
}

// metric is a figure of one run.
type metric struct {
	name string
	unit Unit
	// enough is the samples that each run needs before the figure is steady enough to gate.
	enough int64
	read   func(result.Run) (value float64, samples int64)
}

var metrics = []metric{
	{"p50", Milliseconds, 1, func(r result.Run) (float64, int64) { h := r.Totals.Latency.Total; return h.P50Ms, h.Count }},
	{"p90", Milliseconds, 100, func(r result.Run) (float64, int64) { h := r.Totals.Latency.Total; return h.P90Ms, h.Count }},
	{"p99", Milliseconds, 1000, func(r result.Run) (float64, int64) { h := r.Totals.Latency.Total; return h.P99Ms, h.Count }},
	{"p999", Milliseconds, 10_000, func(r result.Run) (float64, int64) { h := r.Totals.Latency.Total; return h.P999Ms, h.Count }},
	{"goodput", PerSecond, 1, func(r result.Run) (float64, int64) { return r.Totals.Achieved(r.MeasuredSeconds), r.Totals.Offered }},
	{"rejected", Percent, 1, func(r result.Run) (float64, int64) {
		return percentOf(r.Totals.Rejections.Total(), r.Totals.Attempts), r.Totals.Attempts
	}},
	{"failed", Percent, 1, func(r result.Run) (float64, int64) {
		return percentOf(r.Totals.Failed+r.Totals.Unsent, r.Totals.Offered), r.Totals.Offered
	}},
	{"watchLagP99", Milliseconds, 1000, func(r result.Run) (float64, int64) {
		var lag result.Histogram
		for _, w := range r.Watches {
			lag = result.MergeHistograms(lag, w.Lag)
		}
		return lag.P99Ms, lag.Count
	}},
}

func percentOf(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// Check refuses a rule that is malformed, or that could never fail with this
// many runs. With a single run on a side there is no verdict, and so no objection.
func (r Rule) Check(baseRuns, candidateRuns int) error {
	gated, err := r.metrics()
	if err != nil {
		return err
	}
	return checkPower(len(gated), baseRuns, candidateRuns)
}

func (r Rule) metrics() ([]metric, error) {
	switch {
	case !(r.Tolerance >= 0 && r.Tolerance < 100):
		return nil, fmt.Errorf("the tolerance must be at least 0%% and under 100%%, not %v%%", r.Tolerance)
	case !(r.ShareTolerance >= 0 && r.ShareTolerance < 100):
		return nil, fmt.Errorf("the tolerance on shares must be at least 0 and under 100 points, not %v", r.ShareTolerance)
	}
	var names []string
	var chosen []metric
	for _, m := range metrics {
		names = append(names, m.name)
		if slices.ContainsFunc(r.Gates, func(gate string) bool { return strings.EqualFold(gate, m.name) }) {
			chosen = append(chosen, m)
		}
	}
	for _, gate := range r.Gates {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(gate, name) }) {
			return nil, fmt.Errorf("there is no gate %q; choose from %s", gate, strings.Join(names, ", "))
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no gate is named; choose from %s", strings.Join(names, ", "))
	}
	return chosen, nil
}

func checkPower(gates, m, n int) error {
	if min(m, n) < 2 || atMost(smallestP(m, n)*float64(gates), alpha) {
		return nil
	}
	needed := 3
	for !atMost(smallestP(needed, needed)*float64(gates), alpha) {
		needed++
	}
	advice := fmt.Sprintf("make %d runs a side", needed)
	if supported := int(alpha * (1 + 1e-9) / smallestP(m, n)); supported > 0 {
		advice += fmt.Sprintf(", or name at most %d with --gate", supported)
	}
	return fmt.Errorf("with %d base and %d candidate runs, this set of gates could never fail, however large the regression; %s", m, n, advice)
}

// worse maps a figure to a scale on which higher is worse and the tolerance is a
// fixed step, and back maps a step on it to a ratio, or to points.
func (m metric) worse(value float64) float64 {
	// The floor keeps a zero finite, and below any real figure.
	logarithm := math.Log(max(value, 1e-9))
	switch m.unit {
	case Percent:
		return value
	case PerSecond:
		return -logarithm
	}
	return logarithm
}

func (m metric) back(step float64) float64 {
	switch m.unit {
	case Percent:
		return step
	case PerSecond:
		return math.Exp(-step)
	}
	return math.Exp(step)
}

// trial is one gate on its way to a verdict.
type trial struct {
	Gate
	metric          metric
	base, candidate []float64 // on the metric's scale
	allowed         float64   // the tolerance on that scale
	// starved says that the base had the samples to gate, and the candidate had not.
	starved bool
}

func (r Rule) newTrial(m metric, base, candidate []result.Run) *trial {
	t := &trial{metric: m, Gate: Gate{Metric: m.name, Unit: m.unit, Verdict: NoVerdict}}
	fewest := int64(math.MaxInt64)
	read := func(runs []result.Run) (values, scaled []float64) {
		for _, run := range runs {
			value, samples := m.read(run)
			values, scaled, fewest = append(values, value), append(scaled, m.worse(value)), min(fewest, samples)
		}
		return values, scaled
	}
	t.BaseRuns, t.base = read(base)
	baseSuffices := fewest >= m.enough
	t.CandidateRuns, t.candidate = read(candidate)
	t.starved = baseSuffices && fewest < m.enough
	t.Base, t.Candidate = median(t.BaseRuns), median(t.CandidateRuns)
	switch m.unit {
	case Percent:
		t.Tolerated, t.allowed = r.ShareTolerance, r.ShareTolerance
	case PerSecond:
		t.Tolerated = 1 - r.Tolerance/100
		t.allowed = m.worse(t.Tolerated)
	default:
		t.Tolerated = 1 + r.Tolerance/100
		t.allowed = m.worse(t.Tolerated)
	}
	switch {
	case fewest == 0:
		t.Note = "a run has no sample of it"
		return t
	case min(len(base), len(candidate)) < 2:
		t.Note = "one run cannot tell a change from noise"
	case fewest < m.enough:
		t.Note = fmt.Sprintf("a run has only %d samples, and this figure needs %d", fewest, m.enough)
	}
	if t.hasRatio() {
		s := newShift(t.candidate, t.base)
		t.Change = new(m.back(s.estimate()))
		if low, high, ok := s.bounds(alpha); ok && min(len(base), len(candidate)) > 1 {
			t.Low, t.High = new(min(m.back(low), m.back(high))), new(max(m.back(low), m.back(high)))
		}
	}
	return t
}

func (t *trial) hasRatio() bool { return t.Unit == Percent || slices.Min(t.BaseRuns) > 0 }

// judge gives each gate its verdict. The unit is the run: the requests within
// one are correlated, so they are never tested.
func (r Rule) judge(base, candidate []result.Run) ([]Gate, Verdict, error) {
	chosen, err := r.metrics()
	if err != nil {
		return nil, "", err
	}
	var all, gated []*trial
	for _, m := range chosen {
		t := r.newTrial(m, base, candidate)
		if all = append(all, t); t.Note == "" {
			gated = append(gated, t)
		}
	}
	if len(gated) == 0 && min(len(base), len(candidate)) > 1 {
		return nil, "", fmt.Errorf("no gate could fail: for %s, %s; make longer runs, or choose others with --gate", all[0].Metric, all[0].Note)
	}
	if err := checkPower(len(gated), len(base), len(candidate)); err != nil {
		return nil, "", err
	}

	ps := make([]float64, len(gated))
	for i, t := range gated {
		ps[i] = pGreater(t.candidate, t.limit())
	}
	verdict := NoVerdict
	for i, p := range holm(ps) {
		gated[i].conclude(p, len(gated))
		if gravity(gated[i].Verdict) > gravity(verdict) {
			verdict = gated[i].Verdict
		}
	}
	gates := make([]Gate, len(all))
	for i, t := range all {
		gates[i] = t.Gate
		// A gate that was asked for, or that the candidate itself switched off, must not pass unseen.
		if verdict == WithinTolerance && t.Note != "" && (t.starved || !slices.Equal(r.Gates, DefaultRule().Gates)) {
			verdict = Inconclusive
		}
	}
	return gates, verdict, nil
}

// limit is the base, made as much worse as is tolerated.
func (t *trial) limit() []float64 {
	limit := slices.Clone(t.base)
	for i := range limit {
		limit[i] += t.allowed + 1e-12 // to be exactly at the tolerance is to be within it
	}
	return limit
}

func (t *trial) conclude(p float64, gates int) {
	t.P = &p
	switch {
	case atMost(p, alpha):
		t.Verdict = Regressed
	// Every gate must pass this for the whole to, so it needs no correction.
	case atMost(pGreater(t.limit(), t.candidate), alpha):
		t.Verdict = WithinTolerance
	default:
		t.Verdict = Inconclusive
	}
	s := newShift(t.candidate, t.base)
	if low, _, ok := s.bounds(alpha / float64(gates)); ok && t.hasRatio() {
		t.Detectable = new(t.metric.back(t.allowed + s.estimate() - low))
	}
}

func gravity(v Verdict) int {
	return slices.Index([]Verdict{NoVerdict, WithinTolerance, Inconclusive, Regressed}, v)
}
