//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

var builtIns = []string{
	"mixed", "read-heavy", "write-heavy", "list-storm", "watch-fanout", "client-throttling",
	"informers", "controllers", "field-fight", "relist-storm", "leader-failover", "node-agents", "discovery", "noisy-neighbor",
	"daemonset-rollout", "consistency", "selective-lists", "large-lists",
}

func contends(builtIn string) bool {
	return builtIn == "controllers" || builtIn == "leader-failover" || builtIn == "consistency"
}

// asMeant is flawless, but for the conflicts that a built-in is there to show or that a race for a Lease brings.
func asMeant(t *testing.T, name string, r plugin.Run) {
	t.Helper()
	if contends(name) {
		r.Series = slices.DeleteFunc(r.Series, func(s plugin.Series) bool {
			return s.Verb == "update" && s.Offered == s.Succeeded+s.Rejections["conflict"]
		})
	}
	flawless(t, r)
	for _, w := range r.Watches {
		if idle := name == "relist-storm" || name == "leader-failover"; w.Events == 0 && !idle {
			t.Errorf("the watches of %s had no event", w.Clients)
		}
	}
}

// The built-ins run with their own data sets and rates, but for less time.
const builtInDuration = "--duration=3s"

func TestBuiltInsOnTheCore(t *testing.T) {
	for _, name := range append(builtIns, "pod-startup") { // whose containers are only simulated there
		t.Run(name, func(t *testing.T) {
			p := plugin.Start(t, plugin.Command{Args: []string{"run", name, "--target=core", builtInDuration, "-o=json"}})
			result := p.Exits(0).Result()
			equal(t, "target", result.Target.Kind, "core")
			asMeant(t, name, result.Runs[0])
			for _, c := range result.Runs[0].Causes {
				if c.Cause != "conflict" || !contends(name) {
					t.Errorf("a request was refused: %+v", c)
				}
			}
		})
	}
}

// TestOnALivedInCluster runs them on the newest server.
func TestBuiltInsOnACluster(t *testing.T) {
	c := server(t, cluster.Oldest)
	for _, name := range builtIns {
		t.Run(name, func(t *testing.T) {
			result := cpload(t, c.Endpoint, "", "run", name, "--yes", builtInDuration, "-o=json").Exits(0).Result()
			equal(t, "target", result.Target.Kind, "cluster")
			asMeant(t, name, result.Runs[0])
			leavesNothing(t, c, result.Runs[0].ID)
		})
	}
}

var verbs = []string{"get", "list", "create", "update", "patch", "apply", "delete"}

// everyVerb is a list of requests with each verb on a set.
func everyVerb(set string) string {
	var requests []string
	for _, verb := range verbs {
		requests = append(requests, fmt.Sprintf("{verb: %s, objects: %s}", verb, set))
	}
	return "[" + strings.Join(requests, ", ") + "]"
}

// exercise runs every verb, and a watch, on a set with the given fields. With
// 140 requests, the odds that a verb is never drawn are below one in 10^8.
func exercise(t *testing.T, c *cluster.Cluster, set, group string, flags ...string) plugin.Run {
	t.Helper()
	audit := c.Audit(t)
	r := run(t, c.Endpoint, fmt.Sprintf(`
  namespaces: 2
  objects: [{name: set, count: 10, %s}]
  duration: 1400ms
  clients:
    - {name: workers, count: 2, rate: 100, STEADY, %[2]s, requests: %[3]s}
    - {name: watchers, %[2]s, watches: [{objects: set, scope: cluster}]}`, set, group, everyVerb("set")), flags...)
	flawless(t, r)
	equal(t, "offered", r.Totals.Offered, 140)

	succeeded, attempts, writes := map[string]int{}, map[string]int{}, 0
	for _, s := range r.Series {
		succeeded[s.Verb] += s.Succeeded
		// The audit log calls an apply a patch.
		attempts[strings.Replace(s.Verb, "apply", "patch", 1)] += s.Attempts
		if s.Class == "mutating" {
			writes += s.Succeeded
		}
	}
	for _, verb := range verbs {
		between(t, "successes of "+verb, succeeded[verb], 1, 140)
	}
	equalCounts(t, "attempts against the audit log", attempts, countBy(sentBy("workers", audit()), verbOf))
	// A write that changed nothing would make no event.
	w, extra := watchesOf(t, r, "watchers"), 0
	equal(t, "samples of lag against writes", w.Lag.Count, writes)
	if set == "resource: pods" {
		// The server marks a pod before it removes it, which is a second event.
		extra = succeeded["delete"]
	}
	between(t, "events against writes", w.Events, writes, writes+extra)
	leavesNothing(t, c, r.ID)
	return r
}

func TestEveryVerbOnCommonResources(t *testing.T) {
	for _, resource := range []string{"configmaps", "secrets", "pods", "leases", "events", "deployments", "jobs", "services"} {
		for _, encoding := range []string{"json", "protobuf"} {
			t.Run(resource+"/"+encoding, func(t *testing.T) {
				exercise(t, newest(t), "resource: "+resource, "contentType: "+encoding)
			})
		}
	}
}

func TestEveryVerbOnCustomResources(t *testing.T) {
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		c.Define(t, "Widget", "Namespaced")
		c.Define(t, "Gadget", "Cluster")
		t.Run("namespaced, from a template", func(t *testing.T) {
			exercise(t, c, "template: {apiVersion: "+cluster.CustomGroup+"/v1, kind: Widget, spec: {colour: blue}}", "contentType: json")
		})
		t.Run("cluster-scoped", func(t *testing.T) {
			exercise(t, c, "resource: gadgets", "contentType: json", "--allow-unsafe")
		})
	})
}

func TestStatusWritesAndWatchListsMatchTheAuditLog(t *testing.T) {
	c := newest(t)
	for _, resource := range []string{"pods", "deployments", "jobs", "cronjobs", "services"} {
		t.Run(resource, func(t *testing.T) {
			spec := `
  objects: [{name: o, count: 50, resource: ` + resource + `}, {name: ns, resource: namespaces, existing: true, names: [default]}]
  duration: 1s
  clients:
    - {name: watchers, watches: [{objects: o}]}
    - {name: readers, rate: 12, STEADY, contentType: protobuf, requests: [{verb: list, objects: o, read: watch-list}, {verb: get, objects: ns}]}
    - {name: writers, rate: 40, STEADY, requests: [{verb: update, objects: o, subresource: status}, {verb: apply, objects: o, subresource: status},
        {verb: patch, objects: o, subresource: status}, {verb: patch, objects: o, subresource: status, patchType: json}]}`
			audit := c.Audit(t)
			for _, r := range []plugin.Run{
				run(t, c.Endpoint, spec),
				command(t, profile(spec), "run", "-", "--target=core", "-o=json").Exits(0).Result().Runs[0],
			} {
				flawless(t, r)
				// A write that changed nothing would make no event. The last may come after measured time.
				between(t, "events of 40 writes", watchesOf(t, r, "watchers").Events, 30, 40)
			}
			logged := audit()
			equalCounts(t, "writes by subresource", countBy(sentBy("writers", logged), func(r cluster.Request) string { return r.ObjectRef.Subresource }), map[string]int{"status": 40})
			between(t, "watch-lists", countBy(sentBy("readers", logged), verbOf)["watch"], 5, 7)
		})
	}
}
