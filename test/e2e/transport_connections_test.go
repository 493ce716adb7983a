//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// These tests write with create, because a create that is sent twice is refused as already-exists.

func TestTransportsResendOnlyWhatWasNotProcessed(t *testing.T) {
	c := newest(t)
	const total, struck = 10, 3
	cases := map[string]struct {
		fate faults.Fate
		// cause is empty where the request must be resent.
		cause string
	}{
		"refused":           {faults.Refused, ""},
		"turned-away":       {faults.TurnedAway, ""},
		"reset":             {faults.Reset, "stream-reset"},
		"cut":               {faults.Cut, "connection"},
		"cut-after-go-away": {faults.CutAfterGoAway, "connection"},
	}
	spec := `
  objects: [{name: set, resource: configmaps, count: 0}]
  duration: 1m
  clients:`
	for group := range cases {
		spec += fmt.Sprintf("\n    - {name: %s, qps: -1, concurrency: 1, total: %d, retries: 5, requests: [{verb: create, objects: set}]}", group, total)
	}
	onEachTransport(t, func(t *testing.T, tr transport) {
		audit := c.Audit(t)
		relay := faults.NewFrameRelay(t, c.Endpoint, func(group string, n int) faults.Fate {
			if n%3 == 0 && n <= 3*struck {
				return cases[group].fate
			}
			return faults.Served
		})
		r := tr.run(t, relay.Endpoint, spec)
		for group, test := range cases {
			s, sent, rejections := seriesOf(t, r, group), total, map[string]int{}
			if test.cause == "" {
				sent += struck
			} else {
				rejections[test.cause] = struck
			}
			equalCounts(t, group+": rejections", s.Rejections, rejections)
			equal(t, group+": on the wire", len(relay.Headers(group)), sent)
			equal(t, group+": attempts, and requests in the audit log", [2]int{s.Attempts, len(sentBy(group, audit()))}, [2]int{total, total})
		}
		leavesNothing(t, c, r.ID)
	})
}

// goAwayChance is the highest that kube-apiserver allows.
const goAwayChance = "--goaway-chance=0.02"

func TestTransportsLoseNothingToGoAwayChance(t *testing.T) {
	c := ownServer(t, goAwayChance)
	onEachTransport(t, func(t *testing.T, tr transport) {
		audit, relay := c.Audit(t), faults.NewRelay(t, c.Endpoint)
		r := tr.run(t, relay.Endpoint, `
  objects: [{name: set, resource: configmaps, count: 0, pool: 2000}]
  duration: 1m
  clients:
    - {name: writer, qps: -1, concurrency: 16, total: 600, requests: [{verb: create, objects: set}], watches: [{objects: set}]}
    - {name: reader, qps: -1, concurrency: 16, total: 1400, requests: [{verb: list, objects: set, read: cached, labelSelector: absent=true}]}`)
		flawless(t, r)
		equal(t, "attempts", r.Totals.Attempts, 2000)
		equalCounts(t, "the writer in the audit log", countBy(sentBy("writer", audit()), verbOf), map[string]int{"create": 600, "watch": 1})
		equal(t, "the reader in the audit log", len(sentBy("reader", audit())), 1400)
		equal(t, "events", watchesOf(t, r, "writer").Events, 600)
		// About forty answers bring a GOAWAY, and some of them share one.
		between(t, "connections", relay.Connections(), 10, 2000)
	})
}

func TestTransportsOpenAConnectionForEach100Streams(t *testing.T) {
	c := newest(t)
	onEachTransport(t, func(t *testing.T, tr transport) {
		connections := map[int]int{}
		for _, watches := range []int{100, 301} {
			audit, relay := c.Audit(t), faults.NewRelay(t, c.Endpoint)
			r := tr.run(t, relay.Endpoint, fmt.Sprintf(`
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 1m
  clients:
    - {name: writer, qps: -1, concurrency: 1, total: 20, requests: [{verb: patch, objects: set}]}
    - {name: watchers, watches: [{objects: set, count: %d}]}`, watches))
			flawless(t, r)
			w := watchesOf(t, r, "watchers")
			equal(t, "watches opened, and in the audit log", [2]int{w.Opened, len(sentBy("watchers", audit()))}, [2]int{watches, watches})
			equal(t, "events and samples of lag", [2]int{w.Events, w.Lag.Count}, [2]int{20 * watches, 20 * watches})
			connections[watches] = relay.Connections()
		}
		equal(t, "connections that 301 watches need beyond those of 100", connections[301]-connections[100], 3)
	})
}

