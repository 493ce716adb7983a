package bench

import (
	"math"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/load/result"
)

// The metrics that are not the percentile of a request or a timing.
const (
	goodputMetric    = "goodput"
	rejectedMetric   = "rejected"
	failedMetric     = "failed"
	watchLagMetric   = "watchLag" // followed by P50, P90 or P99
	missedMetric     = "missedEvents"
	unfinishedMetric = "unfinished"
	cpuMetric        = "serverCPUPerRequest"
	memoryMetric     = "serverPeakMemory"
	thresholdMetric  = "threshold"
)

// samplesBeyond is how many samples must lie beyond a percentile for it to be steady from run to run.
const samplesBeyond = 10

// figureID names a figure that any run may have.
type figureID struct {
	Subject
	metric string
}

// track is one figure of each of some runs. A run that lacks it has no samples.
type track struct {
	figureID
	unit    Unit
	values  []float64
	samples []int64
	// needs is how many samples each run must have for the figure to be judged.
	needs int64
	// higher is the p99 of a p90, and is judged in place of this one if it can be.
	higher *track
	// required says that a verdict of WithinTolerance needs this figure to be shown within it.
	required bool
}

// tracker collects the tracks of some runs, in the order in which they first appear.
type tracker struct {
	runs, current int
	tracks        []*track
	byID          map[figureID]*track
}

func (k *tracker) add(of Subject, metric string, unit Unit, value float64, samples int64) *track {
	id := figureID{of, metric}
	t := k.byID[id]
	if t == nil {
		t = &track{figureID: id, unit: unit, values: make([]float64, k.runs), samples: make([]int64, k.runs), needs: 1}
		k.tracks, k.byID[id] = append(k.tracks, t), t
	}
	t.values[k.current], t.samples[k.current] = value, samples
	return t
}

func (k *tracker) addShare(of Subject, metric string, part, whole int64) {
	k.add(of, metric, Percent, measure.PercentOf(part, whole), whole)
}

func (k *tracker) addPercentile(of Subject, prefix string, p measure.Percentile, h result.Histogram) *track {
	name := p.Name
	if prefix != "" {
		name = prefix + strings.ToUpper(name)
	}
	t := k.add(of, name, Milliseconds, p.Of(h), h.Count)
	if p != measure.P50 {
		t.needs = p.Needs(samplesBeyond)
	}
	return t
}

func (k *tracker) addTimes(of Subject, prefix string, h result.Histogram) {
	k.addPercentile(of, prefix, measure.P50, h)
	p90 := k.addPercentile(of, prefix, measure.P90, h)
	p90.higher = k.addPercentile(of, prefix, measure.P99, h)
}

// tracksOf reads every figure that a gate could judge, the totals first.
func tracksOf(runs []result.Run) []*track {
	k := &tracker{runs: len(runs), byID: map[figureID]*track{}}
	for i, run := range runs {
		k.current = i
		var whole Subject
		t := run.Totals
		k.addTimes(whole, "", t.Latency.Total)
		k.addPercentile(whole, "", measure.P999, t.Latency.Total)
		k.add(whole, goodputMetric, PerSecond, t.Achieved(run.MeasuredSeconds), t.Offered)
		k.addShare(whole, rejectedMetric, t.Rejections.Total(), t.Attempts)
		k.addShare(whole, failedMetric, t.Failed+t.Unsent, t.Offered)
		k.addPercentile(whole, watchLagMetric, measure.P99, result.MergeWatches(run.Watches...).Lag)
		k.addParts(run)
		cpu := measure.CPUPerRequest(run)
		k.add(whole, cpuMetric, Milliseconds, cpu, min(int64(math.Ceil(cpu)), 1))
		peak, scrapes := measure.PeakMemory(run, "")
		k.add(whole, memoryMetric, Bytes, float64(peak), scrapes)
	}
	return k.tracks
}

// addParts gives each part its share of losses too: what never ended is in no percentile, or is there too low.
func (k *tracker) addParts(run result.Run) {
	for _, s := range run.Series {
		of := Subject{Stage: s.Stage, Clients: s.Clients, Verb: s.Verb, Objects: s.Objects}
		k.addTimes(of, "", s.Latency.Total)
		k.addShare(of, failedMetric, s.Failed+s.Unsent, s.Offered)
	}
	for _, w := range run.Watches {
		k.addTimes(Subject{Clients: w.Clients}, watchLagMetric, w.Lag)
		k.addShare(Subject{Clients: w.Clients}, missedMetric, w.Missed, w.Expected)
		k.addShare(Subject{Clients: w.Clients}, rejectedMetric, w.Rejections.Total(), w.Attempts)
	}
	addTiming := func(of Subject, times measure.Times) {
		k.addTimes(of, "", times.Histogram)
		k.addShare(of, unfinishedMetric, times.Unended, times.Samples())
	}
	for _, b := range run.Behaviours {
		for _, name := range measure.Timings(b) {
			addTiming(Subject{Clients: b.Clients, Timing: name}, measure.OfTiming(b, name))
		}
	}
	for _, l := range run.Lifecycle {
		addTiming(Subject{Objects: l.Objects, Timing: l.Name, After: l.After}, measure.OfLifecycle(l))
	}
}

func (t *track) fewest() int64 { return slices.Min(t.samples) }

func (t *track) ofServer() bool { return t.metric == cpuMetric || t.metric == memoryMetric }

// worse maps a figure to a scale on which higher is worse and the tolerance is a fixed step.
func (u Unit) worse(value float64) float64 {
	// The floor keeps a zero finite. It is the least that a histogram tells from zero.
	logarithm := math.Log(max(value, 0.001))
	switch u {
	case Percent:
		return value
	case PerSecond:
		return -logarithm
	}
	return logarithm
}

// back maps a step on that scale to a ratio, or to points.
func (u Unit) back(step float64) float64 {
	switch u {
	case Percent:
		return step
	case PerSecond:
		return math.Exp(-step)
	}
	return math.Exp(step)
}
