package result

import (
	"cmp"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// MergeServers adds up the server's figures for several stages, replicas or runs, under the first one's
// names. Counts and times add up, means are weighted, and of sizes and seats the largest is kept.
// A figure is nil only if every part lacks it.
func MergeServers(parts ...ServerStage) (sum ServerStage) {
	var levels []ServerLevel
	var objectives []ServerObjective
	var cpuTime, pricedCPU, pricedRequests float64
	for _, s := range parts {
		sum.Stage, sum.Endpoint, sum.Restarted = parts[0].Stage, parts[0].Endpoint, sum.Restarted || s.Restarted
		sum.Seconds += s.Seconds
		if s.CPUSeconds != nil {
			cpuTime += s.Seconds
			if price := s.CPUSecondsPerRequest; price != nil && *price > 0 {
				pricedCPU, pricedRequests = pricedCPU+*s.CPUSeconds, pricedRequests + *s.CPUSeconds / *price
			}
		}
		sum.CPUSeconds, sum.Requests = addKnown(sum.CPUSeconds, s.CPUSeconds), addKnown(sum.Requests, s.Requests)
		sum.TerminatedWatchers = addKnown(sum.TerminatedWatchers, s.TerminatedWatchers)
		sum.MemoryBytes, sum.DatabaseBytes = maxKnown(sum.MemoryBytes, s.MemoryBytes), maxKnown(sum.DatabaseBytes, s.DatabaseBytes)
		sum.StartMemoryBytes, sum.PeakMemoryBytes = maxKnown(sum.StartMemoryBytes, s.StartMemoryBytes), maxKnown(sum.PeakMemoryBytes, s.PeakMemoryBytes)
		sum.CPULimit = maxKnown(sum.CPULimit, s.CPULimit)
		sum.Etcd = addTimings(sum.Etcd, s.Etcd)
		sum.EtcdOperations, sum.Webhooks = append(sum.EtcdOperations, s.EtcdOperations...), append(sum.Webhooks, s.Webhooks...)
		sum.Samples = append(sum.Samples, s.Samples...)
		levels, objectives = append(levels, s.PriorityLevels...), append(objectives, s.Objective...)
	}
	if cpuTime > 0 {
		sum.Seconds = cpuTime // so that CPUSeconds over Seconds stays the mean number of CPUs in use
	}
	if pricedRequests > 0 {
		sum.CPUSecondsPerRequest = new(pricedCPU / pricedRequests)
	}
	sum.EtcdOperations, sum.Webhooks = mergeTimings(sum.EtcdOperations), mergeTimings(sum.Webhooks)
	sum.PriorityLevels = fold.Map(fold.By(levels, func(l ServerLevel) string { return l.Name }), mergeLevels)
	sum.Objective = fold.Map(fold.By(objectives, func(o ServerObjective) string { return o.Kind }), mergeObjectives)
	return sum
}

func addKnown[N int64 | float64](a, b *N) *N {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

func maxKnown[N int64 | float64](a, b *N) *N {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(max(*a, *b))
}

func addTimings(a, b *ServerTiming) *ServerTiming {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	count := a.Count + b.Count
	return &ServerTiming{a.Name, count, (a.MeanMs*float64(a.Count) + b.MeanMs*float64(b.Count)) / float64(max(count, 1))}
}

func mergeTimings(all []ServerTiming) []ServerTiming {
	return fold.Map(fold.By(all, func(t ServerTiming) string { return t.Name }), func(same []ServerTiming) ServerTiming {
		for _, t := range same[1:] {
			same[0] = *addTimings(&same[0], &t)
		}
		return same[0]
	})
}

func mergeLevels(same []ServerLevel) ServerLevel {
	sum := ServerLevel{Name: same[0].Name, Rejected: map[string]int64{}}
	for _, l := range same {
		fold.AddCounts(sum.Rejected, l.Rejected)
		sum.Wait, sum.SeatUtilization = addTimings(sum.Wait, l.Wait), maxKnown(sum.SeatUtilization, l.SeatUtilization)
		sum.SeatsInUse, sum.SeatLimit = maxKnown(sum.SeatsInUse, l.SeatsInUse), maxKnown(sum.SeatLimit, l.SeatLimit)
	}
	return sum
}
