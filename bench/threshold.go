package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// reading is a limit's figure in one run.
type reading struct {
	value   float64
	samples int64
	// unbounded says that the figure falls among things that never ended, so that value is only a floor.
	unbounded bool
	note      string
}

// selection is the part of one run that a threshold covers.
type selection struct {
	profiles.Threshold
	run result.Run
	// requests is merged only if a limit reads it.
	requests func() result.Stats
}

func selectFrom(run result.Run, t profiles.Threshold) selection {
	return selection{t, run, sync.OnceValue(func() result.Stats {
		var matching []result.Stats
		for _, s := range run.Series {
			if t.Selects(s.Stage, s.Clients, s.Verb) {
				// No limit reads the parts of a latency, and merging them is most of the cost.
				s.Latency = result.Latency{Total: s.Latency.Total, Rejected: s.Latency.Rejected, Unanswered: s.Latency.Unanswered}
				matching = append(matching, s.Stats)
			}
		}
		return result.MergeStats(matching...)
	})}
}

func matches[T ~string](want, have T) bool { return want == "" || want == have }

func (s selection) watches() result.WatchStats {
	return result.MergeWatches(slices.DeleteFunc(slices.Clone(s.run.Watches), func(w result.WatchStats) bool { return !matches(s.Clients, w.Clients) })...)
}

// readTimes counts what never ended as slower than any limit. fate says what became of those, as in "events never arrived".
func readTimes(times measure.Times, p measure.Percentile, fate string) reading {
	r := reading{value: times.At(p), samples: times.Samples(), unbounded: times.Unbounded(p)}
	if times.Unended > 0 {
		r.note = fmt.Sprintf("%s of %s %s, and count as slower than any limit", figure.Count(times.Unended), figure.Count(times.Samples()), fate)
	}
	return r
}

// latency leaves refusals out, so that fast ones cannot improve it, unless they are slow enough to break the limit when counted in.
func (s selection) latency(p measure.Percentile, limitMs float64) reading {
	const fate = "requests ran out of time or were never sent"
	times, refused := measure.OfRequests(s.requests()), s.requests().Latency.Rejected
	r := readTimes(times, p, fate)
	if r.samples > 0 && !r.unbounded && r.value <= limitMs && refused.MaxMs > limitMs {
		if both := readTimes(times.With(refused), p, fate); both.value > limitMs {
			both.note = "counting the requests that were refused slowly"
			return both
		}
	}
	return r
}

// timings has a reading for each group or kind of write, so that a quick one cannot hide a slow one.
func (s selection) timings(p measure.Percentile) (readings []reading) {
	for _, l := range s.run.Lifecycle {
		if l.Objects == s.Objects && l.Name == s.Timing && l.Expected > 0 {
			readings = append(readings, readTimes(measure.OfLifecycle(l), p, "never got there after a "+string(l.After)))
		}
	}
	for _, b := range s.run.Behaviours {
		if times := measure.OfTiming(b, s.Timing); s.Objects == "" && matches(s.Clients, b.Clients) && times.Samples() > 0 {
			readings = append(readings, readTimes(times, p, "never finished"))
		}
	}
	return readings
}

const achievedMetric = "achieved"