func TestTransportsDoNotFloodAStalledServerWithConnections(t *testing.T) {
	c := newest(t)
	onEachTransport(t, func(t *testing.T, tr transport) {
		relay := faults.NewRelay(t, c.Endpoint)
		p := plugin.Start(t, tr.command(relay.Kubeconfig(t), gets("2s", "rate: 200, STEADY"), "--context", cluster.Admin))
		p.AwaitLoad()
		before := relay.Connections()
		_, err := c.Freeze(1500 * time.Millisecond)
		must(t, err)
		flawless(t, tr.result(t, p))
		// At most 400 requests are open, and a connection carries 100. Twice that leaves room for clean-up.
		between(t, "further connections", relay.Connections()-before, 1, 8)
	})
}

func TestTransportsKeepDeadlinesWhenTheServerStopsReading(t *testing.T) {
	c := newest(t)
	onEachTransport(t, func(t *testing.T, tr transport) {
		audit := c.Audit(t)
		// Each write may send 256 KiB unanswered, so those of the first second fill the kernel's buffers.
		p := plugin.Start(t, tr.command(c.Kubeconfig(t), `
  objects: [{name: set, count: 0, pool: 400, `+padded(260<<10)+`}]
  duration: 5s
  clients: [{name: writer, rate: 30, STEADY, timeout: 1s, requests: [{verb: create, objects: set}]}]`, "--context", cluster.Admin))
		p.AwaitLoad()
		frozen, err := c.Freeze(3 * time.Second)
		must(t, err)
		r := tr.result(t, p)
		s := r.Totals
		equalCounts(t, "rejections", s.Rejections, map[string]int{"client-timeout": s.Failed})
		between(t, "writes that timed out", s.Failed, 50, 149)
		// One that was held until the server woke would have taken about as long as the freeze.
		between(t, "the longest wait in ms", s.Latency.Total.MaxMs, 999, ms(frozen)-1000)
		between(t, "writes in the audit log", len(sentBy("writer", audit())), s.Succeeded, s.Attempts)
		leavesNothing(t, c, r.ID)
	})
}

func TestTransportsReplaceADeadConnection(t *testing.T) {
	c := newest(t)
	onEachTransport(t, func(t *testing.T, tr transport) {
		audit, relay := c.Audit(t), faults.NewRelay(t, c.Endpoint)
		command := tr.command(relay.Kubeconfig(t), `
  objects: [{name: set, resource: configmaps, count: 0, pool: 200}]
  duration: 5s
  clients: [{name: writer, rate: 10, STEADY, retries: 5, requests: [{verb: create, objects: set}], watches: [{objects: set}]}]`)
		// Without these, it takes 45 s to be sure, and the drain would end the writes first.
		command.Env = []string{"HTTP2_READ_IDLE_TIMEOUT_SECONDS=1", "HTTP2_PING_TIMEOUT_SECONDS=2"}
		p := plugin.Start(t, command)
		p.AwaitLoad()
		relay.Silence()
		r := tr.result(t, p)
		s, logged := r.Totals, countBy(sentBy("writer", audit()), verbOf)
		equalCounts(t, "rejections", s.Rejections, map[string]int{"connection": s.Failed})
		between(t, "writes that were lost", s.Failed, 15, 45)
		equal(t, "attempts", s.Attempts, 50)
		// A few may have been at the server when the connection died.
		between(t, "writes in the audit log", logged["create"], s.Succeeded, s.Succeeded+5)
		w := watchesOf(t, r, "writer")
		equal(t, "the watch's streams, restarts and missed events", [3]int{logged["watch"], w.Restarts, w.Missed}, [3]int{2, 1, 0})
		leavesNothing(t, c, r.ID)
	})
}
