package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/internal/stats"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// FewestEarlier is how many earlier results it takes to know a figure's noise in a trend.
const FewestEarlier = 3

// Trend judges the newest of a history of results against those before it.
type Trend struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Verdict    Verdict `json:"verdict"`
	// Alpha bounds the chance of a false Regressed, if the noise of each figure's logarithm is normal.
	Alpha float64 `json:"alpha"`
	// Points has one entry for each result, oldest first.
	Points   []TrendPoint     `json:"points"`
	Gates    []TrendGate      `json:"gates"`
	Warnings []result.Warning `json:"warnings"`
	// Newest is the last point's whole result. Of the others a trend keeps only the figures.
	Newest *Result `json:"newest"`
}

// TrendPoint is one result of a history.
type TrendPoint struct {
	// Name is made of the labels in which the results differ. Without any it is the Source, such as a file.
	Name      string            `json:"name"`
	Source    string            `json:"source"`
	StartedAt time.Time         `json:"startedAt"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Version is that of the cluster, and is empty for the core.
	Version string `json:"version"`
}

// TrendGate is one figure's history. In its Gate the candidate is the newest result, and the base is the level
// since the last shift. A threshold has no history: its base is the last result in which it held.
type TrendGate struct {
	Gate
	// Values has an entry for each point that has the figure.
	Values []TrendValue `json:"values"`
	Shifts []TrendShift `json:"shifts"`
	// WorseSince is set if the figure has stepped or drifted away from a better level, which is then the base.
	// It is the point from which to judge, if that is meant.
	WorseSince *int `json:"worseSince,omitempty"`
}

// TrendValue is the median of a result's runs. Point is an index in the trend's Points.
type TrendValue struct {
	Point int     `json:"point"`
	Value float64 `json:"value"`
}

// TrendShift is a lasting change of level, larger than the tolerance. Point is the first that has the new level.
type TrendShift struct {
	Point  int     `json:"point"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}

// NewTrend orders results by their start, and judges the newest. It refuses results of different loads.
// An earlier one that is interrupted or invalid is left out, with a warning. The rule's Strict is not used.
func NewTrend(rule Rule, results ...Side) (*Trend, error) {
	names, err := rule.names()
	if err = cmp.Or(err, checkHistory(results)); err != nil {
		return nil, err
	}
	results = oldestFirst(results)
	t := &Trend{
		APIVersion: profiles.APIVersion, Kind: trendKind, Verdict: NoVerdict, Alpha: alpha,
		Gates: []TrendGate{}, Warnings: []result.Warning{}, Newest: results[len(results)-1].Result,
	}
	results = t.admit(results)
	t.Points = trendPoints(results)

	// A run that was cut short has figures of another load.
	judged := t.Newest.wholeRuns()
	var runs []result.Run
	var starts []int
	for _, side := range results {
		if side.Result.wholeRuns() {
			runs, starts = append(runs, side.Result.Runs...), append(starts, len(runs))
		}
	}
	if len(runs) == 0 {
		return t, nil
	}
	figures := figuresOf(runs)
	for _, f := range figures {
		f.byResult(starts)
	}
	figures = choose(names, figures)
	usual := usualNoise(figures)
	tests := make([]*gateTest, len(figures))
	for i, f := range figures {
		g := rule.judgeNewest(f, judged, alpha/float64(len(figures)), usual[f.metric.Percentile])
		t.Gates, tests[i] = append(t.Gates, g), &gateTest{Gate: g.Gate, required: f.required && g.Verdict != NoVerdict}
	}
	var limits []Gate
	if names[0] == allGates && judged && len(results) > 1 {
		limits = thresholdsOverTime(results[:len(results)-1], t.Newest)
	}
	for _, g := range limits {
		t.Gates = append(t.Gates, TrendGate{Gate: g, Values: []TrendValue{}, Shifts: []TrendShift{}})
	}
	t.Verdict = overall(tests, limits)
	return t, nil
}

func oldestFirst(results []Side) []Side {
	return slices.SortedStableFunc(slices.Values(results), func(a, b Side) int { return a.Result.Runs[0].StartedAt.Compare(b.Result.Runs[0].StartedAt) })
}

