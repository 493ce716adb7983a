//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/crowd"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// onlyReads checks what an observer left in the audit log.
func onlyReads(t *testing.T, requests []cluster.Request) {
	t.Helper()
	lists := map[string]int{}
	for _, r := range sentBy("setup", requests) {
		if r.User.Username != cluster.Admin {
			continue
		}
		if r.Verb != "get" && r.Verb != "list" || r.ObjectRef.Resource == "secrets" {
			t.Errorf("it sent %s %s", r.Verb, r.RequestURI)
		}
		if r.Verb == "list" {
			lists[r.ObjectRef.Resource]++
			between(t, "lists of "+r.ObjectRef.Resource, lists[r.ObjectRef.Resource], 1, 2)
		}
	}
	between(t, "resources listed", len(lists), 1, 100)
}

func TestTopFindsTheHeavyLister(t *testing.T) {
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		planted := crowd.Plant(t, c, 4)
		defer planted.Wait() // the server is shared, so the run must clean up
		defer planted.Signal(syscall.SIGINT)
		log, requests := c.AuditLog(t), c.Audit(t)
		saved := filepath.Join(t.TempDir(), "usage.json")
		u := crowd.Top(t, c.Endpoint, "--duration", "6s", "--context", cluster.Admin, "--out", saved)
		onlyReads(t, requests())
		if !u.Blames() {
			t.Errorf("the callers are %v", u.Callers)
		}
		// The benchmark has the 5% that takes an idle machine: here the server may be slow to gather a page.
		between(t, "gets, against the log's", u.Rate("get", "configmaps")/crowd.LoggedRate(log(), "get"), 0.75, 1.25)
		equal(t, "the largest resource", u.Resources[0].Resource, "configmaps")
		stored, err := c.Client.CoreV1().ConfigMaps("").List(t.Context(), metav1.ListOptions{}) // other tests leave some
		must(t, err)
		equal(t, "its objects", int(u.Resources[0].Objects), len(stored.Items))
		shown := plugin.Start(t, plugin.Command{Args: []string{"report", saved}}).Exits(0).Stdout()
		if !strings.Contains(shown, "TOP  bob costs the most") {
			t.Errorf("report shows:\n%s", shown)
		}
	})
}

func TestTopNamesTheRightsThatItLacks(t *testing.T) {
	cpload(t, newest(t).Endpoint, "", "top", "--duration", "1s", "--context", cluster.Nobody).Exits(1).
		Says("non-resource URL /metrics", "non-resource URL /debug/api_priority_and_fairness/dump_requests", "the right to list")
}

func TestTopsFlowSchemaFreesAStarvedCaller(t *testing.T) {
	// The default level has 10 of these seats, which the lists fill.
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest, Flags: []string{"--max-requests-inflight=80", "--max-mutating-requests-inflight=40"}})
	must(t, err)
	t.Cleanup(c.Close)
	crowd.Plant(t, c, 40)
	p99 := func() time.Duration {
		client, err := rest.HTTPClientFor(c.Config(cluster.Alice))
		must(t, err)
		var took []time.Duration
		for end := time.Now().Add(4 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			sent := time.Now()
			response, err := client.Get(c.URL + "/api/v1/namespaces/default")
			must(t, err)
			response.Body.Close()
			took = append(took, time.Since(sent))
		}
		slices.Sort(took)
		return took[len(took)*99/100]
	}
	before := p99()
	manifests := cpload(t, c.Endpoint, "", "top", "--flowschema", crowd.Heavy, "--duration", "2s", "--context", cluster.Admin).Exits(0).Stdout()
	apply := exec.Command(filepath.Join(c.Binaries, "kubectl"), "--kubeconfig", c.Kubeconfig(t), "--context", cluster.Admin,
		"--cache-dir", t.TempDir(), "apply", "-f", "-")
	apply.Stdin = strings.NewReader(manifests)
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s\n%s", err, out, manifests)
	}
	// The lists that were already queued stay in the old level until they are served.
	var after time.Duration
	for range 4 {
		if after = p99(); 3*after <= before {
			t.Logf("the p99 went from %v to %v", before, after)
			return
		}
	}
	t.Errorf("the p99 went from %v to %v with:\n%s", before, after, manifests)
}
