package load

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/cpload/kubectl-cpload/profiles"
)

// WarnWorkerLost makes a run invalid: a process did not send, or did not report, its part of the load.
const WarnWorkerLost = "worker-lost"

// Worker is the health of one of the processes that shared a run.
type Worker struct {
	Index int `json:"index"`
	// Status is that of its own run, or Lost.
	Status Status `json:"status"`
	// Message says what went wrong, if anything did.
	Message  string `json:"message"`
	Offered  int64  `json:"offered"`
	Attempts int64  `json:"attempts"`
	// ScheduleP99Ms is its own lateness. CPUSeconds is what it used in the load, of its CPUs.
	ScheduleP99Ms float64 `json:"scheduleP99Ms"`
	CPUSeconds    float64 `json:"cpuSeconds"`
	CPUs          int     `json:"cpus"`
}

// Lost is the status of a worker from which no run came.
const Lost Status = "lost"

// Part is what came back from one shard: a run, the reason that there is none, or both.
type Part struct {
	Run     *Run
	Problem string
}

// Merge adds up the shards of one run, given in order. It merges histograms, never
// percentiles. A part with a problem makes the run invalid.
func Merge(profile *profiles.Profile, parts []Part) *Run {
	run := mergeParts(profile, nil, parts)
	run.Findings = Diagnose(profile, run)
	return run
}

// Gather is Merge for a host, whose own Run brings the server's figures. It also
// names the FlowSchemas, which the shards have no right to list.
func (s *Session) Gather(ctx context.Context, own *Run, parts []Part) *Run {
	run := mergeParts(s.plan.profile, own, parts)
	s.nameFlows(ctx, run)
	run.Findings = Diagnose(s.plan.profile, run)
	return run
}

func mergeParts(profile *profiles.Profile, host *Run, parts []Part) *Run {
	sum := newRun()
	stopped := host != nil && host.Status == Interrupted
	if host != nil {
		sum.ID, sum.StartedAt, sum.Server, sum.Warnings = host.ID, host.StartedAt, host.Server, slices.Clone(host.Warnings)
	}
	var runs []*Run
	for i, part := range parts {
		if part.Run != nil {
			runs = append(runs, part.Run)
			if host != nil && !stopped && part.Run.Status == Interrupted {
				part.Problem = cmp.Or(part.Problem, "it was stopped before the end")
			}
		}
		sum.addWorker(i, part)
	}
	sum.addFigures(runs)
	sortSeries(sum.Series, profile)

	has := func(status Status) bool {
		return slices.ContainsFunc(sum.Workers, func(w Worker) bool { return w.Status == status })
	}
	switch {
	case stopped || host == nil && has(Interrupted):
		sum.Status = Interrupted
	case has(Invalid) || sum.HasWarning(WarnWorkerLost):
		sum.Status = Invalid
	default:
		sum.requireSuccess()
	}
	return sum
}

func (r *Run) addWorker(index int, part Part) {
	w := Worker{Index: index, Status: Lost, Message: part.Problem}
	if run := part.Run; run != nil {
		w.Status, w.Offered, w.Attempts, w.ScheduleP99Ms = run.Status, run.Totals.Offered, run.Totals.Attempts, run.Totals.Latency.Schedule.P99Ms
		if g := run.Generator; g != nil {
			w.CPUSeconds, w.CPUs = g.CPUSeconds, g.CPUs
			// The diagnosis asks whether any generator was saturated.
			if busiest := r.Generator; busiest == nil || g.CPUSeconds*float64(busiest.CPUs) > busiest.CPUSeconds*float64(g.CPUs) {
				r.Generator = g
			}
		}
		for _, warning := range run.Warnings {
			if warning.Code == WarnFellBehind {
				w.Message = cmp.Or(w.Message, "it fell behind")
				warning.Message = fmt.Sprintf("worker %d: %s", index, warning.Message)
			}
			if !slices.Contains(r.Warnings, warning) {
				r.Warnings = append(r.Warnings, warning)
			}
		}
	}
	if part.Run == nil || part.Problem != "" {
		r.warn(WarnWorkerLost, "worker %d: %s; the figures lack some or all of its load", index, cmp.Or(part.Problem, "no result came"))
	}
	r.Workers = append(r.Workers, w)
}

// fold merges the items that have the same key, in the order in which the keys first appear.
func fold[T any, K comparable](runs []*Run, items func(*Run) []T, key func(T) K, merge func([]T) T) []T {
	var order []K
	groups := map[K][]T{}
	for _, run := range runs {
		for _, item := range items(run) {
			k := key(item)
			if groups[k] == nil {
				order = append(order, k)
			}
			groups[k] = append(groups[k], item)
		}
	}
	merged := make([]T, len(order))
	for i, k := range order {
		merged[i] = merge(groups[k])
	}
	return merged
}

