package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/bench/internal/stats"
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
// since the last shift. A threshold has no history: its base is the result before the newest.
type TrendGate struct {
	Gate
	// Values has an entry for each point that has the figure.
	Values []TrendValue `json:"values"`
	Shifts []TrendShift `json:"shifts"`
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
	results = slices.SortedStableFunc(slices.Values(results), func(a, b Side) int { return a.Result.Runs[0].StartedAt.Compare(b.Result.Runs[0].StartedAt) })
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
	tests := make([]*gateTest, len(figures))
	for i, f := range figures {
		g := rule.judgeNewest(f, judged, alpha/float64(len(figures)))
		t.Gates, tests[i] = append(t.Gates, g), &gateTest{Gate: g.Gate, required: f.required && g.Verdict != NoVerdict}
	}
	var limits []Gate
	if names[0] == allGates && judged && len(results) > 1 {
		limits = thresholdGates(results[len(results)-2].Result.Runs, t.Newest)
	}
	for _, g := range limits {
		t.Gates = append(t.Gates, TrendGate{g, []TrendValue{}, []TrendShift{}})
	}
	t.Verdict = overall(tests, limits)
	return t, nil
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

// judgeNewest tests the last of the series' values as an outlier, at the chance that is this gate's part of alpha.
// Unless judged is set, the newest result is not among the values.
func (r Rule) judgeNewest(f *figureSeries, judged bool, chance float64) TrendGate {
	gate, allowed := r.newGate(f)
	on := f.scale()
	g := TrendGate{gate, []TrendValue{}, []TrendShift{}}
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
	leastNoise := 0.01
	if on.Unit == Percent {
		leastNoise = max(leastNoise, 100/float64(max(f.samples[last], 1)))
	}
	// A false shift would also restart the history, so it takes stronger evidence than a verdict does.
	history := stats.NewHistory(fold.Map(g.BaseRuns, on.score), allowed, leastNoise, chance/5)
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
	switch {
	case *g.P <= alpha:
		g.Verdict = Regressed
	case step <= allowed:
		g.Verdict = WithinTolerance
	default:
		g.Verdict = Inconclusive
	}
	return g
}
