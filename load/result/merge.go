package result

import (
	"cmp"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// arrangement is how the runs that are added up lay in time.
type arrangement bool

const (
	sideBySide      arrangement = true
	oneAfterAnother arrangement = false
)

// Pool adds up repetitions of one set-up as if they were one long run. It has
// no timeline, events, server figures or findings, which belong to a single run.
func Pool(runs ...Run) *Run { return sum(runs, oneAfterAnother) }

// sum is the one place where runs are added up.
func sum(runs []Run, how arrangement) *Run {
	whole := New()
	for _, run := range runs {
		for _, warning := range run.Warnings {
			whole.Warn(warning.Code, "%s", warning.Message)
		}
	}
	whole.Totals = MergeStats(fold.Map(runs, func(r Run) Stats { return r.Totals })...)
	whole.Stages = combine(runs, func(r Run) []StageSpan { return r.Stages }, func(s StageSpan) string { return s.Name }, how.mergeStages)
	for _, run := range runs {
		whole.Transport, whole.Aborted = cmp.Or(whole.Transport, run.Transport), cmp.Or(whole.Aborted, run.Aborted)
		if run.Transport != "" && run.Transport != whole.Transport {
			whole.Transport = MixedTransports
		}
		whole.MeasuredSeconds = how.addSeconds(whole.MeasuredSeconds, run.MeasuredSeconds)
	}
	whole.Series = combine(runs, Run.timedSeries,
		func(s Series) [4]string { return [4]string{s.Stage, s.Clients, string(s.Verb), s.Objects} }, how.mergeSeries)
	whole.Watches = combine(runs, func(r Run) []WatchStats { return r.Watches }, func(w WatchStats) string { return w.Clients },
		func(same []WatchStats) WatchStats { return MergeWatches(same...) })
	whole.Behaviours = combine(runs, func(r Run) []BehaviourStats { return r.Behaviours }, behaviourKey, how.mergeBehaviours)
	whole.FlowControl = combine(runs, func(r Run) []FlowStats { return r.FlowControl },
		func(f FlowStats) [3]string { return [3]string{f.Clients, f.FlowSchema, f.PriorityLevel} }, mergeFlows)
	whole.Causes = combine(runs, func(r Run) []CauseDetail { return r.Causes }, func(c CauseDetail) Cause { return c.Cause }, mergeCauses)
	whole.Pools = combine(runs, func(r Run) []PoolStats { return r.Pools }, func(p PoolStats) string { return p.Objects }, how.mergePools)
	whole.Lifecycle = combine(runs, func(r Run) []Lifecycle { return r.Lifecycle },
		func(l Lifecycle) [3]string { return [3]string{l.Objects, l.Name, string(l.After)} }, how.mergeLifecycles)
	whole.Endpoints = combine(runs, func(r Run) []Endpoint { return r.Endpoints }, func(e Endpoint) string { return e.URL }, func(same []Endpoint) Endpoint {
		return Endpoint{same[0].URL, MergeStats(fold.Map(same, func(e Endpoint) Stats { return e.Stats })...)}
	})
	whole.Consistency, whole.Subject = mergeConsistency(runs), poolSubjects(runs)
	if how == sideBySide && len(runs) > 0 {
		whole.ID, whole.StartedAt, whole.Server = runs[0].ID, runs[0].StartedAt, runs[0].Server
		whole.Timeline = combine(runs, func(r Run) []Interval { return r.Timeline }, func(in Interval) float64 { return in.StartSeconds }, mergeIntervals)
		whole.Events = append(whole.Events, slices.Concat(fold.Map(runs, func(r Run) []Event { return r.Events })...)...)
	}
	return whole
}

// combine merges the runs' items that have the same key, in the order in which the keys first appear.
func combine[T any, K comparable](runs []Run, items func(Run) []T, key func(T) K, merge func([]T) T) []T {
	return fold.Map(fold.By(slices.Concat(fold.Map(runs, items)...), key), merge)
}

// addSeconds takes the longest of times that ran side by side, which never overstates a rate.
func (how arrangement) addSeconds(a, b float64) float64 {
	if how == sideBySide {
		return max(a, b)
	}
	return a + b
}

func (how arrangement) mergeStages(same []StageSpan) StageSpan {
	sum := same[0]
	for _, s := range same[1:] {
		sum.Seconds = how.addSeconds(sum.Seconds, s.Seconds)
	}
	return sum
}

// timedSeries spells out each series' seconds, so that they can be added up.
func (r Run) timedSeries() []Series {
	return fold.Map(r.Series, func(s Series) Series {
		s.Seconds = r.StageSeconds(s)
		return s
	})
}

func (how arrangement) mergeSeries(same []Series) Series {
	sum := same[0]
	for _, s := range same[1:] {
		sum.Seconds = how.addSeconds(sum.Seconds, s.Seconds)
	}
	sum.Stats = MergeStats(fold.Map(same, func(s Series) Stats { return s.Stats })...)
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
		sum.Uncounted.Add(w.Uncounted)
		fold.AddCounts(sum.Rejections, w.Rejections)
	}
	sum.Lag = MergeHistograms(lags...)
	return sum
}

// MergeBehaviours returns one entry for each group and kind, in the order in which they first appear.
func MergeBehaviours(parts ...BehaviourStats) []BehaviourStats {
	return fold.Map(fold.By(parts, behaviourKey), oneAfterAnother.mergeBehaviours)
}

func behaviourKey(b BehaviourStats) [2]string { return [2]string{b.Clients, b.Kind} }

func (how arrangement) mergeBehaviours(same []BehaviourStats) BehaviourStats {
	sum := BehaviourStats{
		Clients: same[0].Clients, Kind: same[0].Kind,
		Counts: map[string]int64{}, Peaks: map[string]int64{}, Timings: map[string]Histogram{}, Managers: []string{},
	}
	timings := map[string][]Histogram{}
	for _, b := range same {
		fold.AddCounts(sum.Counts, b.Counts)
		for name, n := range b.Peaks {
			if how == sideBySide && b.Kind == "informers" { // their caches exist at the same time
				sum.Peaks[name] += n
			} else {
				sum.Peaks[name] = max(sum.Peaks[name], n)
			}
		}
		if len(b.Unfinished) > 0 && sum.Unfinished == nil {
			sum.Unfinished = map[string]int64{}
		}
		fold.AddCounts(sum.Unfinished, b.Unfinished)
		for name, h := range b.Timings {
			timings[name] = append(timings[name], h)
		}
		sum.Managers = append(sum.Managers, b.Managers...)
	}
	for name, parts := range timings {
		sum.Timings[name] = MergeHistograms(parts...)
	}
	slices.Sort(sum.Managers)
	sum.Managers = slices.Compact(sum.Managers)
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
	sum := CauseDetail{Cause: same[0].Cause, Codes: map[int]int64{}, Samples: []string{}}
	for _, c := range same {
		fold.AddCounts(sum.Codes, c.Codes)
		for _, sample := range c.Samples {
			if len(sum.Samples) < MaxSamples && !slices.Contains(sum.Samples, sample) {
				sum.Samples = append(sum.Samples, sample)
			}
		}
	}
	return sum
}

func (how arrangement) mergePools(same []PoolStats) PoolStats {
	sum := same[0]
	for _, p := range same[1:] {
		if how == sideBySide {
			sum.Capacity += p.Capacity
		}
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
		fold.AddCounts(sum.Rejections, in.Rejections)
		for _, g := range in.Groups {
			sum.AddGroup(g)
		}
	}
	sum.Latency = MergeHistograms(latencies...)
	return sum
}