// checks judges each of the threshold's limits.
func (s selection) checks() (checks []Check) {
	add := func(metric, text string, unit Unit, limit float64, readings ...reading) {
		blank := Check{Name: metric + " <= " + text + narrowing(s.Threshold), Metric: metric, Timing: s.Timing, Unit: unit, Limit: limit}
		if metric == achievedMetric {
			blank.Name = strings.Replace(blank.Name, "<=", ">=", 1)
		}
		if len(readings) == 0 {
			readings = []reading{{}}
		}
		checks = append(checks, slices.MaxFunc(fold.Map(readings, blank.with), compareChecks))
	}
	milliseconds := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	share := func(metric string, limit *profiles.Percent, counts func(result.Stats) (part, whole int64)) {
		if limit != nil {
			part, whole := counts(s.requests())
			add(metric, strconv.FormatFloat(float64(*limit), 'f', -1, 64)+"%", Percent, float64(*limit), reading{value: measure.PercentOf(part, whole), samples: whole})
		}
	}
	for i, limit := range []*time.Duration{s.P50, s.P90, s.P99, s.P999, s.Max} {
		switch p := measure.Percentiles[i]; {
		case limit == nil:
		case s.Timing != "":
			add(p.Name, limit.String(), Milliseconds, milliseconds(*limit), s.timings(p)...)
		default:
			add(p.Name, limit.String(), Milliseconds, milliseconds(*limit), s.latency(p, milliseconds(*limit)))
		}
	}
	share(failedMetric, s.Failed, func(r result.Stats) (int64, int64) { return r.Failed + r.Unsent, r.Offered })
	share(rejectedMetric, s.Rejected, func(r result.Stats) (int64, int64) { return r.Rejections.Total(), r.Attempts })
	if limit := s.WatchLagP99; limit != nil {
		add("watchLagP99", limit.String(), Milliseconds, milliseconds(*limit), readTimes(measure.OfWatches(s.watches()), measure.P99, "events never arrived"))
	}
	if limit := s.MissedEvents; limit != nil {
		w := s.watches()
		add(missedMetric, strconv.FormatInt(*limit, 10), Count, float64(*limit), reading{value: float64(w.Missed), samples: w.Expected})
	}
	share(achievedMetric, s.Achieved, func(r result.Stats) (int64, int64) { return r.Succeeded - r.SucceededAfterStage, r.Offered })
	if limit := s.ServerPeakMemory; limit != nil {
		peak, scrapes := measure.PeakMemory(s.run, s.Stage)
		r := reading{value: float64(peak), samples: scrapes}
		if scrapes == 0 {
			r.note = "the server did not report its memory throughout: see the warnings, and --scrape"
		} else if start := startMemory(s.run); start > int64(*limit) {
			r.note = "the server already used " + figure.Size(start) + " when measuring began, perhaps from an earlier load"
		}
		add(memoryMetric, strictyaml.FormatSize(*limit), Bytes, float64(*limit), r)
	}
	return checks
}

func (c Check) with(r reading) Check {
	c.Observed, c.Samples, c.Unbounded, c.Note = r.value, r.samples, r.unbounded, r.note
	if c.Passed = r.samples > 0 && !r.unbounded && c.excess() <= 0; c.Passed {
		c.Note = ""
	} else if r.samples == 0 {
		c.Note = cmp.Or(c.Note, "no sample matches it")
	}
	return c
}

// excess is how far the figure lies on the wrong side of the limit.
func (c Check) excess() float64 {
	if c.Metric == achievedMetric {
		return c.Limit - c.Observed
	}
	return c.Observed - c.Limit
}

// compareChecks puts the worse of two outcomes of one limit last.
func compareChecks(a, b Check) int {
	gravity := func(c Check) int {
		switch {
		case c.Passed:
			return 0
		case c.Samples == 0:
			return 3
		case c.Unbounded:
			return 2
		}
		return 1
	}
	return cmp.Or(gravity(a)-gravity(b), cmp.Compare(a.excess(), b.excess()))
}

// checkRun returns one Check for each limit of each threshold.
func checkRun(thresholds []profiles.Threshold, run result.Run) []Check {
	checks := []Check{}
	for i, t := range thresholds {
		for _, c := range selectFrom(run, t).checks() {
			if stop := run.Aborted; stop != nil && stop.Threshold == i && stop.Metric == c.Metric {
				c.Passed, c.Note = false, "it stopped the load: "+stop.Evidence
			}
			checks = append(checks, c)
		}
	}
	return checks
}

// worstChecks keeps, of each limit, the outcome that is worse. It leaves its arguments as they are.
func worstChecks(a, b []Check) []Check {
	worst := slices.Clone(a)
	for i := range worst {
		if compareChecks(b[i], a[i]) > 0 {
			worst[i] = b[i]
		}
	}
	return worst
}

// checkRuns returns one Check for each limit, on the run in which it fared worst. There must be a run.
func checkRuns(thresholds []profiles.Threshold, runs []result.Run) []Check {
	checks := checkRun(thresholds, runs[0])
	for _, run := range runs[1:] {
		checks = worstChecks(checks, checkRun(thresholds, run))
	}
	return checks
}

func narrowing(t profiles.Threshold) string {
	var parts []string
	for _, by := range [][2]string{
		{"clients", t.Clients}, {"verb", string(t.Verb)}, {"class", string(t.Class)}, {"stage", t.Stage}, {"objects", t.Objects}, {"timing", t.Timing},
	} {
		if by[1] != "" {
			parts = append(parts, by[0]+" "+by[1])
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
