// Package measure reads from a run the figures that are both judged and shown, so that the two agree.
package measure

import (
	"maps"
	"math"
	"slices"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// FewestEarlier is how many earlier results it takes to know a figure's noise in a trend.
const FewestEarlier = 3

// WarnRunsMissing is the code of a warning, on a result's last run, that fewer runs were made than were asked for.
const WarnRunsMissing = "runs-missing"

// Times is how long some things took, with those that never ended.
type Times struct {
	// Histogram holds those that ended, and perhaps some that did not, at the time that they were waited for.
	result.Histogram
	Ended, Unended int64
	// waited holds again the unended ones of Histogram, if the run kept them.
	waited result.Histogram
}

// OfRequests leaves out refusals. What ran out of time, or was never sent, did not end.
func OfRequests(s result.Stats) Times {
	l := s.Latency
	return Times{l.Total, s.Succeeded, max(s.Offered-s.Succeeded-l.Rejected.Count, 0), l.Unanswered}
}

// OfWatches is the lag of events. A missed one did not end.
func OfWatches(w result.WatchStats) Times {
	return Times{Histogram: w.Lag, Ended: w.Lag.Count, Unended: w.Missed}
}

// OfTiming is one timing of a behaviour.
func OfTiming(b result.BehaviourStats, name string) Times {
	t := Times{Histogram: b.Timings[name], Ended: b.Timings[name].Count, Unended: b.Unfinished[name]}
	// The first release had these only among the counts.
	switch name {
	case "failover":
		t.Unended = max(t.Unended, b.Counts["unfinished"])
	case "sync": // one that never ended is in the histogram too, at the time waited
		t.Unended = max(t.Unended, b.Counts["unsynced"])
		t.Ended = max(t.Ended-t.Unended, 0)
	}
	return t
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
func OfLifecycle(l result.Lifecycle) Times {
	return Times{l.Latency, l.Reached, l.Unfinished, l.Waited}
}

// With adds samples that ended.
func (t Times) With(ended result.Histogram) Times {
	return Times{result.MergeHistograms(t.Histogram, ended), t.Ended + ended.Count, t.Unended, t.waited}
}

// Samples counts those that ended and those that did not.
func (t Times) Samples() int64 { return t.Ended + t.Unended }

// Percentile is one that a histogram has read out.
type Percentile struct {
	Name string
	At   float64
}

// The percentiles.
var (
	P50  = Percentile{"p50", 50}
	P90  = Percentile{"p90", 90}
	P99  = Percentile{"p99", 99}
	P999 = Percentile{"p999", 99.9}
	Max  = Percentile{"max", 100}

	Percentiles = []Percentile{P50, P90, P99, P999, Max}
)

// Of returns h's figure, in milliseconds.
func (p Percentile) Of(h result.Histogram) float64 {
	return []float64{h.P50Ms, h.P90Ms, h.P99Ms, h.P999Ms, h.MaxMs}[slices.Index(Percentiles, p)]
}

// Needs returns how many samples put the given number of them beyond the percentile.
func (p Percentile) Needs(beyond int64) int64 {
	if p == Max {
		return 1
	}
	return int64(math.Round(100 * float64(beyond) / (100 - p.At)))
}

// rank rounds up, as the histograms' own percentiles do.
func (t Times) rank(p Percentile) int64 {
	return int64(math.Ceil(p.At / 100 * float64(t.Samples()) * (1 - 1e-12)))
}

// Unbounded reports whether the percentile falls among those that never ended.
func (t Times) Unbounded(p Percentile) bool { return t.Unended > 0 && t.rank(p) > t.Ended }

// At returns the percentile in milliseconds, counting what never ended as slower than all
// that did. If it is Unbounded, the figure is only what is known to lie below it.
func (t Times) At(p Percentile) float64 {
	if t.Unended == 0 || t.Count == 0 {
		return p.Of(t.Histogram)
	}
	all, err := hdr.Decode([]byte(t.HDR))
	if err != nil {
		return t.MaxMs // only a histogram that was filled in by hand has no encoding
	}
	// A request that the drain cut off may have waited less than one that was answered.
	if waited, err := hdr.Decode([]byte(t.waited.HDR)); err == nil && !t.Unbounded(p) {
		ended := all.Export()
		for i, n := range waited.Export().Counts {
			ended.Counts[i] = max(ended.Counts[i]-n, 0)
		}
		all = hdr.Import(ended)
	}
	return float64(all.ValueAtPercentile(min(100*float64(t.rank(p))/float64(max(all.TotalCount(), 1)), 100))) / 1000
}

// PeakMemory returns the most memory that the server reported in the run's measured stages, or in the one that
// is named, and in how many scrapes. There are none if any replica's figure for any of those stages is missing.
func PeakMemory(run result.Run, stage string) (bytes, scrapes int64) {
	for _, span := range run.Stages {
		if !span.Measured || stage != "" && span.Name != stage {
			continue
		}
		replicas := 0
		for _, s := range run.Server {
			if s.Stage == span.Name && s.PeakMemoryBytes != nil && !s.Restarted {
				bytes, scrapes, replicas = max(bytes, *s.PeakMemoryBytes), scrapes+int64(max(len(s.Samples), 2)), replicas+1
			}
		}
		if replicas < max(len(run.Endpoints), 1) {
			return 0, 0
		}
	}
	return bytes, scrapes
}

// Servers returns the figures of all the runs' stages and replicas, but for those across a restart.
func Servers(runs ...result.Run) []result.ServerStage {
	all := slices.Concat(fold.Map(runs, func(run result.Run) []result.ServerStage { return run.Server })...)
	return slices.DeleteFunc(all, func(s result.ServerStage) bool { return s.Restarted })
}

// CPUPerRequest returns the server's CPU time for each request, in milliseconds, or zero if it is not known.
func CPUPerRequest(run result.Run) float64 {
	if price := result.MergeServers(Servers(run)...).CPUSecondsPerRequest; price != nil {
		return 1000 * *price
	}
	return 0
}

// LostRaces counts the conditional updates that another one beat, which is what a profile sends them for.
// If none of a series won, there was no race.
func LostRaces(profile *profiles.Profile, run result.Run) (lost, of int64) {
	for _, s := range run.Series {
		if s.Verb == profiles.Update && s.Succeeded > 0 && slices.ContainsFunc(profile.Spec.Clients, func(g profiles.Group) bool {
			return g.Name == s.Clients && slices.ContainsFunc(g.Requests, func(r profiles.Request) bool { return r.Conditional && r.Objects == s.Objects })
		}) {
			lost, of = lost+min(s.Failed, s.Rejections[result.CauseConflict]), of+s.Offered
		}
	}
	return lost, of
}

// PercentOf is zero of nothing.
func PercentOf(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