func (r *Run) addFigures(runs []*Run) {
	var totals []Stats
	for _, run := range runs {
		if r.ID == "" {
			r.ID, r.StartedAt, r.Server = run.ID, run.StartedAt, run.Server
		}
		// The longest time never overstates a rate.
		if run.MeasuredSeconds > r.MeasuredSeconds || len(run.Stages) > len(r.Stages) {
			r.MeasuredSeconds, r.Stages = run.MeasuredSeconds, run.Stages
		}
		totals = append(totals, run.Totals)
		r.Events = append(r.Events, run.Events...)
	}
	slices.SortStableFunc(r.Events, func(a, b Event) int { return cmp.Compare(a.AtSeconds, b.AtSeconds) })
	r.Totals = MergeStats(totals...)
	r.Behaviours = fold(runs, func(r *Run) []BehaviourStats { return r.Behaviours },
		func(b BehaviourStats) [2]string { return [2]string{b.Clients, b.Kind} }, mergeBehaviourShards)
	r.Series = fold(runs, func(r *Run) []Series { return r.Series },
		func(s Series) [4]string { return [4]string{s.Stage, s.Clients, string(s.Verb), s.Objects} }, mergeSeries)
	r.Watches = fold(runs, func(r *Run) []WatchStats { return r.Watches }, func(w WatchStats) string { return w.Clients },
		func(same []WatchStats) WatchStats { return MergeWatches(same...) })
	r.FlowControl = fold(runs, func(r *Run) []FlowStats { return r.FlowControl },
		func(f FlowStats) flowKey { return flowKey{f.Clients, f.FlowSchema, f.PriorityLevel} }, mergeFlows)
	r.Causes = fold(runs, func(r *Run) []CauseDetail { return r.Causes }, func(c CauseDetail) Cause { return c.Cause }, mergeCauses)
	r.Pools = fold(runs, func(r *Run) []PoolStats { return r.Pools }, func(p PoolStats) string { return p.Objects }, mergePools)
	r.Timeline = fold(runs, func(r *Run) []Interval { return r.Timeline }, func(in Interval) float64 { return in.StartSeconds }, mergeIntervals)
}

func mergeSeries(same []Series) Series {
	stats := make([]Stats, len(same))
	for i, s := range same {
		stats[i] = s.Stats
	}
	sum := same[0]
	sum.Stats = MergeStats(stats...)
	return sum
}

// MergeWatches returns the sum of parts, under the first one's name.
func MergeWatches(parts ...WatchStats) WatchStats {
	sum, lags := WatchStats{Rejections: Rejections{}}, make([]Histogram, len(parts))
	for i, w := range parts {
		sum.Clients, lags[i] = parts[0].Clients, w.Lag
		sum.Opened += w.Opened
		sum.Events += w.Events
		sum.Expected += w.Expected
		sum.Missed += w.Missed
		sum.Bookmarks += w.Bookmarks
		sum.Restarts += w.Restarts
		sum.Expired += w.Expired
		sum.Attempts += w.Attempts
		sum.Bytes += w.Bytes
		addCounts(sum.Rejections, w.Rejections)
	}
	sum.Lag = MergeHistograms(lags...)
	return sum
}

// mergeBehaviourShards adds up the sizes of informers' caches, which exist side by side.
func mergeBehaviourShards(same []BehaviourStats) BehaviourStats {
	sum := MergeBehaviours(same...)[0]
	if sum.Kind == "informers" {
		clear(sum.Peaks)
		for _, b := range same {
			addCounts(sum.Peaks, b.Peaks)
		}
	}
	return sum
}

func mergeFlows(same []FlowStats) FlowStats {
	sum := same[0]
	for _, f := range same[1:] {
		sum.Attempts += f.Attempts
		sum.Rejected += f.Rejected
	}
	return sum
}

func mergeCauses(same []CauseDetail) CauseDetail {
	sum := CauseDetail{Cause: same[0].Cause, Codes: maps.Clone(same[0].Codes), Samples: slices.Clone(same[0].Samples)}
	for _, c := range same[1:] {
		addCounts(sum.Codes, c.Codes)
		for _, sample := range c.Samples {
			if len(sum.Samples) < maxSamples && !slices.Contains(sum.Samples, sample) {
				sum.Samples = append(sum.Samples, sample)
			}
		}
	}
	return sum
}

func mergePools(same []PoolStats) PoolStats {
	sum := same[0]
	for _, p := range same[1:] {
		sum.Capacity += p.Capacity
		sum.Created += p.Created
		sum.Deleted += p.Deleted
	}
	return sum
}

func mergeIntervals(same []Interval) Interval {
	sum, latencies := Interval{StartSeconds: same[0].StartSeconds, Rejections: Rejections{}}, make([]Histogram, len(same))
	for i, in := range same {
		sum.Seconds, latencies[i] = max(sum.Seconds, in.Seconds), in.Latency
		sum.Offered += in.Offered
		sum.Succeeded += in.Succeeded
		sum.Failed += in.Failed
		sum.Unsent += in.Unsent
		addCounts(sum.Rejections, in.Rejections)
	}
	sum.Latency = MergeHistograms(latencies...)
	return sum
}
