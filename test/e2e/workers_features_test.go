//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

func (c jobCluster) awaitVerifyAndReuse(t *testing.T) {
	operate(t, c.Cluster, "Shard", true, func(int64) bool { return false })
	spec := awaited("Shard", 6, `{for: condition=Ready, timeout: 20s}`, `
  duration: 2s
  clients:
    - {name: users, count: 3, STEADY, rate: 15, requests: [{verb: create, objects: dbs}], watches: [{objects: dbs}]}
    - {name: others, count: 3, STEADY, rate: 30, requests: [{verb: get, objects: dbs}, {verb: patch, objects: dbs}, {verb: get, path: /metrics/slis}]}`)
	id := c.launch(t, strings.Replace(spec, "2s", "200ms", 1), "--keep").Exits(0).Says("--reuse").RunID()
	r := c.launch(t, spec, "--reuse", id, "--verify").Exits(0).Result().Runs[0]
	flawless(t, r)
	l := timing(t, r, "ready", "create")
	equal(t, "objects that were timed", [2]int{l.Expected, l.Reached}, [2]int{30, 30})
	between(t, "their p50", l.Latency.P50Ms, 300, 2000)
	between(t, "events checked, of each worker's watch", r.Consistency.Checked["watch-order"], 3*30, 1000)
	cpload(t, c.Endpoint, "", "cleanup", "--yes", "--run-id", id).Exits(0)
	t.Parallel() // the namespace controller takes five seconds to start
	withinAMinute(func() bool { return len(c.Objects(t, id))+len(c.Objects(t, r.ID)) == 0 })
	leavesNothing(t, c.Cluster, id)
	leavesNothing(t, c.Cluster, r.ID)
}
