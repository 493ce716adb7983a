//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func seriesOf(t *testing.T, r plugin.Run, group string) plugin.Series {
	t.Helper()
	for _, s := range r.Series {
		if s.Clients == group {
			return s
		}
	}
	t.Fatalf("no series of %s", group)
	return plugin.Series{}
}

func TestClientSettingsReachTheWire(t *testing.T) {
	usual, other := &faults.Rule{Group: "usual"}, &faults.Rule{Group: "other"}
	flawless(t, run(t, faults.Proxy(t, newest(t).Endpoint, usual, other), `
  objects: [{name: set, resource: configmaps, count: 4}]
  duration: 1s
  clients:
    - {name: usual, count: 4, rate: 20, STEADY, gzip: true, requests: [{verb: get, objects: set}]}
    - {name: other, rate: 20, STEADY, gzip: false, http2: false, contentType: protobuf,
       requests: [{verb: get, objects: set, read: cached}]}`))

	form := func(a faults.Arrival) string {
		accept, _, _ := strings.Cut(a.Header.Get("Accept"), ",")
		return fmt.Sprintf("%s %s gzip=%t version=%s", a.Proto, accept,
			strings.Contains(a.Header.Get("Accept-Encoding"), "gzip"), a.Query.Get("resourceVersion"))
	}
	equalCounts(t, "usual", countBy(usual.Arrivals(), form), map[string]int{"HTTP/2.0 application/json gzip=true version=": 20})
	equalCounts(t, "other", countBy(other.Arrivals(), form),
		map[string]int{"HTTP/1.1 application/vnd.kubernetes.protobuf gzip=false version=0": 20})
	connections := countBy(usual.Arrivals(), func(a faults.Arrival) string { return a.Connection })
	equal(t, "connections of four clients", len(connections), 4)
	for _, n := range connections {
		equal(t, "requests on a connection", n, 5)
	}
}

func TestEachClientHasItsIdentity(t *testing.T) {
	c := newest(t)
	audit := c.Audit(t)
	r := run(t, c.Endpoint, `
  objects: [{name: set, resource: configmaps}]
  duration: 1s
  clients:
    - {name: masked, count: 3, rate: 30, STEADY, as: {user: "controller-{n}", groups: [testers]},
       requests: [{verb: get, objects: set}, {verb: patch, objects: set}]}
    - {name: second, rate: 10, STEADY, context: bob, requests: [{verb: get, objects: set}]}`)
	flawless(t, r)
	who := func(r cluster.Request) string { return r.User.Username + ">" + r.ImpersonatedUser.Username }
	equalCounts(t, "impersonated", countBy(sentBy("masked", audit()), who),
		map[string]int{"alice>controller-0": 10, "alice>controller-1": 10, "alice>controller-2": 10})
	equalCounts(t, "from a context", countBy(sentBy("second", audit()), who), map[string]int{"bob>": 10})

	flows := map[string]int{}
	for _, f := range r.FlowControl {
		flows[f.Clients+" "+f.FlowSchema+" "+f.PriorityLevel] += f.Attempts
	}
	equalCounts(t, "flow control", flows,
		map[string]int{"masked global-default global-default": 30, "second global-default global-default": 10})
}

func TestListsPageSelectAndSlim(t *testing.T) {
	for _, encoding := range []string{"json", "protobuf"} {
		t.Run(encoding, func(t *testing.T) {
			c := newest(t)
			audit := c.Audit(t)
			spec := `
  objects: [{name: set, resource: configmaps, count: 25, size: 8Ki}]
  duration: 1s
  clients:`
			for name, option := range map[string]string{
				"whole": "read: consistent", "paged": "limit: 10", "slim": "metadataOnly: true",
				"labels": "labelSelector: absent=true", "fields": "fieldSelector: metadata.name=absent",
			} {
				spec += fmt.Sprintf(`
    - {name: %s, rate: 5, STEADY, gzip: false, contentType: %s, requests: [{verb: list, objects: set, %s}]}`, name, encoding, option)
			}
			r := run(t, c.Endpoint, spec)
			flawless(t, r)
			equal(t, "attempts of five lists of three pages", seriesOf(t, r, "paged").Attempts, 15)
			equal(t, "pages in the audit log", len(sentBy("paged", audit())), 15)

			// An object's metadata is between 100 bytes and 2 KiB; an empty list is below 1 KiB.
			const objects = 5 * 25
			between(t, "bytes of whole lists", seriesOf(t, r, "whole").Bytes, objects*7<<10, objects*10<<10)
			between(t, "bytes of paged lists", seriesOf(t, r, "paged").Bytes, objects*7<<10, objects*10<<10)
			between(t, "bytes of metadata", seriesOf(t, r, "slim").Bytes, objects*100, objects*2<<10)
			between(t, "bytes when no label matches", seriesOf(t, r, "labels").Bytes, 1, 5<<10)
			between(t, "bytes when no field matches", seriesOf(t, r, "fields").Bytes, 1, 5<<10)
		})
	}
}

func TestClosedLoopKeepsItsConcurrency(t *testing.T) {
	slow := &faults.Rule{Group: "loop", Fault: faults.Delay(400 * time.Millisecond)}
	r := run(t, faults.Proxy(t, newest(t).Endpoint, slow), `
  objects: [{name: set, resource: configmaps, count: 10}]
  duration: 1900ms
  clients:
    - {name: loop, concurrency: 4, qps: -1, requests: [{verb: get, objects: set}, {verb: update, objects: set}]}`)
	flawless(t, r)
	// Each of four slots starts five requests of 400 ms, or four if they take up to 630 ms.
	between(t, "offered", r.Totals.Offered, 16, 20)
	equal(t, "arrivals", len(slow.Arrivals()), r.Totals.Offered)
}

func TestStagesWarmUpAndRamp(t *testing.T) {
	c := newest(t)
	audit := c.Audit(t)
	r := run(t, c.Endpoint, `
  objects: [{name: set, resource: configmaps, count: 10}]
  stages:
    - {name: warmup, duration: 1s, measure: false}
    - {name: ramp, duration: 1s, rampTo: 3}
    - {name: peak, duration: 1s, scale: 3}
  clients:
    - {name: staged, rate: 20, STEADY, requests: [{verb: patch, objects: set}]}`)
	flawless(t, r)
	offered := map[string]int{}
	for _, s := range r.Series {
		offered[s.Stage] += s.Offered
	}
	equalCounts(t, "offered", offered, map[string]int{"ramp": (20 + 60) / 2, "peak": 60})
	equal(t, "measured seconds", r.MeasuredSeconds, 2)
	equal(t, "measured requests in the audit log", len(sentBy("staged", audit())), 100)
	warmUp := countBy(sentBy("setup", audit()), func(r cluster.Request) string { return r.Verb + " " + r.ObjectRef.Resource })
	equal(t, "warm-up requests in the audit log", warmUp["patch configmaps"], 20)
}
