//go:build e2e && soak

package e2e

import (
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// hardToCheck has real controllers writing to its Deployments, and writes that land after their client has given up.
const hardToCheck = `
  duration: 45s
  verify: true
  objects: [{name: hot, resource: configmaps, count: 8, pool: 20}, {name: apps, resource: deployments, count: 4}]
  clients:
    - {name: rivals, count: 4, qps: 20, concurrency: 4, requests: [{verb: update, objects: hot, conditional: true, weight: 9}, {verb: update, objects: apps, conditional: true}]}
    - {name: writers, count: 2, qps: 30, concurrency: 2, requests: [{verb: patch, objects: hot, weight: 5}, {verb: patch, objects: apps}, {verb: create, objects: hot}, {verb: delete, objects: hot}]}
    - {name: hasty, count: 2, STEADY, rate: 10, timeout: 5ms, requests: [{verb: patch, objects: hot}, {verb: create, objects: hot}, {verb: delete, objects: hot}]}
    - {name: readers, count: 8, qps: 200, concurrency: 8, requests: [
        {verb: get, objects: hot, weight: 60}, {verb: get, objects: apps, weight: 10}, {verb: list, objects: hot}, {verb: list, objects: hot, limit: 5}, {verb: list, objects: apps}]}
    - {name: watchers, count: 2, watches: [{objects: hot, timeout: 2s}, {objects: apps, bookmarks: false}]}`

// verifyMany repeats a run until 200,000 requests have been answered and checked.
func verifyMany(t *testing.T, one func() *plugin.Process) {
	var requests, made, expired, unanswered int
	for requests < 200_000 && !t.Failed() {
		p := one()
		p.Wait() // requests fail, on purpose
		r := p.Result().Runs[0]
		requests, made = requests+r.Totals.Succeeded, made+checks(t, r)
		expired, unanswered = expired+watchesOf(t, r, "watchers").Expired, unanswered+r.Totals.Rejections["client-timeout"]
	}
	t.Logf("%d requests, %d checks, %d watches expired, %d requests timed out", requests, made, expired, unanswered)
	if expired == 0 || unanswered == 0 {
		t.Error("the runs met no 410, or no time-out")
	}
}

func TestSoakVerifyRaisesNoFalseAlarm(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			c, err := cluster.Start(cluster.Options{Version: version})
			must(t, err)
			t.Cleanup(c.Close)
			cluster.RunControllerManager(t, c.Kubeconfig(t))
			replica := c.Replica(t)
			verifyMany(t, func() *plugin.Process {
				p := start(t, c.Endpoint, hardToCheck, "--endpoint", c.URL, "--endpoint", replica.URL)
				p.AwaitLoad()
				time.Sleep(10 * time.Second)
				must(t, replica.Crash(t.Context()))
				return p
			})
		})
	}
	t.Run("the core", func(t *testing.T) {
		settings := coreSettings(t, `{storage: {backend: etcd, members: 3}, faults: [
  {at: 10s, action: stop-member, for: 5s}, {at: 25s, action: expire-history}, {at: 25s, action: close-watches}, {at: 30s, action: stop-member, for: 5s}]}`)
		verifyMany(t, func() *plugin.Process {
			return plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--core-config", settings, "-o", "json"}, Stdin: profile(hardToCheck)})
		})
	})
}
