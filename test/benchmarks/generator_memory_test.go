//go:build bench && e2e

package benchmarks

import (
	"fmt"
	"strings"
	"testing"
)

const hundredObjects = "objects: [{name: o, resource: configmaps, count: 100, size: 1Ki}]"

func (u usage) peakMiB() float64 { return float64(u.peakRSS) / (1 << 20) }

// The core is the server here: it answers more requests, and holds more connections, than the time allows a real one.
func TestSpeedOfGeneratorMemory(t *testing.T) {
	kubeconfig := serveCore(t, "{flowControl: {mode: none}}").kubeconfig
	t.Run("Growth", func(t *testing.T) {
		peak := func(requests int) func() float64 {
			return func() float64 {
				_, u := generate(t, kubeconfig, fmt.Sprintf(`%s, duration: 4m, clients: [{name: g, qps: -1, concurrency: %d, total: %d,
					requests: [{verb: get, objects: o, weight: 9}, {verb: patch, objects: o}], watches: [{objects: o}]}]`, hundredObjects, inFlight, requests), "--verify")
				return u.peakMiB()
			}
		}
		mib := inRounds(peak(100_000), peak(10_000))
		growth := byRound(mib[0]).over(mib[1])
		row(t, "Peak memory for 100,000 requests with `--verify`, to that for 10,000",
			fmt.Sprintf("%s: %.0f MiB against %.0f", growth.text(2), median(mib[0]), median(mib[1])), "at most 1.2", median(growth) <= 1.2)
	})

	t.Run("Clients", func(t *testing.T) {
		const clients, writes = 5000, 10
		limitRow(t, "Peak memory for 5,000 clients with a watch each, in MiB", inRounds(func() float64 {
			run, u := generate(t, kubeconfig, fmt.Sprintf(`%s, duration: 5s, clients: [
				{name: g, count: %d, rate: 1000, arrivals: uniform, requests: [{verb: get, objects: o}], watches: [{objects: o}]},
				{name: w, rate: 2, arrivals: uniform, total: %d, requests: [{verb: patch, objects: o}]}]`, hundredObjects, clients, writes))
			if w := run.Watches[0]; w.Opened != clients || w.Events != clients*writes {
				t.Fatalf("%d watches saw %d events, want %d and %d", w.Opened, w.Events, clients, clients*writes)
			}
			return u.peakMiB()
		})[0], 0, 250)
	})

	t.Run("Series", func(t *testing.T) {
		const series, each = 2000, 50
		var groups []string
		for i := range series / 2 {
			groups = append(groups, fmt.Sprintf(`{name: g%d, qps: -1, concurrency: 1, total: %d, requests: [{verb: get, objects: o}, {verb: get, objects: p}]}`, i, 2*each))
		}
		limitRow(t, "Peak memory for 2,000 series of 50 requests, in MiB", inRounds(func() float64 {
			run, u := generate(t, kubeconfig, `objects: [{name: o, resource: configmaps}, {name: p, resource: secrets}], duration: 4m, clients: [`+strings.Join(groups, ", ")+"]")
			if len(run.Series) != series {
				t.Fatalf("%d series, want %d", len(run.Series), series)
			}
			return u.peakMiB()
		})[0], 0, 300)
	})
}
