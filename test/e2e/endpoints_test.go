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

const dealtReads = `
  duration: 2s
  objects: [{name: o, resource: configmaps, count: 5}]
  clients:
    - {name: g, count: 2, STEADY, rate: 60, timeout: 1s, requests: [{verb: get, objects: o}]}`

// checks returns how many a run made, and fails the test on any violation.
func checks(t *testing.T, r plugin.Run) (made int) {
	t.Helper()
	for check, n := range r.Consistency.Checked {
		if made += n; n == 0 || r.Consistency.Violations[check] > 0 {
			t.Errorf("%s: %d violations in %d checks: %+v", check, r.Consistency.Violations[check], n, r.Consistency.Examples)
		}
	}
	equal(t, "kinds of check", len(r.Consistency.Checked), 7)
	return made
}

func TestReplicas(t *testing.T) {
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		replica := c.Replica(t)
		both := []string{"--endpoint", c.URL, "--endpoint", replica.URL}

		t.Run("a slow one is named, and the attempts of each equal its audit log", func(t *testing.T) {
			quick, slow := faults.Proxy(t, c.Endpoint), faults.Proxy(t, replica.Endpoint, &faults.Rule{Group: "g", Fault: faults.Delay(300 * time.Millisecond)})
			audits := []func() []cluster.Request{c.Audit(t), replica.Audit(t)}
			r := run(t, quick, dealtReads, "--endpoint", quick.URL, "--endpoint", slow.URL)
			flawless(t, r)
			for i, url := range []string{quick.URL, slow.URL} {
				equal(t, "endpoint", r.Endpoints[i].URL, url)
				equal(t, "its attempts", r.Endpoints[i].Attempts, len(sentBy("g", audits[i]())))
				equal(t, "its share", r.Endpoints[i].Attempts, 60)
				equal(t, "its own metrics", r.Server[i].Endpoint, url)
			}
			if len(r.Findings) == 0 || r.Findings[0].Code != "slow-endpoint" || !strings.HasPrefix(r.Findings[0].Evidence, "The endpoint "+slow.URL) {
				t.Errorf("findings: %+v", r.Findings)
			}
		})

		t.Run("a write through one is watched through the other", func(t *testing.T) {
			audit := replica.Audit(t)
			r := run(t, c.Endpoint, `
  duration: 1s
  objects: [{name: o, resource: configmaps, count: 5}]
  clients:
    - {name: writers, endpoint: 0, count: 2, STEADY, rate: 40, requests: [{verb: patch, objects: o}]}
    - {name: watchers, endpoint: 1, count: 2, watches: [{objects: o}]}`, both...)
			equal(t, "events that were timed", watchesOf(t, r, "watchers").Lag.Count, 80)
			equal(t, "writes and watches at the second", [2]int{len(sentBy("writers", audit())), len(sentBy("watchers", audit()))}, [2]int{0, 2})
		})

		t.Run("another cluster's is refused, even to a user who may not read kube-system", func(t *testing.T) {
			other := newest(t)
			if other == c {
				other = server(t, cluster.Oldest)
			}
			first, second := faults.Proxy(t, c.Endpoint), faults.Proxy(t, other.Endpoint)
			audit := other.Audit(t)
			for _, flags := range [][]string{nil, {"--context", cluster.Tenant, "-n", c.TenantNamespace(t)}} {
				start(t, first, dealtReads, append(flags, "--endpoint", first.URL, "--endpoint", second.URL)...).Exits(2).Says(second.URL + " belongs to another cluster")
			}
			equal(t, "load on it", len(sentBy("g", audit())), 0)
			start(t, c.Endpoint, dealtReads, append(both, "--dry-run", "--context", cluster.Tenant, "-n", c.TenantNamespace(t))...).Exits(0)
			start(t, c.Endpoint, dealtReads, "--endpoint", "http://127.0.0.1:1").Exits(2).Says("without TLS")
		})

		t.Run("a restart raises no false alarm", func(t *testing.T) {
			p := cpload(t, c.Endpoint, "", append([]string{"run", "consistency", "--yes", "-o", "json", "--duration", "8s"}, both...)...)
			p.AwaitLoad()
			time.Sleep(time.Second)
			must(t, replica.Crash(t.Context()))
			p.Wait() // requests failed, and the restart may have starved the generator
			r := p.Result().Runs[0]
			t.Logf("%d requests, %d checks", r.Totals.Succeeded, checks(t, r))
			between(t, "failures at the replica", r.Endpoints[1].Failed, 1, r.Totals.Failed)
		})

		t.Run("one that dies keeps its load, and clean-up goes through the other", func(t *testing.T) {
			p := start(t, replica.Endpoint, dealtReads, both...)
			p.AwaitLoad()
			replica.Kill()
			p.Wait()
			r := p.Result().Runs[0]
			equal(t, "offered to each", [2]int{r.Endpoints[0].Offered, r.Endpoints[1].Offered}, [2]int{60, 60})
			equal(t, "failed at the living one", r.Endpoints[0].Failed, 0)
			between(t, "failed at the dead one", r.Endpoints[1].Failed, 30, 60)
			equal(t, "a finding names it", strings.Contains(fmt.Sprint(r.Findings), replica.URL), true)
			leavesNothing(t, c, r.ID)
		})
	})
}
