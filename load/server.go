package load

import (
	"maps"
	"slices"
)

func serverStage(name string, seconds float64, before, after scrape) ServerStage {
	stage := ServerStage{Stage: name, Seconds: seconds, Restarted: !after.follows(before)}
	if stage.Restarted {
		return stage
	}
	s := after.since(before)
	stage.PriorityLevels = s.levels()
	stage.Etcd = s.timing(metricEtcd)
	stage.EtcdOperations, stage.Webhooks = s.timings(metricEtcd, "operation"), s.timings(metricWebhook, "name")
	stage.TerminatedWatchers = figure[int64](s.sumBy(metricTerminated, ""), "")
	stage.CPUSeconds = figure[float64](s.sumBy(metricCPU, ""), "")
	stage.MemoryBytes = figure[int64](s.sumBy(metricMemory, ""), "")
	for _, database := range s[metricDatabase] {
		if size := int64(database.value); stage.DatabaseBytes == nil || size > *stage.DatabaseBytes {
			stage.DatabaseBytes = &size
		}
	}
	return stage
}

// timings is nil if the server has no such histogram.
func (s scrape) timings(metric, label string, where ...string) []ServerTiming {
	sums, counts := s.sumBy(metric+"_sum", label, where...), s.sumBy(metric+"_count", label, where...)
	if len(sums) == 0 {
		return nil
	}
	all := []ServerTiming{}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		if n := counts[name]; n >= 1 {
			all = append(all, ServerTiming{name, int64(n), 1000 * sums[name] / n})
		}
	}
	return all
}

func (s scrape) timing(metric string, where ...string) *ServerTiming {
	if all := s.timings(metric, "", where...); len(all) > 0 {
		return &all[0]
	}
	return nil
}

func (s scrape) levels() []ServerLevel {
	const label = "priority_level"
	names := s.sumBy(metricWait+"_count", label)
	maps.Copy(names, s.sumBy(metricRejected, label))
	if len(names) == 0 {
		return nil
	}
	inUse, limits := s.sumBy(metricSeats, label), s.sumBy(metricSeatLimit, label)
	used, sampled := s.sumBy(metricUtilization+"_sum", label), s.sumBy(metricUtilization+"_count", label)
	levels := []ServerLevel{}
	sorted := slices.Sorted(maps.Keys(names))
	for _, name := range sorted[:min(len(sorted), maxFlows)] {
		level := ServerLevel{
			Name: name, Rejected: map[string]int64{}, Wait: s.timing(metricWait, label, name, "execute", "true"),
			SeatsInUse: figure[int64](inUse, name), SeatLimit: figure[int64](limits, name),
		}
		for reason, n := range s.sumBy(metricRejected, "reason", label, name) {
			if n > 0 {
				level.Rejected[reason] = int64(n)
			}
		}
		if sum, given := used[name]; given && sampled[name] >= 1 {
			level.SeatUtilization = new(sum / sampled[name])
		}
		if level.Wait != nil || len(level.Rejected) > 0 {
			levels = append(levels, level)
		}
	}
	return levels
}
