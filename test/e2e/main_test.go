//go:build e2e

// Package e2e tests the built binary from outside, against real API servers.
//
// The tests share their servers and run one at a time, so that none is the
// cause of another's latency.
package e2e

import (
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

var (
	versions = []string{cluster.Oldest, cluster.Newest}
	servers  = map[string]func() (*cluster.Cluster, error){}
)

func TestMain(m *testing.M) {
	started := make(chan *cluster.Cluster, len(versions))
	for _, version := range versions {
		servers[version] = sync.OnceValues(func() (*cluster.Cluster, error) {
			c, err := cluster.Start(cluster.Options{Version: version})
			if err == nil {
				started <- c
			}
			return c, err
		})
	}
	m.Run()
	close(started)
	for c := range started {
		c.Close()
	}
}

func server(t *testing.T, version string) *cluster.Cluster {
	t.Helper()
	c, err := servers[version]()
	must(t, err)
	return c
}

func newest(t *testing.T) *cluster.Cluster {
	t.Helper()
	return server(t, cluster.Newest)
}

func onEachVersion(t *testing.T, test func(*testing.T, *cluster.Cluster)) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { test(t, server(t, version)) })
	}
}

// profile makes a profile of a spec that is indented by two spaces. STEADY in a
// group stands for evenly spaced arrivals without a client-side limit.
func profile(spec string) string {
	return "apiVersion: cpload/v1\nkind: LoadProfile\nmetadata: {name: e2e}\nspec:" +
		strings.ReplaceAll(spec, "STEADY", "arrivals: uniform, qps: -1") + "\n"
}

// cpload starts a command with a kubeconfig for e, and spec's profile on stdin.
func cpload(t *testing.T, e cluster.Endpoint, spec string, args ...string) *plugin.Process {
	t.Helper()
	return plugin.Start(t, plugin.Command{Args: append(args, "--kubeconfig", e.Kubeconfig(t)), Stdin: profile(spec)})
}

// start starts a confirmed run that prints JSON.
func start(t *testing.T, e cluster.Endpoint, spec string, flags ...string) *plugin.Process {
	t.Helper()
	return cpload(t, e, spec, append([]string{"run", "-", "--yes", "-o", "json"}, flags...)...)
}

// run returns what a run that exits 0 measured.
func run(t *testing.T, e cluster.Endpoint, spec string, flags ...string) plugin.Run {
	t.Helper()
	return start(t, e, spec, flags...).Exits(0).Result().Runs[0]
}

// sentBy keeps the requests that name a group, or "setup", in their User-Agent.
func sentBy(group string, requests []cluster.Request) []cluster.Request {
	var kept []cluster.Request
	for _, r := range requests {
		if strings.HasPrefix(r.UserAgent, "kubectl-cpload/") && strings.HasSuffix(r.UserAgent, " ("+group+")") {
			kept = append(kept, r)
		}
	}
	return kept
}

func countBy[T any](items []T, key func(T) string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

func verbOf(r cluster.Request) string { return r.Verb }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func equalCounts(t *testing.T, what string, got, want map[string]int) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func between[T int | float64](t *testing.T, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

// flawless checks that a run had requests, that all succeeded at once, and that its watches lost nothing.
func flawless(t *testing.T, r plugin.Run) {
	t.Helper()
	equal(t, "status", r.Status, "complete")
	if r.Totals.Offered == 0 {
		t.Error("nothing was offered")
	}
	for _, s := range r.Series {
		if s.Succeeded != s.Offered || len(s.Rejections) > 0 {
			t.Errorf("%s, %s %s: %d of %d succeeded; rejections %v, unsent %v",
				s.Clients, s.Verb, s.Objects, s.Succeeded, s.Offered, s.Rejections, s.UnsentBy)
		}
	}
	for _, w := range r.Watches {
		if w.Opened == 0 || w.Missed+w.Restarts+w.Expired > 0 || len(w.Rejections) > 0 {
			t.Errorf("watches: %+v", w)
		}
	}
	if t.Failed() {
		t.Logf("causes: %+v", r.Causes)
	}
}

func leavesNothing(t *testing.T, c *cluster.Cluster, runID string) {
	t.Helper()
	if left := c.Objects(t, runID); len(left) > 0 {
		t.Errorf("run %s left %d objects: %q", runID, len(left), left[:min(len(left), 10)])
	}
}

func watchesOf(t *testing.T, r plugin.Run, group string) plugin.Watches {
	t.Helper()
	for _, w := range r.Watches {
		if w.Clients == group {
			return w
		}
	}
	t.Fatalf("no watches of %s in %+v", group, r.Watches)
	return plugin.Watches{}
}
