//go:build bench && e2e

package benchmarks

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// figuresOf takes one figure from each run of a contender.
func figuresOf(runs []loaded, figure func(loaded) float64) (figures byRound) {
	for _, run := range runs {
		figures = append(figures, figure(run))
	}
	return figures
}

func (l loaded) p99() float64 { return l.Totals.Latency.Total.P99Ms }

// served says what became of the requests of a group that has one series.
func (l loaded) served(clients string) string {
	s := l.Series[slices.IndexFunc(l.Series, func(s plugin.Series) bool { return s.Clients == clients })]
	return fmt.Sprintf("%s %.0f%% ok, p99 %.0f ms", clients, 100*float64(s.Succeeded)/float64(s.Offered), s.Latency.Total.P99Ms)
}

func expiredOf(clients string) func(loaded) float64 {
	return func(l loaded) float64 {
		return float64(l.Watches[slices.IndexFunc(l.Watches, func(w plugin.Watches) bool { return w.Clients == clients })].Expired)
	}
}

// The watchers of a quiet namespace resume once, after 1,600 writes to another. The history holds 1,000.
func TestSpeedOptionShardedCache(t *testing.T) {
	resuming := func(sharded bool) func() loaded {
		core := serveCore(t, fmt.Sprintf("{watchCache: {sharded: %t}}", sharded)).fill(1, 100)
		return func() loaded {
			return core.load(`{duration: 5s, objects: [` + stored + `, {name: busy, resource: configmaps, count: 200, size: 1Ki}], clients: [
  {name: writers, count: 4, qps: -1, rate: 400, arrivals: uniform, requests: [{verb: patch, objects: busy}]},
  {name: plain, count: 10, watches: [{objects: o, count: 20, timeout: 4s, bookmarks: false}]},
  {name: bookmarks, count: 10, watches: [{objects: o, count: 20, timeout: 4s}]}]}`)
		}
	}
	for i, runs := range inRounds(resuming(true), resuming(false)) {
		row(t, []string{"Sharded", "Unsharded"}[i]+" cache: quiet watchers resume beside 400 writes/s",
			fmt.Sprintf("%s s of CPU; write p99 %s ms; 410s of 200: %s without bookmarks, %s with",
				figuresOf(runs, func(l loaded) float64 { return l.cpu.Seconds() }).text(2), figuresOf(runs, loaded.p99).text(1),
				figuresOf(runs, expiredOf("plain")).text(0), figuresOf(runs, expiredOf("bookmarks")).text(0)), "", false)
	}
}

// Sleeping sets these figures, not the machine, so one run of each is enough. Each mode has
// about 20 seats of 100 ms, which serve 200 requests a second: APF gives ordinary users 20 of 245.
func TestSpeedOptionFlowControl(t *testing.T) {
	for _, mode := range []struct{ name, limits string }{
		{"apf", "maxRequestsInflight: 145, maxMutatingRequestsInflight: 100"},
		{"max-inflight", "maxRequestsInflight: 10, maxMutatingRequestsInflight: 10"},
		{"priority-queue", "workers: 20, queueCapacity: 300"},
	} {
		for _, flood := range []string{"get", "patch"} {
			// A new core each time, so that APF has not yet borrowed seats. Set-up is exempt.
			core := serveCore(t, fmt.Sprintf("{flowControl: {mode: %s, %s}, serviceTime: {read: 100ms, mutating: 100ms}}", mode.name, mode.limits))
			run := core.load(`{duration: 3s, objects: [{name: o, resource: configmaps, count: 100}], clients: [
  {name: flood, as: flood, count: 8, qps: -1, rate: 400, arrivals: uniform, requests: [{verb: `+flood+`, objects: o}]},
  {name: reader, as: reader, qps: -1, rate: 30, requests: [{verb: get, objects: o}]},
  {name: writer, as: writer, qps: -1, rate: 30, requests: [{verb: patch, objects: o}]}]}`, "--as=setup", "--as-group=system:masters")
			if unsent := run.Totals.Unsent; unsent > 0 {
				t.Fatalf("%d requests never reached the core: %v", unsent, run.Totals.UnsentBy)
			}
			row(t, fmt.Sprintf("`%s`, with one user's %s at twice the capacity", mode.name, flood),
				run.served("reader")+"; "+run.served("writer")+"; "+run.served("flood"), "", false)
		}
	}
}

func TestSpeedOptionEtcdConnections(t *testing.T) {
	sizes := []int{1, 10, 50}
	var contenders []func() loaded
	for _, connections := range sizes {
		core := serveCore(t, fmt.Sprintf("{storage: {backend: etcd, connections: %d}}", connections))
		contenders = append(contenders, func() loaded {
			return core.flawless(`{duration: 3m, objects: [{name: o, resource: configmaps, count: 300, size: 1Ki}], clients: [
  {name: c, count: 4, qps: -1, concurrency: 50, total: 2000, requests: [{verb: get, objects: o}, {verb: patch, objects: o}]}]}`)
		})
	}
	for i, runs := range inRounds(contenders...) {
		row(t, fmt.Sprintf("Connections to etcd: %d, with 50 gets and patches in flight", sizes[i]), fmt.Sprintf("%s µs of CPU each; %s a second; p99 %s ms",
			figuresOf(runs, func(l loaded) float64 { return microsEach(l.cpu, l.Totals.Succeeded) }).text(0),
			figuresOf(runs, func(l loaded) float64 { return float64(l.Totals.Succeeded) / l.MeasuredSeconds }).text(0), figuresOf(runs, loaded.p99).text(0)), "", false)
	}
}

// 200 writes a second through a webhook of 100 ms keep 20 calls in flight.
func TestSpeedOptionWebhookCap(t *testing.T) {
	for _, calls := range []int{10, 1000} {
		core := serveCore(t, fmt.Sprintf("{webhooks: {concurrency: %d, builtin: [{name: slow, delay: 100ms}]}}", calls))
		run := core.load(`{duration: 3s, objects: [{name: o, resource: configmaps, count: 1000}], clients: [
  {name: writer, count: 8, qps: -1, rate: 200, arrivals: uniform, requests: [{verb: patch, objects: o}]},
  {name: reader, as: reader, qps: -1, rate: 50, requests: [{verb: get, objects: o}]}]}`)
		row(t, fmt.Sprintf("A cap of %d webhook calls, where 20 are needed", calls), run.served("writer")+"; "+run.served("reader"), "", false)
	}
}

func TestSpeedOptionDiscovery(t *testing.T) {
	core, modes := serveCore(t, "{}"), []string{"aggregated", "legacy"}
	discover := func(mode string) func() loaded {
		return func() loaded {
			return core.flawless(`{duration: 1500ms, clients: [{name: c, count: 4, qps: -1, discovery: {mode: ` + mode + `, interval: 20ms}}]}`)
		}
	}
	for i, runs := range inRounds(discover(modes[0]), discover(modes[1])) {
		each := func(sum func(loaded) int) byRound {
			return figuresOf(runs, func(l loaded) float64 { return float64(sum(l)) / float64(l.Behaviours[0].Counts["rounds"]) })
		}
		row(t, "One round of "+modes[i]+" discovery", fmt.Sprintf("%.0f requests; %.1f kB; %s µs of the core's CPU",
			median(each(func(l loaded) int { return l.Totals.Attempts })), median(each(func(l loaded) int { return l.Totals.Bytes }))/1000,
			each(func(l loaded) int { return int(l.cpu.Microseconds()) }).text(0)), "", false)
	}
}