// Since leaves out the results that started before the one of that name, so that a trend accepts what changed by then.
// The name is the one that a trend shows, the result's Label, or one of its labels as KEY=VALUE or VALUE.
func Since(name string, results []Side) ([]Side, error) {
	for _, side := range results {
		if err := checkWhole(side); err != nil {
			return nil, err
		}
	}
	results = oldestFirst(results)
	points := trendPoints(results)
	for i, point := range points {
		file := filepath.Base(point.Source)
		names := []string{point.Name, point.Source, file, strings.TrimSuffix(file, filepath.Ext(file))}
		for key, value := range point.Labels {
			names = append(names, key+"="+value, value)
		}
		if slices.Contains(names, name) {
			return results[i:], nil
		}
	}
	slices.Reverse(points)
	return nil, fmt.Errorf("no result is named %q; the newest are %s", name, figure.Some(fold.Map(points, func(p TrendPoint) string { return p.Name }), 3))
}

// thresholdsOverTime sets each of the newest's thresholds against the last result in which it held, so that it fails until it is mended.
func thresholdsOverTime(earlier []Side, newest *Result) (gates []Gate) {
	neverHeld := func(g Gate) bool { return g.Verdict == NoVerdict }
	for _, side := range slices.Backward(earlier) {
		against := thresholdGates(side.Result.Runs, newest)
		if gates == nil {
			gates = against
		}
		for i, g := range against {
			if neverHeld(gates[i]) && g.Verdict == Regressed {
				gates[i] = g
			}
		}
		if !slices.ContainsFunc(gates, neverHeld) {
			break
		}
	}
	return gates
}

func (r *Result) wholeRuns() bool {
	return r.Valid() && !slices.ContainsFunc(r.Runs, func(run result.Run) bool { return run.Aborted != nil })
}

func checkHistory(results []Side) error {
	if len(results) == 0 {
		return errors.New("there is no result to make a trend of")
	}
	source := runSources{}
	for _, side := range results {
		if err := cmp.Or(checkWhole(side), source.add(side)); err != nil {
			return err
		}
		if difference := workDifference(results[0].Result, side.Result, false); difference != "" {
			return fmt.Errorf("%s and %s cannot be in one trend: %s; give only the results since that changed", results[0].Label, side.Label, difference)
		}
	}
	return nil
}

