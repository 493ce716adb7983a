package load

import "slices"

// Rejections counts failed attempts by cause.
type Rejections map[Cause]int64

// Total returns the number of failed attempts.
func (r Rejections) Total() int64 {
	var n int64
	for _, count := range r {
		n += count
	}
	return n
}

// MergeStats returns the sum of parts. It merges histograms, never percentiles.
func MergeStats(parts ...Stats) Stats {
	sum := Stats{Rejections: Rejections{}, UnsentBy: map[string]int64{}}
	for _, part := range parts {
		sum.Offered += part.Offered
		sum.Succeeded += part.Succeeded
		sum.SucceededLate += part.SucceededLate
		sum.SucceededAfterStage += part.SucceededAfterStage
		sum.Failed += part.Failed
		sum.Unsent += part.Unsent
		sum.Attempts += part.Attempts
		sum.Bytes += part.Bytes
		addCounts(sum.Rejections, part.Rejections)
		addCounts(sum.UnsentBy, part.UnsentBy)
	}
	column := make([]Histogram, len(parts))
	for i, into := range sum.Latency.all() {
		for j := range parts {
			column[j] = *parts[j].Latency.all()[i]
		}
		*into = MergeHistograms(column...)
	}
	return sum
}

// Achieved returns the successes a second over the given measured time. It
// leaves out those that finished after it: a backlog that empties during the
// drain does not show that the target kept up.
func (s Stats) Achieved(seconds float64) float64 {
	if seconds <= 0 {
		return 0
	}
	return float64(s.Succeeded-s.SucceededLate) / seconds
}

// The histograms of a Latency, in the order of Latency.all.
const (
	partTotal = iota
	partSchedule
	partThrottle
	partBackoff
	partPool
	partServer
	partRejected
	partCount
)

func (l *Latency) all() [partCount]*Histogram {
	return [...]*Histogram{&l.Total, &l.Schedule, &l.Throttle, &l.Backoff, &l.Pool, &l.Server, &l.Rejected}
}

// MergeBehaviours returns one entry for each group and kind, in the order in which they first appear.
func MergeBehaviours(parts ...BehaviourStats) []BehaviourStats {
	merged := []BehaviourStats{}
	for _, part := range parts {
		i := slices.IndexFunc(merged, func(b BehaviourStats) bool { return b.Clients == part.Clients && b.Kind == part.Kind })
		if i < 0 {
			i, merged = len(merged), append(merged, newBehaviourStats(part.Clients, part.Kind))
		}
		sum := &merged[i]
		addCounts(sum.Counts, part.Counts)
		for name, n := range part.Peaks {
			sum.Peaks[name] = max(sum.Peaks[name], n)
		}
		for name, h := range part.Timings {
			sum.Timings[name] = MergeHistograms(sum.Timings[name], h)
		}
		sum.Managers = append(sum.Managers, part.Managers...)
		slices.Sort(sum.Managers)
		sum.Managers = slices.Compact(sum.Managers)
	}
	return merged
}

func newBehaviourStats(clients, kind string) BehaviourStats {
	return BehaviourStats{
		Clients: clients, Kind: kind,
		Counts: map[string]int64{}, Peaks: map[string]int64{}, Timings: map[string]Histogram{}, Managers: []string{},
	}
}

func addCounts[K comparable](into, from map[K]int64) {
	for key, n := range from {
		into[key] += n
	}
}
