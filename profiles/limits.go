package profiles

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// Threshold is one or more limits on the series that its first fields select.
type Threshold struct {
	Clients string `yaml:"clients,omitempty"`
	Verb    Verb   `yaml:"verb,omitempty"`
	Class   Class  `yaml:"class,omitempty"`
	Stage   string `yaml:"stage,omitempty"`
	// Upstream holds each built-in resource and verb to the limits on its own, and leaves out deletecollection.
	Upstream bool `yaml:"upstream,omitempty"`
	// Timing turns p50 to max into limits on a timing of the Clients' behaviours or, with Objects, on an await of that set.
	Objects string `yaml:"objects,omitempty"`
	Timing  string `yaml:"timing,omitempty"`
	// After narrows an await to one kind of write: create, change or delete.
	After string `yaml:"after,omitempty"`

	// Preset names a ready set of limits. Parse expands it and leaves it empty.
	Preset Preset `yaml:"preset,omitempty" bare:"true"`

	// Each of these has a row in limitRules.
	P50          *time.Duration `yaml:"p50,omitempty"`
	P90          *time.Duration `yaml:"p90,omitempty"`
	P99          *time.Duration `yaml:"p99,omitempty"`
	P999         *time.Duration `yaml:"p999,omitempty"`
	Max          *time.Duration `yaml:"max,omitempty"`
	Failed       *Percent       `yaml:"failed,omitempty"`
	Rejected     *Percent       `yaml:"rejected,omitempty"`
	WatchLagP99  *time.Duration `yaml:"watchLagP99,omitempty"`
	MissedEvents *int64         `yaml:"missedEvents,omitempty"`
	// Achieved is the least share of the offered requests that must succeed in their own stage.
	Achieved *Percent `yaml:"achieved,omitempty"`
	// ServerPeakMemory limits the resident memory that the server reports.
	ServerPeakMemory *Bytes `yaml:"serverPeakMemory,omitempty"`
	// BacklogGrowth is how fast an await's backlog may grow. Without it, growth beyond chance fails the threshold's other limits.
	BacklogGrowth *Rate `yaml:"backlogGrowth,omitempty"`
	// These limit the program that the command line names as the run's subject.
	CallsPerObject    *float64 `yaml:"callsPerObject,omitempty"`
	IdleCalls         *Rate    `yaml:"idleCalls,omitempty"`
	SubjectPeakMemory *Bytes   `yaml:"subjectPeakMemory,omitempty"`

	// Abort stops the load as soon as a limit is clearly broken.
	Abort bool `yaml:"abort,omitempty"`
}

// Metric names a figure of a run.
type Metric string

// The metrics that a threshold can limit.
const (
	P50              Metric = "p50"
	P90              Metric = "p90"
	P99              Metric = "p99"
	P999             Metric = "p999"
	Max              Metric = "max"
	Failed           Metric = "failed"
	Rejected         Metric = "rejected"
	WatchLagP99      Metric = "watchLagP99"
	MissedEvents     Metric = "missedEvents"
	Achieved         Metric = "achieved"
	ServerPeakMemory Metric = "serverPeakMemory"
	BacklogGrowth    Metric = "backlogGrowth"

	CallsPerObject    Metric = "callsPerObject"
	IdleCalls         Metric = "idleCalls"
	SubjectPeakMemory Metric = "subjectPeakMemory"
)

// Origin is what a limit is about, which decides how it may be narrowed.
type Origin int

// The origins.
const (
	OfRequests Origin = iota
	// OfTiming is a limit in a threshold that names a timing.
	OfTiming
	OfWatches
	OfServer
	OfSubject
)

// Brake says how a limit is followed while the load runs, so that it can stop the load.
type Brake int

// The brakes.
const (
	// NoBrake is for a figure that is known only when the load is over.
	NoBrake Brake = iota
	// BrakeOnSlow, BrakeOnFailed and BrakeOnRejected count the requests that are so, against the share that is allowed.
	BrakeOnSlow
	BrakeOnFailed
	BrakeOnRejected
	// BrakeOnReading stops at the first reading above the limit.
	BrakeOnReading
	// BrakeOnOverdue counts the awaited objects that are late, against the share of the whole run's that is allowed.
	BrakeOnOverdue
)

// Limit is one of a threshold's limits.
type Limit struct {
	Metric Metric
	Of     Origin
	Brake  Brake
	// Percentile is from 50 to 100 for a limit on a time, and otherwise zero.
	Percentile float64
	// AtLeast says that the figure must not fall below the Value. Otherwise it must not rise above it.
	AtLeast bool
	// Value is in the Unit, and Text is the same as a profile writes it.
	Value float64
	Unit  figure.Unit
	Text  string

	checkRange func(c *checker, path string)
}

