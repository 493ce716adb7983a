package bench

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// selection is the part of one run that a threshold covers.
type selection struct {
	result.Stats
	lag              result.Histogram
	expected, missed int64
}

func selectFrom(run result.Run, t profiles.Threshold) selection {
	var matching []result.Stats
	for _, s := range run.Series {
		if matches(t.Clients, s.Clients) && matches(t.Verb, s.Verb) && matches(t.Class, s.Class) && matches(t.Stage, s.Stage) {
			matching = append(matching, s.Stats)
		}
	}
	selected := selection{Stats: result.MergeStats(matching...)}
	for _, w := range run.Watches {
		if matches(t.Clients, w.Clients) {
			selected.lag = result.MergeHistograms(selected.lag, w.Lag)
			selected.expected += w.Expected
			selected.missed += w.Missed
		}
	}
	return selected
}

func matches[T ~string](want, have T) bool { return want == "" || want == have }

// reading is a metric's value in one run.
type reading struct {
	value   float64
	samples int64
	note    string
}

// limit is one of a threshold's limits.
type limit struct {
	metric, text string
	unit         Unit
	value        float64
	read         func(selection) reading
}

func limitsOf(t profiles.Threshold) []limit {
	var limits []limit
	duration := func(metric string, d *time.Duration, read func(s selection, limitMs float64) reading) {
		if d != nil {
			ms := float64(*d) / float64(time.Millisecond)
			limits = append(limits, limit{metric, d.String(), Milliseconds, ms, func(s selection) reading { return read(s, ms) }})
		}
	}
	percent := func(metric string, p *profiles.Percent, counts func(selection) (part, whole int64)) {
		if p != nil {
			text := strconv.FormatFloat(float64(*p), 'f', -1, 64) + "%"
			limits = append(limits, limit{metric, text, Percent, float64(*p), func(s selection) reading {
				part, whole := counts(s)
				return reading{value: percentOf(part, whole), samples: whole}
			}})
		}
	}
	duration("p50", t.P50, latency(func(h result.Histogram) float64 { return h.P50Ms }))
	duration("p90", t.P90, latency(func(h result.Histogram) float64 { return h.P90Ms }))
	duration("p99", t.P99, latency(func(h result.Histogram) float64 { return h.P99Ms }))
	duration("p999", t.P999, latency(func(h result.Histogram) float64 { return h.P999Ms }))
	duration("max", t.Max, latency(func(h result.Histogram) float64 { return h.MaxMs }))
	percent("failed", t.Failed, func(s selection) (int64, int64) { return s.Failed + s.Unsent, s.Offered })
	percent("rejected", t.Rejected, func(s selection) (int64, int64) { return s.Rejections.Total(), s.Attempts })
	duration("watchLagP99", t.WatchLagP99, func(s selection, _ float64) reading {
		return reading{value: s.lag.P99Ms, samples: s.lag.Count}
	})
	if n := t.MissedEvents; n != nil {
		limits = append(limits, limit{"missedEvents", strconv.FormatInt(*n, 10), Count, float64(*n), func(s selection) reading {
			return reading{value: float64(s.missed), samples: s.expected}
		}})
	}
	return limits
}

// latency reads the total. Refusals are left out so that fast ones cannot improve
// it, unless they are slow enough to break the limit when counted in.
func latency(figure func(result.Histogram) float64) func(selection, float64) reading {
	return func(s selection, limitMs float64) reading {
		total := s.Latency.Total
		if total.Count > 0 && figure(total) <= limitMs {
			if both := result.MergeHistograms(total, s.Latency.Rejected); figure(both) > limitMs {
				return reading{figure(both), both.Count, "counting the requests that were refused slowly"}
			}
		}
		return reading{value: figure(total), samples: total.Count}
	}
}

// judge returns one Check for each limit, on the run in which it fared worst.
func judge(thresholds []profiles.Threshold, runs []result.Run) []Check {
	checks := []Check{}
	for _, t := range thresholds {
		selections := make([]selection, len(runs))
		for i, run := range runs {
			selections[i] = selectFrom(run, t)
		}
		for _, l := range limitsOf(t) {
			var worst reading
			for i, s := range selections {
				r := l.read(s)
				if i == 0 || r.samples == 0 || worst.samples > 0 && r.value > worst.value {
					worst = r
				}
			}
			if worst.samples == 0 {
				worst.note = "no sample matches it"
			}
			checks = append(checks, Check{
				Name: fmt.Sprintf("%s <= %s%s", l.metric, l.text, narrowing(t)), Metric: l.metric, Unit: l.unit,
				Limit: l.value, Observed: worst.value, Samples: worst.samples, Note: worst.note,
				Passed: worst.samples > 0 && worst.value <= l.value,
			})
		}
	}
	return checks
}

func narrowing(t profiles.Threshold) string {
	var parts []string
	for _, by := range [][2]string{{"clients", t.Clients}, {"verb", string(t.Verb)}, {"class", string(t.Class)}, {"stage", t.Stage}} {
		if by[1] != "" {
			parts = append(parts, by[0]+" "+by[1])
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
