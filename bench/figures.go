package bench

import (
	"math"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// samplesBeyond is how many samples must lie beyond a percentile for it to be steady from run to run.
const samplesBeyond = 10

// figureSeries is one figure of each of some runs. A run that lacks it has no samples.
type figureSeries struct {
	Subject
	metric  *measure.Metric
	values  []float64
	samples []int64
	// needs is how many samples each run must have for the figure to be judged.
	needs int64
	// tail is the p99 of a p90. Only one of the two is judged: the p99 if it has enough samples.
	tail *figureSeries
	// required says that a verdict of WithinTolerance needs this figure to be shown within it.
	required bool
}

// figuresOf reads every figure that a gate could judge: the totals, then the parts, then the costs.
func figuresOf(runs []result.Run) (all []*figureSeries) {
	found := map[Subject]map[profiles.Metric]*figureSeries{}
	read := func(run int, s measure.Selection, costs bool) {
		own := found[s.Subject]
		if own == nil {
			own = map[profiles.Metric]*figureSeries{}
			found[s.Subject] = own
		}
		for i := range measure.Catalogue {
			m := &measure.Catalogue[i]
			if (m.Role == measure.Cost) != costs || !m.Of(s) {
				continue
			}
			f := own[m.Name]
			if f == nil {
				f = newFigureSeries(s.Subject, m, len(runs))
				all, own[m.Name] = append(all, f), f
			}
			r := m.Read(s)
			f.values[run], f.samples[run] = r.Value, r.Samples
		}
	}
	for i := range runs {
		whole := measure.Whole(&runs[i])
		read(i, whole, false)
		for _, s := range measure.Parts(&runs[i]) {
			read(i, s, false)
		}
		read(i, whole, true)
	}
	for _, f := range all {
		f.tail = found[f.Subject][f.metric.Tail]
	}
	return all
}

func newFigureSeries(of Subject, m *measure.Metric, runs int) *figureSeries {
	f := &figureSeries{Subject: of, metric: m, values: make([]float64, runs), samples: make([]int64, runs), needs: 1}
	if m.Percentile > measure.P50 {
		f.needs = m.Percentile.Needs(samplesBeyond)
	}
	return f
}

func (f *figureSeries) fewest() int64       { return slices.Min(f.samples) }
func (f *figureSeries) ofWholeRun() bool    { return f.Subject == Subject{} }
func (f *figureSeries) neverMeasured() bool { return slices.Max(f.samples) == 0 }
func (f *figureSeries) hasEnough() bool     { return f.fewest() >= f.needs }

// scale maps a metric's figures to scores, on which higher is worse and the tolerance is a fixed step.
type scale struct{ *measure.Metric }

func (f *figureSeries) scale() scale { return scale{f.metric} }

func (s scale) score(value float64) float64 {
	if s.Unit == Percent {
		return value
	}
	// The floor keeps a zero finite. It is the least that a histogram tells from zero.
	logarithm := math.Log(max(value, 0.001))
	if s.HigherIsBetter {
		return -logarithm
	}
	return logarithm
}

// value is the inverse of score. It maps a difference of scores to a ratio, or to points.
func (s scale) value(score float64) float64 {
	switch {
	case s.Unit == Percent:
		return score
	case s.HigherIsBetter:
		return math.Exp(-score)
	}
	return math.Exp(score)
}