// limitRules returns every limit that a threshold can have, with t's value if it has one.
func limitRules(t Threshold) []Limit {
	latency := func(metric Metric, percentile float64, value *time.Duration) Limit {
		if t.Objects != "" {
			return duration(value, Limit{Metric: metric, Of: OfTiming, Percentile: percentile, Brake: BrakeOnOverdue})
		}
		if t.Timing != "" {
			return duration(value, Limit{Metric: metric, Of: OfTiming, Percentile: percentile})
		}
		return duration(value, Limit{Metric: metric, Of: OfRequests, Percentile: percentile, Brake: BrakeOnSlow})
	}
	return []Limit{
		latency(P50, 50, t.P50),
		latency(P90, 90, t.P90),
		latency(P99, 99, t.P99),
		latency(P999, 99.9, t.P999),
		latency(Max, 100, t.Max),
		share(t.Failed, Limit{Metric: Failed, Of: OfRequests, Brake: BrakeOnFailed}),
		share(t.Rejected, Limit{Metric: Rejected, Of: OfRequests, Brake: BrakeOnRejected}),
		duration(t.WatchLagP99, Limit{Metric: WatchLagP99, Of: OfWatches, Percentile: 99}),
		count(t.MissedEvents, Limit{Metric: MissedEvents, Of: OfWatches}),
		share(t.Achieved, Limit{Metric: Achieved, Of: OfRequests, AtLeast: true}),
		size(t.ServerPeakMemory, Limit{Metric: ServerPeakMemory, Of: OfServer, Brake: BrakeOnReading}),
		perSecond(t.BacklogGrowth, Limit{Metric: BacklogGrowth, Of: OfTiming}),
		number(t.CallsPerObject, Limit{Metric: CallsPerObject, Of: OfSubject}),
		perSecond(t.IdleCalls, Limit{Metric: IdleCalls, Of: OfSubject}),
		size(t.SubjectPeakMemory, Limit{Metric: SubjectPeakMemory, Of: OfSubject}),
	}
}

// Limits returns those that the threshold sets.
func (t Threshold) Limits() []Limit {
	return slices.DeleteFunc(limitRules(t), func(l Limit) bool { return l.checkRange == nil })
}

// Sets reports whether the threshold sets a limit of that origin.
func (t Threshold) Sets(of Origin) bool {
	return slices.ContainsFunc(t.Limits(), func(l Limit) bool { return l.Of == of })
}

// limitNames returns the names of the limits that pass a test, whether or not any threshold sets them.
func limitNames(test func(Limit) bool) (names []string) {
	for _, l := range limitRules(Threshold{}) {
		if test(l) {
			names = append(names, string(l.Metric))
		}
	}
	return names
}

func withValue[T ~int64 | ~float64](l Limit, value *T, highest T, unit figure.Unit, format func(T) string) Limit {
	if value != nil {
		l.Value, l.Unit, l.Text = float64(*value), unit, format(*value)
		l.checkRange = func(c *checker, path string) { between(c, path, *value, 0, highest) }
	}
	return l
}

func duration(value *time.Duration, l Limit) Limit {
	l = withValue(l, value, math.MaxInt64, figure.Milliseconds, time.Duration.String)
	l.Value /= float64(time.Millisecond)
	return l
}

func share(value *Percent, l Limit) Limit {
	return withValue(l, value, 100, figure.Percentage, func(p Percent) string { return strconv.FormatFloat(float64(p), 'f', -1, 64) + "%" })
}

func number(value *float64, l Limit) Limit {
	return withValue(l, value, math.MaxInt32, figure.Number, func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) })
}

func count(value *int64, l Limit) Limit {
	return withValue(l, value, math.MaxInt64, figure.Number, func(n int64) string { return strconv.FormatInt(n, 10) })
}

func perSecond(value *Rate, l Limit) Limit {
	return withValue(l, value, math.MaxInt32, figure.PerSecond, func(r Rate) string { return strconv.FormatFloat(float64(r), 'f', -1, 64) + "/s" })
}

func size(value *Bytes, l Limit) Limit {
	return withValue(l, value, math.MaxInt64, figure.Bytes, strictyaml.FormatSize[Bytes])
}

// UsualFailures is the percentage of requests that may fail under a limit on time, unless the profile says otherwise.
const UsualFailures = 1

// FailuresAllowed returns the percentage of its requests that the threshold lets fail, and whether it says so at all.
func (t Threshold) FailuresAllowed() (percent float64, stated bool) {
	for _, l := range t.Limits() {
		if l.Of != OfRequests || l.Unit != figure.Percentage {
			continue
		}
		if l.AtLeast {
			l.Value = 100 - l.Value
		}
		percent, stated = max(percent, l.Value), true
	}
	return percent, stated
}
