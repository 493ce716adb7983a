package measure

import (
	"maps"
	"math"
	"slices"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Waits is whatever a run waited for: requests, events, a behaviour's timing or an await. It keeps its
// histogram to itself, because the times of what arrived say nothing without the number of those that did not.
type Waits struct {
	// Ended got what they waited for, and Unended were still waiting when they were given up.
	Ended, Unended int64
	// Fate says what became of the Unended, as in "events never arrived".
	Fate string
	// Uncounted may have ended or not. They are neither Ended nor Unended.
	Uncounted result.Uncounted

	// seen holds the Ended, and perhaps some of the Unended, at the time that they were waited for.
	seen result.Histogram
	// waited holds again the Unended that are in seen, if the run kept them.
	waited result.Histogram
	// refused is the requests that ended with a refusal. They are neither Ended nor Unended.
	refused result.Histogram
}

// OfRequests leaves out refusals. What ran out of time, or was never sent, did not end.
func OfRequests(s result.Stats) Waits {
	l := s.Latency
	return Waits{
		Ended: s.Succeeded, Unended: max(s.Offered-s.Succeeded-l.Rejected.Count, 0), Fate: "requests ran out of time or were never sent",
		seen: l.Total, waited: l.Unanswered, refused: l.Rejected,
	}
}

// OfWatches is the lag of events. A missed one did not end.
func OfWatches(w result.WatchStats) Waits {
	return Waits{Ended: w.Lag.Count, Unended: w.Missed, Fate: "events never arrived", Uncounted: w.Uncounted, seen: w.Lag}
}

// OfTiming is one timing of a behaviour.
func OfTiming(b result.BehaviourStats, name string) Waits {
	w := Waits{Ended: b.Timings[name].Count, Unended: b.Unfinished[name], Fate: "never finished", seen: b.Timings[name]}
	// A stored result may have these only among its counts.
	switch name {
	case "failover":
		w.Unended = max(w.Unended, b.Counts["unfinished"])
	case "sync": // one that began and never ended is in the histogram too, at the time waited
		w.Unended = max(w.Unended, b.Counts["unsynced"])
		w.Ended = max(w.Ended-b.Counts["unsynced"], 0)
	}
	return w
}

// Timings returns the names of a behaviour's timings, with those of which nothing ended.
func Timings(b result.BehaviourStats) []string {
	names := slices.Concat(slices.Collect(maps.Keys(b.Timings)), slices.Collect(maps.Keys(b.Unfinished)), []string{"failover"})
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, timed := b.Timings[name]
		return !timed && OfTiming(b, name).Unended == 0
	})
}

// OfLifecycle is the time until an awaited condition held.
func OfLifecycle(l result.Lifecycle) Waits {
	return Waits{
		Ended: l.Reached, Unended: l.Unfinished, Fate: "never got there after a " + string(l.After), Uncounted: l.Uncounted,
		seen: l.Latency, waited: l.Waited,
	}
}

// Expected counts those that ended and those that did not.
func (w Waits) Expected() int64 { return w.Ended + w.Unended }

// Percentile is one that a histogram has read out, from 50 to 100.
type Percentile float64

// The percentiles.
const (
	P50  Percentile = 50
	P90  Percentile = 90
	P99  Percentile = 99
	P999 Percentile = 99.9
	Max  Percentile = 100
)

var percentiles = []Percentile{P50, P90, P99, P999, Max}

func (p Percentile) String() string {
	return []string{"p50", "p90", "p99", "p999", "max"}[slices.Index(percentiles, p)]
}

// of returns h's figure, in milliseconds.
func (p Percentile) of(h result.Histogram) float64 {
	return []float64{h.P50Ms, h.P90Ms, h.P99Ms, h.P999Ms, h.MaxMs}[slices.Index(percentiles, p)]
}

// Needs returns how many samples put the given number of them beyond the percentile.
func (p Percentile) Needs(beyond int64) int64 {
	if p == Max {
		return 1
	}
	return int64(math.Round(100 * float64(beyond) / float64(100-p)))
}

// rank rounds up, as the histograms' own percentiles do.
func (w Waits) rank(p Percentile) int64 {
	return int64(math.Ceil(float64(p) / 100 * float64(w.Expected()) * (1 - 1e-12)))
}

// Seen reads a percentile of the times that were recorded. It is Unbounded if it really falls among those
// that never ended. Gates read this, and have the share of those as a figure of its own.
func (w Waits) Seen(p Percentile) Reading {
	return Reading{Value: p.of(w.seen), Samples: w.seen.Count, Unbounded: w.Unended > 0 && w.rank(p) > w.Ended}
}

// Worst reads a percentile with what never ended counted as slower than all that did. Thresholds read this.
func (w Waits) Worst(p Percentile) Reading {
	r := w.Seen(p)
	r.Samples = w.Expected()
	if w.Unended == 0 {
		return r
	}
	r.Note = counts(w.Unended, r.Samples) + " " + w.Fate + ", and count as slower than any limit"
	all, err := hdr.Decode([]byte(w.seen.HDR))
	if err != nil { // it is empty, or was filled in by hand
		r.Value = w.seen.MaxMs
		return r
	}
	// A request that the drain cut off may have waited less than one that was answered.
	if waited, err := hdr.Decode([]byte(w.waited.HDR)); err == nil && !r.Unbounded {
		ended := all.Export()
		for i, n := range waited.Export().Counts {
			ended.Counts[i] = max(ended.Counts[i]-n, 0)
		}
		all = hdr.Import(ended)
	}
	r.Value = float64(all.ValueAtPercentile(min(100*float64(w.rank(p))/float64(max(all.TotalCount(), 1)), 100))) / 1000
	return r
}

// unknown stands for a figure that would be inside its limit only if what could not be counted was.
func (w Waits) unknown() Reading {
	return Reading{Note: figure.Count(w.Uncounted.Count) + " could not be counted: " + w.Uncounted.Reason}
}

// unendedShare is not measured if some could not be counted, and none of the others is known to be unended.
func (w Waits) unendedShare(expected int64) Reading {
	if w.Uncounted.Count > 0 && w.Unended == 0 {
		return w.unknown()
	}
	return share(w.Unended, expected)
}

// against is Worst for a limit. Refusals stay out, so that fast ones cannot improve the figure,
// unless they are slow enough to break the limit when counted in.
func (w Waits) against(p Percentile, limitMs float64) Reading {
	r := w.Worst(p)
	if w.Uncounted.Count > 0 && !r.Unbounded && r.Value <= limitMs {
		return w.unknown()
	}
	if r.Samples == 0 || r.Unbounded || r.Value > limitMs || w.refused.MaxMs <= limitMs {
		return r
	}
	w.seen, w.Ended = result.MergeHistograms(w.seen, w.refused), w.Ended+w.refused.Count
	if both := w.Worst(p); both.Value > limitMs {
		both.Note = "counting the requests that were refused slowly"
		return both
	}
	return r
}
