//go:build e2e

package e2e

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// startLong starts a run, with namespaced and cluster-scoped objects, that lasts until it is stopped.
func startLong(t *testing.T, c *cluster.Cluster, flags ...string) *plugin.Process {
	t.Helper()
	c.Define(t, "Gadget", "Cluster")
	p := start(t, c.Endpoint, `
  objects:
    - {name: set, resource: configmaps, count: 5}
    - {name: global, resource: gadgets, count: 3}
  duration: 2m
  clients:
    - {name: writer, rate: 20, STEADY, watches: [{objects: set}],
       requests: [{verb: create, objects: set}, {verb: patch, objects: global}]}`, append(flags, "--allow-unsafe")...)
	p.AwaitLoad()
	return p
}

// abandon kills a run, and returns its ID and what it left.
func abandon(t *testing.T, c *cluster.Cluster, flags ...string) (string, []string) {
	t.Helper()
	p := startLong(t, c, flags...)
	p.Signal(syscall.SIGKILL)
	p.Exits(-1)
	left := c.Objects(t, p.RunID())
	kinds := countBy(left, func(name string) string { return strings.Split(name, "/")[0] })
	if kinds["configmaps"] < 5 || kinds["gadgets"] != 3 || kinds["namespaces"] == 0 {
		t.Fatalf("a killed run left only %q", left)
	}
	return p.RunID(), left
}

func removeRun(t *testing.T, c *cluster.Cluster, id string) {
	t.Helper()
	cpload(t, c.Endpoint, "", "cleanup", "--run-id", id, "--yes").Exits(0)
	leavesNothing(t, c, id)
}

func TestASignalGivesAPartialResultAndCleansUp(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			c, out := newest(t), filepath.Join(t.TempDir(), "result.json")
			p := startLong(t, c, "--out", out)
			time.Sleep(time.Second)
			p.Signal(signal)
			p.Exits(130)
			r := plugin.ReadResult(t, out).Runs[0]
			equal(t, "status", r.Status, "interrupted")
			between(t, "measured seconds", r.MeasuredSeconds, 0.9, 5)
			between(t, "offered", float64(r.Totals.Offered), 20*r.MeasuredSeconds-3, 20*r.MeasuredSeconds+1)
			// Stopping must not be reported as the server's failure.
			equal(t, "succeeded", r.Totals.Succeeded, r.Totals.Offered)
			equal(t, "missed events", watchesOf(t, r, "writer").Missed, 0)
			equal(t, "offered on stdout", p.Result().Runs[0].Totals.Offered, r.Totals.Offered)
			leavesNothing(t, c, r.ID)
		})
	}
}

// startStuck returns a run whose load is over, and whose clean-up is getting no answer.
func startStuck(t *testing.T, c *cluster.Cluster) *plugin.Process {
	t.Helper()
	out := filepath.Join(t.TempDir(), "result.json")
	deletes := &faults.Rule{Group: "setup", Method: http.MethodDelete, Fault: faults.Hang}
	p := start(t, faults.Proxy(t, c.Endpoint, deletes), gets("500ms", "rate: 20, STEADY"), "--out", out)
	p.Await("a delete", func() bool { return len(deletes.Arrivals()) > 0 })
	p.Await("the result, which is written beside clean-up", func() bool {
		_, err := os.Stat(out)
		return err == nil
	})
	flawless(t, plugin.ReadResult(t, out).Runs[0])
	return p
}

func TestHangingDeletesLeaveTheResultAndNameTheLeftovers(t *testing.T) {
	c := newest(t)
	p := startStuck(t, c).Exits(0)
	id := p.RunID()
	p.Says("configmaps", "cpload-"+id, "kubectl cpload cleanup --run-id "+id)
	flawless(t, p.Result().Runs[0])
	removeRun(t, c, id)
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	c := newest(t)
	p := startStuck(t, c)
	p.Signal(syscall.SIGINT)
	// Signals that are sent together may be delivered as one.
	time.Sleep(500 * time.Millisecond)
	sent := time.Now()
	p.Signal(syscall.SIGINT)
	p.Exits(130).Says("kubectl cpload cleanup --run-id " + p.RunID())
	// Clean-up would give up by itself after 15 s.
	between(t, "seconds to exit", time.Since(sent).Seconds(), 0, 5)
	removeRun(t, c, p.RunID())
}

func TestCleanupAfterAKillRemovesOnlyThatRun(t *testing.T) {
	c, out := newest(t), filepath.Join(t.TempDir(), "result.json")
	run(t, c.Endpoint, gets("200ms", "rate: 20, STEADY"), "--out", out)
	earlier, err := os.ReadFile(out)
	must(t, err)

	id, left := abandon(t, c, "--out", out)
	otherID, others := abandon(t, c)
	if now, err := os.ReadFile(out); err != nil || !bytes.Equal(now, earlier) {
		t.Errorf("the earlier result did not survive: %v", err)
	}
	// A name like the run's does not make an object the run's.
	configMaps := c.Client.CoreV1().ConfigMaps("default")
	bystander, err := configMaps.Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "cpload-" + id + "-notes"}}, metav1.CreateOptions{})
	must(t, err)

	unconfirmed := cpload(t, c.Endpoint, "", "cleanup", "--run-id", id).Exits(1).Says("--yes")
	if text := unconfirmed.Stdout() + unconfirmed.Stderr(); !strings.Contains(text, "gadgets") {
		t.Errorf("cleanup did not list what it found:\n%s", text)
	}
	holds(t, c, id, left)

	cpload(t, c.Endpoint, "", "cleanup", "--run-id", id, "--yes").Exits(0)
	if got, want := c.Objects(t, id), []string{"configmaps/default/" + bystander.Name}; !slices.Equal(got, want) {
		t.Errorf("after cleanup there is %q, want only %q", got, want)
	}
	holds(t, c, otherID, others)
	removeRun(t, c, otherID)
}

// holds checks that a run's objects are still there. A write that was under way may have added to them.
func holds(t *testing.T, c *cluster.Cluster, id string, objects []string) {
	t.Helper()
	now := c.Objects(t, id)
	for _, name := range objects {
		if !slices.Contains(now, name) {
			t.Errorf("%s is gone", name)
		}
	}
}

func TestCleanupWithoutAnIDSparesLiveAndKeptRuns(t *testing.T) {
	c := newest(t)
	kept := run(t, c.Endpoint, brief, "--keep").ID
	keptObjects := c.Objects(t, kept)
	dead, _ := abandon(t, c)
	died := time.Now()
	// The other tests run while the dead run's last sign of life grows a minute old.
	t.Parallel()
	time.Sleep(time.Until(died.Add(65 * time.Second)))

	recent, left := abandon(t, c)
	live := startLong(t, c)
	cpload(t, c.Endpoint, "", "cleanup", "--yes").Exits(0)
	leavesNothing(t, c, dead)
	holds(t, c, recent, left)
	holds(t, c, kept, keptObjects)
	removeRun(t, c, kept)

	time.Sleep(500 * time.Millisecond)
	live.Signal(syscall.SIGINT)
	s := live.Exits(130).Result().Runs[0].Totals
	if s.Succeeded == 0 || s.Succeeded != s.Offered {
		t.Errorf("the live run was disturbed: %d of %d succeeded, rejections %v", s.Succeeded, s.Offered, s.Rejections)
	}
	removeRun(t, c, recent)
}
