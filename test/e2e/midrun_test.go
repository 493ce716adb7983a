//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// Reading a result checks that its counts add up, so every test here does.

func TestMidRunTheServerIsKilledAndComesBack(t *testing.T) {
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest})
	must(t, err)
	t.Cleanup(c.Close)
	out := filepath.Join(t.TempDir(), "result.json")
	p := start(t, c.Endpoint, `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 2m
  clients:
    - {name: writer, rate: 20, STEADY, requests: [{verb: patch, objects: set}], watches: [{objects: set}]}`, "--out", out)
	audit := c.Audit(t)
	seen := func(verb string) int { return countBy(sentBy("writer", audit()), verbOf)[verb] }
	p.AwaitLoad()
	p.Await("writes before the crash", func() bool { return seen("patch") >= 10 })
	must(t, c.Crash(t.Context()))
	audit = c.Audit(t)
	p.Await("writes after the crash", func() bool { return seen("patch") >= 20 })
	p.Signal(syscall.SIGINT)
	p.Exits(130)

	r := plugin.ReadResult(t, out).Runs[0]
	between(t, "offered", float64(r.Totals.Offered), 20*r.MeasuredSeconds-3, 20*r.MeasuredSeconds+1)
	between(t, "succeeded", r.Totals.Succeeded, 28, r.Totals.Offered-1)
	between(t, "lost connections", r.Totals.Rejections["connection"], 1, r.Totals.Failed)
	rejected := 0
	for cause, n := range r.Totals.Rejections {
		// A server that listens before it is ready has yet to load its roles, namespaces and caches.
		if rejected += n; !slices.Contains([]string{"connection", "forbidden", "storage-initializing", "unavailable"}, cause) {
			t.Errorf("%d failed with the cause %s: %+v", n, cause, r.Causes)
		}
	}
	equal(t, "rejections", rejected, r.Totals.Failed)
	w := watchesOf(t, r, "writer")
	between(t, "restarts of the watch", w.Restarts, 1, 10)
	// A write that was in flight may have landed without an answer.
	between(t, "events seen or missed", w.Events+w.Missed, r.Totals.Succeeded, r.Totals.Succeeded+r.Totals.Failed)
	leavesNothing(t, c, r.ID)
}

func TestMidRunTheOutputFails(t *testing.T) {
	c := newest(t)
	begin := func(t *testing.T, command plugin.Command, out string) *plugin.Process {
		command.Args = []string{"run", "-", "--yes", "-o", "json", "--out", out, "--kubeconfig", c.Kubeconfig(t)}
		command.Stdin = profile(twentyWrites)
		p := plugin.Start(t, command)
		p.AwaitLoad()
		return p
	}
	whole := func(t *testing.T, result plugin.Result) {
		equal(t, "succeeded", result.Runs[0].Totals.Succeeded, 20)
		leavesNothing(t, c, result.Runs[0].ID)
	}

	t.Run("the disk of --out is full", func(t *testing.T) {
		if _, err := os.Stat("/dev/full"); err != nil {
			t.Skip("there is no /dev/full")
		}
		p := begin(t, plugin.Command{}, "/dev/full").Exits(1).Says("cannot write /dev/full: no space left on device")
		spare := regexp.MustCompile(`the result is in (\S+) instead`).FindStringSubmatch(p.Stderr())
		if spare == nil {
			t.Fatal("no spare file is named")
		}
		whole(t, plugin.ReadResult(t, spare[1]))
	})
	t.Run("every disk is full", func(t *testing.T) {
		dir := t.TempDir()
		out := filepath.Join(dir, "result.json")
		must(t, os.WriteFile(out, []byte("earlier"), 0o600))
		p := begin(t, plugin.Command{Ulimit: "-f 1"}, out).Exits(1).Says("cannot write " + out)
		whole(t, p.Result())
		kept, _ := os.ReadFile(out)
		files, _ := os.ReadDir(dir)
		equal(t, "the earlier file", string(kept), "earlier")
		equal(t, "files", len(files), 1)
	})
	t.Run("stdout closes", func(t *testing.T) {
		reader, writer, err := os.Pipe()
		must(t, err)
		defer writer.Close()
		out := filepath.Join(t.TempDir(), "result.json")
		p := begin(t, plugin.Command{Stdout: writer}, out)
		reader.Close()
		p.Exits(1).Says("writing to stdout", "broken pipe")
		whole(t, plugin.ReadResult(t, out))
	})
}
