package scrape

import (
	"maps"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/load/result"
)

// maxNames bounds how many priority levels, or calls, a server can make us remember.
const maxNames = 1000

// serverStage gives the figures between two scrapes.
func serverStage(name string, seconds float64, before, after scrape) result.ServerStage {
	stage := result.ServerStage{Stage: name, Seconds: seconds, Restarted: !after.follows(before)}
	if stage.Restarted {
		return stage
	}
	stage.ProcessStart = after[metricStart][""].value
	s := after.since(before)
	stage.PriorityLevels = s.levels()
	stage.Etcd = s.timing(metricEtcd)
	stage.EtcdOperations, stage.Webhooks = s.timings(metricEtcd, "operation"), s.timings(metricWebhook, "name")
	stage.TerminatedWatchers = optional[int64](s.sumBy(metricTerminated, ""), "")
	stage.CPUSeconds = optional[float64](s.sumBy(metricCPU, ""), "")
	stage.CPULimit = optional[int64](s.sumBy(metricCPULimit, ""), "")
	stage.MemoryBytes = optional[int64](s.sumBy(metricMemory, ""), "")
	stage.StartMemoryBytes = optional[int64](before.sumBy(metricMemory, ""), "")
	stage.Requests, stage.Objective = optional[int64](s.sumBy(metricRequests, ""), ""), s.objective()
	stage.RequestsByResource, stage.RequestsByVerb = map[string]int64{}, s.requestsByVerb()
	for _, requests := range s[metricRequests] {
		if requests.labels["resource"] != "" {
			stage.RequestsByResource[resourceOf(requests.labels)] += int64(requests.value)
		}
	}
	for _, database := range s[metricDatabase] {
		if size := int64(database.value); stage.DatabaseBytes == nil || size > *stage.DatabaseBytes {
			stage.DatabaseBytes = &size
		}
	}
	return stage
}

// auditVerbs gives the verb of each label of the server's, but for those of watches and other streams.
var auditVerbs = map[string]string{
	"GET": "get", "LIST": "list", "POST": "create", "PUT": "update", "PATCH": "patch", "APPLY": "patch", "DELETE": "delete",
}

func (s scrape) requestsByVerb() (all []result.ServerRequests) {
	const most = 100
	counts := map[result.ServerRequests]int64{}
	for _, requests := range s[metricRequests] {
		verb := auditVerbs[requests.labels["verb"]]
		if verb == "delete" && requests.labels["scope"] != "resource" {
			verb = "deletecollection"
		}
		if verb != "" && requests.labels["resource"] != "" && requests.value >= 1 {
			counts[result.ServerRequests{Verb: verb, Resource: credentials.HideInName(resourceOf(requests.labels))}] += int64(requests.value)
		}
	}
	for requests, n := range counts {
		requests.Count = n
		all = append(all, requests)
	}
	slices.SortFunc(all, result.CommonestFirst)
	return slices.Clone(all[:min(len(all), most)])
}

// timings is nil if the server has no such histogram.
func (s scrape) timings(metric, label string, where ...string) []result.ServerTiming {
	sums, counts := s.sumBy(metric+"_sum", label, where...), s.sumBy(metric+"_count", label, where...)
	if len(sums) == 0 {
		return nil
	}
	all := []result.ServerTiming{}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		if n := counts[name]; n >= 1 {
			all = append(all, result.ServerTiming{Name: name, Count: int64(n), MeanMs: 1000 * sums[name] / n})
		}
	}
	return all
}

func (s scrape) timing(metric string, where ...string) *result.ServerTiming {
	if all := s.timings(metric, "", where...); len(all) > 0 {
		return &all[0]
	}
	return nil
}

func (s scrape) levels() []result.ServerLevel {
	const label = "priority_level"
	names := s.sumBy(metricWait+"_count", label)
	maps.Copy(names, s.sumBy(metricRejected, label))
	if len(names) == 0 {
		return nil
	}
	inUse, limits := s.sumBy(metricSeats, label), s.sumBy(metricSeatLimit, label)
	used, sampled := s.sumBy(metricUtilization+"_sum", label), s.sumBy(metricUtilization+"_count", label)
	levels := []result.ServerLevel{}
	sorted := slices.Sorted(maps.Keys(names))
	for _, name := range sorted[:min(len(sorted), maxNames)] {
		level := result.ServerLevel{
			Name: name, Rejected: map[string]int64{}, Wait: s.timing(metricWait, label, name, "execute", "true"),
			SeatsInUse: optional[int64](inUse, name), SeatLimit: optional[int64](limits, name),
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

// leastCPUWindow keeps a CPU figure from resting on a few of the kernel's ticks.
const leastCPUWindow = 200 * time.Millisecond

// sampleOf describes a reading, and the time since the one before it, if there was one.
func sampleOf(now, before reading, start time.Time) result.ServerSample {
	sample := result.ServerSample{
		AtSeconds: max(now.answered.Sub(start).Seconds(), 0), ScrapeMs: float64(now.answered.Sub(now.sent).Microseconds()) / 1000,
		MemoryBytes: optional[int64](now.sumBy(metricMemory, ""), ""),
	}
	if before.scrape == nil {
		return sample
	}
	s, window := now.since(before.scrape), now.answered.Sub(before.answered)
	if used := optional[float64](s.sumBy(metricCPU, ""), ""); used != nil && window >= leastCPUWindow && !now.slow(window) && !before.slow(window) {
		sample.CPUs = new(*used / window.Seconds())
	}
	for _, level := range s.levels() {
		one := result.LevelSample{Name: level.Name}
		if level.SeatsInUse != nil {
			one.SeatsInUse = *level.SeatsInUse
		}
		if level.Wait != nil {
			one.WaitMs = level.Wait.MeanMs
		}
		sample.Levels = append(sample.Levels, one)
	}
	return sample
}
