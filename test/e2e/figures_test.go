//go:build e2e

package e2e

import (
	"bytes"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/faults"
)

func TestTheEventsOfWritesThatLeaveNoStampAreCounted(t *testing.T) {
	c := newest(t)
	audit := c.Audit(t)
	p := start(t, faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "lossy", Watches: true, Fault: faults.DropEvent(5)}), `
  duration: 2s
  drain: 1s
  objects: [{name: pods, resource: pods, count: 5}, {name: contested, resource: configmaps, count: 1}]
  clients:
    - {name: writer, rate: 10, STEADY, requests: [{verb: patch, objects: pods, subresource: status}]}
    - {name: rivals, count: 2, qps: 5, fight: contested}
    - {name: control, watches: [{objects: pods}]}
    - {name: lossy, watches: [{objects: pods}]}
    - {name: follower, watches: [{objects: contested}]}`, "--verify")
	p.Wait()
	r := p.Result().Runs[0]
	control, lossy, follower := watchesOf(t, r, "control"), watchesOf(t, r, "lossy"), watchesOf(t, r, "follower")
	equal(t, "expected, and missed by each", [3]int{lossy.Expected, control.Missed, lossy.Missed}, [3]int{20, 0, 1})
	equal(t, "gaps", r.Consistency.Violations["watch-gap"], 1)
	applies := countBy(sentBy("rivals", audit()), verbOf)["patch"]
	equal(t, "a behaviour's writes, and those missed", [2]int{follower.Expected, follower.Missed}, [2]int{applies, 0})
	between(t, "applies", applies, 1, 100)
}

func TestAListThatAProxyCutsFails(t *testing.T) {
	half := faults.Shorten(func(body []byte) []byte { return body[:len(body)/2] })
	upToItems := func(then func(items []byte) []byte) faults.Fault {
		return faults.Shorten(func(body []byte) []byte {
			at := bytes.Index(body, []byte(`"items":[`)) + len(`"items":[`)
			return append(body[:at], then(body[at:])...)
		})
	}
	firstItem := upToItems(func(items []byte) []byte { return items[:bytes.Index(items, []byte(`,{"metadata"`))] })
	none := upToItems(func([]byte) []byte { return []byte("]}") })
	const lists = ", rate: 5, STEADY, requests: [{verb: list, objects: set}]}"
	r := run(t, faults.Proxy(t, newest(t).Endpoint,
		&faults.Rule{Group: "half", Fault: half}, &faults.Rule{Group: "half-protobuf", Fault: half},
		&faults.Rule{Group: "first", Fault: firstItem}, &faults.Rule{Group: "none", Fault: none},
	), `
  duration: 1s
  objects: [{name: set, resource: configmaps, count: 100, size: 4Ki}]
  clients:
    - {name: whole`+lists+`
    - {name: whole-protobuf, contentType: protobuf`+lists+`
    - {name: whole-paged, rate: 5, STEADY, requests: [{verb: list, objects: set, limit: 60}]}
    - {name: half`+lists+`
    - {name: half-protobuf, contentType: protobuf`+lists+`
    - {name: first, gzip: false`+lists+`
    - {name: none, gzip: false`+lists)
	for _, s := range r.Series {
		want := [2]int{0, 5}
		if strings.HasPrefix(s.Clients, "whole") {
			want = [2]int{5, 0}
		}
		equal(t, s.Clients+": successes, and bad responses", [2]int{s.Succeeded, s.Rejections["bad-response"]}, want)
	}
}

func TestAnIdleReplicasFiguresAreNotShown(t *testing.T) {
	c := newest(t)
	balancer := faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "writer", Fault: faults.Divert(t, c.Replica(t).Endpoint)})
	p := start(t, balancer, twentyWrites, "--threshold", "serverPeakMemory=10Gi").Exits(3)
	equal(t, "stages with figures", len(p.Result().Runs[0].Server), 0)
	equal(t, "the reason is given", strings.Contains(p.Stdout(), "server-elsewhere"), true)
}
