// Package measure is the catalogue of a run's figures. Thresholds, gates, trends, searches and reports
// all read a figure through it, so that they agree on what it is and on what a missing sample means.
//
// To add a metric, measure it in load, give it a row in [Catalogue] and, if a threshold may limit
// it, a field and a row in profiles/limits.go.
package measure

import (
	"cmp"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Reading is a metric's figure in a selection.
type Reading struct {
	Value float64
	// Samples is zero if the figure was not measured. The Value then means nothing.
	Samples int64
	// Unbounded says that the figure falls among things that never ended, so that Value is only a floor.
	Unbounded bool
	// Broken says that a limit fails although the figure is inside it, because of what the figure leaves out.
	Broken bool
	// Note explains a failure that the figure alone would not.
	Note string
	// AtStart is the level that a figure already had when measuring began, if it has one.
	AtStart float64
}

// Role is what the default gates make of a metric of the whole run.
type Role int

// The roles.
const (
	// NoGate is a figure that comparisons and trends cannot name.
	NoGate Role = iota
	// Required must be shown to be within tolerance for the whole to be.
	Required
	// OnRequest is a gate only when it is named.
	OnRequest
	// Cost is what the load cost someone else. It is a gate only if every run has it, and can only find a regression.
	Cost
)

// Metric is the one definition of a figure.
type Metric struct {
	Name profiles.Metric
	// Label is its name in a report, and Heading that of a narrow column.
	Label, Heading string
	// Unit is that of Read. A limit has its own.
	Unit           figure.Unit
	HigherIsBetter bool
	// Percentile is zero unless the metric is one. TimeOf then names the times, if they are not a request's or a timing's.
	Percentile Percentile
	TimeOf     string
	// Tail is the percentile that is judged in place of this one where it has enough samples.
	Tail profiles.Metric
	Role Role
	// Benchmark is its unit in Go's benchmark format, if it is written there.
	Benchmark string
	// GivesWay names what a search has run into when a limit on it fails. Without one, the search looks at where the time went.
	GivesWay string
	// Loss says that it counts requests that did not succeed.
	Loss bool
	// OfSubject says that it is a cost of the program under test.
	OfSubject bool

	// parts says which selections have it as a figure of their own.
	parts part
	// Read is what gates, trends and reports see. Only a metric that is just a limit has none.
	Read func(Selection) Reading
	// againstLimit is what a threshold sees, where that differs.
	againstLimit func(s Selection, limit float64) Reading
}

// Catalogue is in the order in which figures are shown.
var Catalogue = []Metric{
	{Name: "mean", Unit: figure.Milliseconds, Benchmark: "sec/op", Read: func(s Selection) Reading {
		h := s.requests().Latency.Total
		return Reading{Value: h.MeanMs, Samples: h.Count}
	}},
	latency(P50, Metric{Name: profiles.P50, Role: Required, Benchmark: "p50-sec", parts: timed}),
	latency(P90, Metric{Name: profiles.P90, Role: Required, Benchmark: "p90-sec", parts: timed, Tail: profiles.P99}),
	latency(P99, Metric{Name: profiles.P99, Role: Required, Benchmark: "p99-sec", parts: timed}),
	latency(P999, Metric{Name: profiles.P999, Role: OnRequest, parts: wholeRun}),
	latency(Max, Metric{Name: profiles.Max}),
	{
		Name: "goodput", Unit: figure.PerSecond, HigherIsBetter: true, Role: Required, Benchmark: "goodput-req/s", parts: wholeRun,
		Read: func(s Selection) Reading {
			return Reading{Value: s.requests().Achieved(s.run.MeasuredSeconds), Samples: s.requests().Offered}
		},
	},
	{
		Name: profiles.Achieved, HigherIsBetter: true, Loss: true,
		againstLimit: func(s Selection, _ float64) Reading {
			return share(s.requests().Succeeded-s.requests().SucceededAfterStage, s.requests().Offered)
		},
	},
	{
		Name: profiles.Rejected, Unit: figure.Percentage, Role: Required, Benchmark: "rejected-%", Loss: true, parts: wholeRun | groupWatches,
		Read: func(s Selection) Reading {
			if s.part == groupWatches {
				return share(s.watches().Rejections.Total(), s.watches().Attempts)
			}
			return share(s.requests().Rejections.Total(), s.requests().Attempts)
		},
	},
	{
		Name: profiles.Failed, Unit: figure.Percentage, Role: Required, Benchmark: "failed-%", Loss: true, parts: wholeRun | oneSeries,
		Read: func(s Selection) Reading { return share(s.requests().Failed+s.requests().Unsent, s.requests().Offered) },
	},
	lag(P50, Metric{Name: "watchLagP50", parts: groupWatches}),
	lag(P90, Metric{Name: "watchLagP90", parts: groupWatches, Tail: profiles.WatchLagP99}),
	lag(P99, Metric{Name: profiles.WatchLagP99, Role: OnRequest, Benchmark: "watch-lag-p99-sec", parts: wholeRun | groupWatches}),
	{
		Name: profiles.MissedEvents, Label: "missed events", Unit: figure.Percentage, GivesWay: "watches", parts: groupWatches,
		Read: func(s Selection) Reading { return s.lags().unendedShare(s.watches().Expected) },
		againstLimit: func(s Selection, limit float64) Reading {
			w := s.watches()
			if w.Uncounted.Count > 0 && float64(w.Missed) <= limit {
				return s.lags().unknown()
			}
			return Reading{Value: float64(w.Missed), Samples: w.Expected}
		},
	},
	{
		Name: Unfinished, Unit: figure.Percentage, Benchmark: "unfinished-%", parts: oneTiming,
		Read: func(s Selection) Reading { return s.timing.unendedShare(s.timing.Expected()) },
	},
	{Name: profiles.BacklogGrowth, Label: "backlog growth", GivesWay: "backlog", againstLimit: backlogGrowth},
	{
		Name: "serverCPUPerRequest", Label: "server CPU/request", Heading: "CPU/request", Unit: figure.Milliseconds, Role: Cost,
		Benchmark: "server-cpu-sec/op", parts: wholeRun, Read: cpuPerRequest,
	},
	{
		Name: profiles.ServerPeakMemory, Label: "server peak memory", Heading: "peak memory", Unit: figure.Bytes, Role: Cost,
		Benchmark: "server-peak-B", GivesWay: "server-memory", parts: wholeRun, Read: peakMemory, againstLimit: peakMemoryAgainst,
	},
	footprint(Metric{Name: profiles.CallsPerObject, Label: "subject calls/object", Heading: "calls/object", Unit: figure.Number, Benchmark: "subject-calls/object"},
		func(s *result.Subject) *float64 { return s.CallsPerObject }, "the load wrote no object that is awaited, or that the subject watches"),
	footprint(Metric{Name: profiles.IdleCalls, Label: "subject idle calls", Heading: "idle calls", Unit: figure.PerSecond, Benchmark: "subject-idle-calls/sec"},
		func(s *result.Subject) *float64 { return s.IdleCallsPerSecond }, "the subject was not seen at rest"),
	footprint(Metric{Name: "subjectCPU", Label: "subject CPU", Heading: "subject CPU", Unit: figure.Milliseconds, Benchmark: "subject-cpu-sec"},
		func(s *result.Subject) *float64 { return scaled(s.CPUSeconds, 1000) }, "the system did not report the subject's CPU time"),
	footprint(Metric{Name: profiles.SubjectPeakMemory, Label: "subject peak memory", Heading: "subject memory", Unit: figure.Bytes, Benchmark: "subject-peak-B"},
		func(s *result.Subject) *float64 { return scaled(s.PeakMemoryBytes, 1) }, "the system did not report the subject's memory"),
}

// Unfinished is the share of a timing that never ended.
const Unfinished profiles.Metric = "unfinished"

const timed = wholeRun | oneSeries | oneTiming

func latency(p Percentile, m Metric) Metric {
	m = percentileOf(Selection.times, p, m)
	m.againstLimit = func(s Selection, limit float64) Reading {
		return s.earned(s.times().against(p, limit), s.times(), p, limit)
	}
	return m
}

func lag(p Percentile, m Metric) Metric {
	m.TimeOf, m.Label, m.GivesWay = "watch lag", "watch lag "+p.String(), "watches"
	return percentileOf(Selection.lags, p, m)
}

func percentileOf(waits func(Selection) Waits, p Percentile, m Metric) Metric {
	m.Percentile, m.Unit = p, figure.Milliseconds
	m.Read = func(s Selection) Reading { return waits(s).Seen(p) }
	m.againstLimit = func(s Selection, limit float64) Reading { return waits(s).against(p, limit) }
	return m
}

// Find returns a metric by its name. One that the catalogue lacks, as in a file from a later version, has only that name.
func Find[T ~string](name T) Metric {
	m := Metric{Name: profiles.Metric(name)}
	if i := slices.IndexFunc(Catalogue, func(known Metric) bool { return known.Name == m.Name }); i >= 0 {
		m = Catalogue[i]
	}
	m.Label, m.Heading = cmp.Or(m.Label, string(name)), cmp.Or(m.Heading, string(name))
	return m
}

// Of reports whether the selection has the metric as a figure of its own.
func (m Metric) Of(s Selection) bool { return m.parts&s.part != 0 }

// Against reads the metric as a threshold with that limit sees it.
func (m Metric) Against(s Selection, limit float64) Reading {
	if m.againstLimit == nil {
		return m.Read(s)
	}
	return m.againstLimit(s, limit)
}

// PercentOf is zero of nothing.
func PercentOf(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

func share(part, whole int64) Reading { return Reading{Value: PercentOf(part, whole), Samples: whole} }

func counts(part, whole int64) string { return figure.Count(part) + " of " + figure.Count(whole) }
