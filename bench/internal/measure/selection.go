package measure

import (
	"slices"
	"strings"
	"sync"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Subject names a part of a run. The zero Subject is the whole run.
type Subject struct {
	// Stage, Clients, Verb and Objects name a series of requests. Clients alone names a group's watches.
	Stage   string        `json:"stage"`
	Clients string        `json:"clients"`
	Verb    profiles.Verb `json:"verb"`
	Objects string        `json:"objects"`
	// Timing is that of a behaviour of the Clients or, with After, an await of the Objects.
	Timing string        `json:"timing,omitempty"`
	After  result.Change `json:"after,omitempty"`
}

// Words reads like "writers patch config in peak", and is empty for the whole run.
func (s Subject) Words() string {
	words := strings.Fields(strings.Join([]string{s.Clients, string(s.Verb), s.Objects, s.Timing}, " "))
	if s.After != "" {
		words = append(words, "after", string(s.After))
	}
	if s.Stage != "" {
		words = append(words, "in", s.Stage)
	}
	return strings.Join(words, " ")
}

// part is a kind of selection. A metric has a set of them.
type part int

const (
	wholeRun part = 1 << iota
	oneSeries
	groupWatches
	oneTiming
)

// Selection is some of a run, from which a metric is read: the whole, a part that has gates of its own, or what a threshold covers.
type Selection struct {
	Subject
	part part
	run  *result.Run
	// requests and watches are added up only if a metric reads them.
	requests func() result.Stats
	watches  func() result.WatchStats
	timing   Waits
	// await is nil unless the timing is one.
	await *result.Lifecycle
	// profile and series are set for what a threshold covers. The series of a timing are its group's, or the writes to its set.
	profile *profiles.Profile
	series  []result.Series
}

// Whole selects all of a run.
func Whole(run *result.Run) Selection {
	return Selection{
		part: wholeRun, run: run, requests: func() result.Stats { return run.Totals },
		watches: sync.OnceValue(func() result.WatchStats { return result.MergeWatches(run.Watches...) }),
	}
}

// Parts selects each series of a run, each group's watches, and each timing.
func Parts(run *result.Run) (parts []Selection) {
	for i, s := range run.Series {
		of := Subject{Stage: s.Stage, Clients: s.Clients, Verb: s.Verb, Objects: s.Objects}
		parts = append(parts, Selection{Subject: of, part: oneSeries, run: run, requests: func() result.Stats { return run.Series[i].Stats }})
	}
	for _, w := range run.Watches {
		parts = append(parts, Selection{Subject: Subject{Clients: w.Clients}, part: groupWatches, run: run, watches: func() result.WatchStats { return w }})
	}
	return append(parts, Timed(run)...)
}

// Timed selects each timing of a run's behaviours, and each await.
func Timed(run *result.Run) (parts []Selection) {
	for _, b := range run.Behaviours {
		for _, name := range Timings(b) {
			parts = append(parts, Selection{Subject: Subject{Clients: b.Clients, Timing: name}, part: oneTiming, run: run, timing: OfTiming(b, name)})
		}
	}
	for _, l := range run.Lifecycle {
		parts = append(parts, Selection{Subject: Subject{Objects: l.Objects, Timing: l.Name, After: l.After}, part: oneTiming, run: run, timing: OfLifecycle(l), await: &l})
	}
	return parts
}

// Covered selects what a threshold is about. A timing has a selection for each group or kind
// of write, so that a quick one cannot hide a slow one. There are none if nothing was timed.
func Covered(profile *profiles.Profile, run *result.Run, t profiles.Threshold) []Selection {
	inGroup := func(clients string) bool { return t.Clients == "" || t.Clients == clients }
	seriesWhere := func(test func(result.Series) bool) []result.Series {
		return slices.DeleteFunc(slices.Clone(run.Series), func(s result.Series) bool { return !test(s) })
	}
	if t.Timing != "" {
		timings := slices.DeleteFunc(Timed(run), func(s Selection) bool {
			return !t.SelectsAwait(s.Objects, s.Timing, string(s.After)) || !inGroup(s.Clients) || s.timing.Expected()+s.timing.Uncounted.Count == 0
		})
		for i, timing := range timings {
			timings[i].profile = profile
			timings[i].series = seriesWhere(func(s result.Series) bool {
				return s.Clients == timing.Clients || s.Objects == timing.Objects && timing.After != "" && s.Class == profiles.ClassMutating
			})
		}
		return timings
	}
	series := seriesWhere(func(s result.Series) bool { return t.Selects(s.Stage, s.Clients, s.Verb) })
	watches := sync.OnceValue(func() result.WatchStats {
		return result.MergeWatches(slices.DeleteFunc(slices.Clone(run.Watches), func(w result.WatchStats) bool { return !inGroup(w.Clients) })...)
	})
	selection := func(of Subject, series []result.Series) Selection {
		requests := func() result.Stats {
			return result.MergeStats(fold.Map(series, func(s result.Series) result.Stats {
				// No limit reads the parts of a latency, and merging them is most of the cost.
				s.Latency = result.Latency{Total: s.Latency.Total, Rejected: s.Latency.Rejected, Unanswered: s.Latency.Unanswered}
				return s.Stats
			})...)
		}
		return Selection{Subject: of, run: run, profile: profile, series: series, requests: sync.OnceValue(requests), watches: watches}
	}
	if t.Upstream {
		return fold.Map(upstreamCalls(profile, series), func(call []result.Series) Selection {
			return selection(Subject{Stage: t.Stage, Verb: call[0].Verb, Objects: resourceOf(call[0])}, call)
		})
	}
	return []Selection{selection(Subject{Stage: t.Stage}, series)}
}

// times returns what p50 to max are of.
func (s Selection) times() Waits {
	if s.part == oneTiming {
		return s.timing
	}
	return OfRequests(s.requests())
}

func (s Selection) lags() Waits { return OfWatches(s.watches()) }