// admit returns the results that belong in the trend, and warns of what a reader should know of them.
func (t *Trend) admit(results []Side) (kept []Side) {
	warn := func(code, format string, args ...any) {
		t.Warnings = append(t.Warnings, result.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	for i, side := range results {
		if i < len(results)-1 && !side.Result.wholeRuns() {
			warn("left-out", "%s is left out: %s", side.Label, side.Result.ruleOnRuns().why)
		} else {
			kept = append(kept, side)
		}
	}
	differ := func(trait func(*Result) string) bool {
		return slices.ContainsFunc(kept, func(s Side) bool { return trait(s.Result) != trait(t.Newest) })
	}
	// A host's name is no sign: a CI system gives each job a new one.
	if differ(func(r *Result) string { return fmt.Sprint(r.Host.OS, r.Host.Arch, r.Host.CPUs) }) {
		warn("hosts-differ", "the results were made on different kinds of host, and no test repairs drift between machines")
	}
	if differ(func(r *Result) string { return r.Target.Context }) {
		warn("targets-differ", "the results come from different contexts, which may be different clusters")
	}
	if differ(func(r *Result) string { return r.Tool.Version }) {
		warn("tools-differ", "the results were measured by different versions of cpload")
	}
	return kept
}

func trendPoints(results []Side) []TrendPoint {
	shared := sharedLabels(results)
	return fold.Map(results, func(side Side) TrendPoint {
		r := side.Result
		return TrendPoint{cmp.Or(unlike(r.Labels, shared), side.Label), side.Label, r.Runs[0].StartedAt, r.Labels, clusterVersion(r)}
	})
}

// byResult turns a series of runs into one of results, whose runs begin at starts.
func (f *figureSeries) byResult(starts []int) {
	ends := append(slices.Clone(starts[1:]), len(f.values))
	for i, from := range starts {
		f.values[i], f.samples[i] = stats.Median(f.values[from:ends[i]]), slices.Min(f.samples[from:ends[i]])
	}
	f.values, f.samples = f.values[:len(starts)], f.samples[:len(starts)]
}

// usualNoise returns how much each percentile typically varies from one result to the next, over all the figures. Among dozens
// of short histories one is always smooth by chance, and would make its own noise look like a change.
func usualNoise(figures []*figureSeries) map[measure.Percentile]float64 {
	steps := map[measure.Percentile][]float64{}
	for _, f := range figures {
		for i := 1; i < len(f.values) && f.metric.Percentile > 0; i++ {
			if min(f.samples[i-1], f.samples[i]) >= f.needs {
				steps[f.metric.Percentile] = append(steps[f.metric.Percentile], math.Abs(f.scale().score(f.values[i])-f.scale().score(f.values[i-1])))
			}
		}
	}
	usual := map[measure.Percentile]float64{}
	for p, sizes := range steps {
		const medianStep = 0.954 // in standard deviations, between two normal values
		usual[p] = stats.Median(sizes) / medianStep
	}
	return usual
}

// judgeNewest tests the last of the series' values as an outlier, and as the end of a step or a drift, at the chance that is this gate's part of alpha.
// Unless judged is set, the newest result is not among the values.
func (r Rule) judgeNewest(f *figureSeries, judged bool, chance, usual float64) TrendGate {
	gate, allowed := r.newGate(f)
	on := f.scale()
	g := TrendGate{Gate: gate, Values: []TrendValue{}, Shifts: []TrendShift{}}
	g.BaseRuns, g.CandidateRuns = []float64{}, []float64{}
	last := len(f.values) - 1
	for i, v := range f.values {
		if f.samples[i] < f.needs {
			continue
		}
		if g.Values = append(g.Values, TrendValue{i, v}); judged && i == last {
			g.Candidate, g.CandidateRuns = v, []float64{v}
		} else {
			g.BaseRuns = append(g.BaseRuns, v)
		}
	}
	if len(g.BaseRuns) < FewestEarlier {
		if len(g.BaseRuns) > 0 {
			g.Base = stats.Median(g.BaseRuns)
		}
		g.Note = fmt.Sprintf("it takes %d earlier results with enough samples", FewestEarlier)
		return g
	}
	// A share that has always been zero still moves by a whole request at a time.
	leastNoise := max(0.01, 0.75*usual)
	if on.Unit == Percent {
		leastNoise = max(leastNoise, 100/float64(max(f.samples[last], 1)))
	}
	noise, scores := stats.Noise{Allowed: allowed, Least: leastNoise, Chance: chance}, fold.Map(g.BaseRuns, on.score)
	history := noise.History(scores)
	for i, s := range history.Stretches[1:] {
		g.Shifts = append(g.Shifts, TrendShift{g.Values[s.From].Point, on.value(history.Stretches[i].Level), on.value(s.Level)})
	}
	g.Base, g.BaseRuns = on.value(history.Level()), g.BaseRuns[history.Stretches[len(history.Stretches)-1].From:]
	if len(g.CandidateRuns) == 0 {
		g.Note = "the newest result has too few samples of it"
		return g
	}
	step, margin := on.score(g.Candidate)-history.Level(), history.Margin(alpha)
	g.setChange(on, stats.Shift{Estimate: step, Low: step - margin, High: step + margin, Bounded: true})
	g.P, g.Improved = new(min(history.Chance(step-allowed)*alpha/chance, 1)), history.Chance(-step-allowed) <= chance
	if detectable := on.value(allowed + history.Margin(chance)); !math.IsInf(detectable, 0) {
		g.Detectable = &detectable
	}
	worsening, lasts := noise.Lasting(append(scores, on.score(g.Candidate)))
	switch {
	case lasts:
		g.Verdict, g.WorseSince, g.Base, g.Improved = Regressed, &g.Values[worsening.Since].Point, on.value(worsening.Before), false
		// These are of the newest result alone.
		g.P, g.Low, g.High, g.Detectable = nil, nil, nil, nil
		g.setChange(on, stats.Shift{Estimate: on.score(g.Candidate) - worsening.Before})
	case *g.P <= alpha:
		g.Verdict = Regressed
	case step <= allowed:
		g.Verdict = WithinTolerance
	default:
		g.Verdict = Inconclusive
	}
	return g
}
