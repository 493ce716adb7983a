//go:build bench && e2e

package benchmarks

import (
	"fmt"
	"testing"
)

const (
	stored = `{name: o, resource: configmaps, existing: true, namespace: stored-0}`
	own    = `{name: o, resource: configmaps, count: 1000, size: 1Ki}`
)

// closedLoop keeps 16 requests in flight on 4 connections.
func closedLoop(objects, request string, gzip bool) string {
	return fmt.Sprintf(`{duration: 3m, objects: [%s], clients: [
  {name: c, count: 4, qps: -1, concurrency: 16, total: TOTAL, gzip: %t, requests: [{objects: o, %s}]}]}`, objects, gzip, request)
}

// toWatchers paces its writes, so that a server cannot save by sending several events at once.
const toWatchers = `{duration: 3m, objects: [{name: o, resource: configmaps, count: 10, size: 1Ki}], clients: [
  {name: writer, qps: -1, rate: 8, arrivals: uniform, total: TOTAL, requests: [{verb: patch, objects: o}]},
  {name: watchers, count: 10, watches: [{objects: o, count: 100}]}]}`

func TestSpeedCoreAgainstKubernetes(t *testing.T) {
	core, kubernetes := serveCore(t, "{}").fill(1, 1000), serveKubernetes(t).fill(1, 1000)
	ofProfile := func(spec string, total int) func(controlPlane) func() float64 {
		return func(c controlPlane) func() float64 { return c.marginal(workload{spec, total}) }
	}
	for _, c := range []struct {
		name, what string
		limit      float64
		cost       func(controlPlane) func() float64
	}{
		{"hey", "a get, with hey as the client", 0.2, func(c controlPlane) func() float64 { return c.heyGets(200 * 64) }},
		{"get", "a get", 0.5, ofProfile(closedLoop(stored, "verb: get", true), 5000)},
		{"list", "a list of 1,000", 0.5, ofProfile(closedLoop(stored, "verb: list", false), 200)},
		{"gzip", "a list of 1,000, with gzip", 0.5, ofProfile(closedLoop(stored, "verb: list", true), 50)},
		{"event", "an event to 1,000 watchers on 10 connections", 0.5, ofProfile(toWatchers, 40)},
		{"create", "a create", 0.5, ofProfile(closedLoop(`{name: o, resource: configmaps, count: 0, size: 1Ki, pool: POOL}`, "verb: create", true), 1000)},
	} {
		t.Run(c.name, func(t *testing.T) {
			core.t, kubernetes.t = t, t
			cost := inRounds(c.cost(core), c.cost(kubernetes))
			ratio := byRound(cost[0]).over(cost[1])
			row(t, "Core CPU for "+c.what, fmt.Sprintf("%s of kube-apiserver's and etcd's: %.0f µs against %.0f", ratio.text(2), median(cost[0]), median(cost[1])),
				fmt.Sprint("at most ", c.limit), median(ratio) <= c.limit)
		})
	}
}

func growthRow(t *testing.T, what string, small, large func() float64) {
	t.Helper()
	cost := inRounds(small, large)
	growth := byRound(cost[1]).over(cost[0])
	row(t, what, fmt.Sprintf("%s times: %.0f and %.0f µs", growth.text(2), median(cost[0]), median(cost[1])), "within 1.5 times", median(growth) <= 1.5)
}

// The runs are long, because the larger heap is collected rarely and at a greater cost each time.
func TestSpeedCoreWithManyObjects(t *testing.T) {
	few, many := serveCore(t, "{}").fill(100, 100), serveCore(t, "{}").fill(1000, 100)
	for _, c := range []struct {
		what string
		workload
	}{
		{"a get", workload{closedLoop(`{name: o, resource: configmaps, existing: true, count: 10000}`, "verb: get", true), 20000}},
		{"a patch", workload{closedLoop(own, "verb: patch", true), 5000}},
		{"one namespace's list of 100", workload{closedLoop(stored, "verb: list", false), 2000}},
	} {
		growthRow(t, "Core CPU for "+c.what+", at 10,000 and 100,000 objects", few.marginal(c.workload), many.marginal(c.workload))
	}
}

// One write at a time, so that each is also one event sent by itself, whatever the number of watchers.
func TestSpeedCoreWithManyNamespaces(t *testing.T) {
	watched := func(namespaces int) func() float64 {
		return serveCore(t, "{}").marginal(workload{fmt.Sprintf(`{duration: 3m, namespaces: %[1]d, objects: [%[2]s], clients: [
  {name: writer, qps: -1, concurrency: 1, total: TOTAL, requests: [{verb: patch, objects: o}]},
  {name: watchers, watches: [{objects: o, count: %[1]d}]}]}`, namespaces, own), 2000})
	}
	growthRow(t, "Core CPU for a patch, with 1 and 1,000 watched namespaces", watched(1), watched(1000))
}
