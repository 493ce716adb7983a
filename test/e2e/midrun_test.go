//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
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

func TestMidRunAGoAwayCostsNoRequest(t *testing.T) {
	c := newest(t)
	audit := c.Audit(t)
	rule := &faults.Rule{Group: "writer", Fault: faults.When(func(n int) bool { return n%10 == 0 }, faults.GoAway)}
	r := run(t, faults.Proxy(t, c.Endpoint, rule), `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 2s
  clients:
    - {name: writer, rate: 25, STEADY, requests: [{verb: patch, objects: set}], watches: [{objects: set}]}`)
	flawless(t, r)
	equal(t, "attempts", r.Totals.Attempts, 50)
	equal(t, "patches in the audit log", countBy(sentBy("writer", audit()), verbOf)["patch"], 50)
	equal(t, "events", watchesOf(t, r, "writer").Events, 50)
	between(t, "connections", len(countBy(rule.Arrivals(), func(a faults.Arrival) string { return a.Connection })), 2, 50)
	leavesNothing(t, c, r.ID)
}

func TestMidRunADrippedBodyIsTimedToItsLastByte(t *testing.T) {
	c := newest(t)
	r := run(t, faults.Proxy(t, c.Endpoint,
		&faults.Rule{Group: "slow", Fault: faults.Drip(10, 50*time.Millisecond)},
		&faults.Rule{Group: "endless", Fault: faults.Drip(200, 300*time.Millisecond)},
	), `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 1s
  clients:
    - {name: slow, rate: 5, STEADY, requests: [{verb: list, objects: set, limit: 10}]}
    - {name: endless, rate: 5, STEADY, timeout: 1s, requests: [{verb: list, objects: set, limit: 10}]}`)
	slow, endless := r.Series[0], r.Series[1]
	equal(t, "slow lists that succeeded", slow.Succeeded, 5)
	between(t, "their time at the server", slow.Latency.Server.P50Ms, 500, 60_000)
	equalCounts(t, "endless lists", endless.Rejections, map[string]int{"client-timeout": 5})
	between(t, "their latency", endless.Latency.Total.P50Ms, 999, 30_000)
	leavesNothing(t, c, r.ID)
}

// execKubeconfig has Alice get her token from a plugin, which prints what is in the returned file.
func execKubeconfig(t *testing.T, e cluster.Endpoint) (kubeconfig, credential string) {
	t.Helper()
	kubeconfig, credential = e.Kubeconfig(t), filepath.Join(t.TempDir(), "credential")
	config, err := clientcmd.LoadFromFile(kubeconfig)
	must(t, err)
	config.AuthInfos[cluster.Alice] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "/bin/cat", Args: []string{credential},
		InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	must(t, clientcmd.WriteToFile(*config, kubeconfig))
	return kubeconfig, credential
}

func handOut(t *testing.T, credential, token string) {
	t.Helper()
	must(t, os.WriteFile(credential+".new", fmt.Appendf(nil,
		`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, token), 0o600))
	must(t, os.Rename(credential+".new", credential))
}

// expiringRun starts a run whose token the server refuses from the writer's tenth request on. change is called just before.
func expiringRun(t *testing.T, c *cluster.Cluster, duration string, change func(credential string)) (p *plugin.Process, refused *atomic.Int64) {
	t.Helper()
	var credential string
	var expired atomic.Bool
	refused, old := new(atomic.Int64), c.Config(cluster.Alice).BearerToken
	expire := func(n int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		writer := strings.HasSuffix(r.UserAgent(), "(writer)")
		if writer && n == 10 {
			change(credential)
			expired.Store(true)
		}
		if expired.Load() && r.Header.Get("Authorization") == "Bearer "+old {
			r.Header.Set("Authorization", "Bearer expired")
			if writer {
				refused.Add(1)
			}
		}
		next.ServeHTTP(w, r)
	}
	kubeconfig, credential := execKubeconfig(t, faults.Proxy(t, c.Endpoint,
		&faults.Rule{Group: "writer", Fault: expire}, &faults.Rule{Group: "setup", Fault: expire}))
	handOut(t, credential, old)
	return plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--yes", "-o", "json", "--kubeconfig", kubeconfig}, Stdin: profile(`
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: ` + duration + `
  clients: [{name: writer, rate: 20, STEADY, requests: [{verb: patch, objects: set}]}]`)}), refused
}

func TestMidRunAnExpiredTokenIsRenewed(t *testing.T) {
	c := newest(t)
	p, refused := expiringRun(t, c, "2s", func(credential string) { handOut(t, credential, c.Config(cluster.Bob).BearerToken) })
	r := p.Exits(0).Result().Runs[0]
	between(t, "requests with the old token", int(refused.Load()), 1, 30)
	equalCounts(t, "rejections", r.Totals.Rejections, map[string]int{"unauthorized": int(refused.Load())})
	equal(t, "succeeded", r.Totals.Succeeded, 40-int(refused.Load()))
	leavesNothing(t, c, r.ID)
}

func TestMidRunAPluginThatCannotRenewStopsTheRun(t *testing.T) {
	c := newest(t)
	p, _ := expiringRun(t, c, "2m", func(credential string) { must(t, os.Remove(credential)) })
	r := p.Exits(1).Says("the credentials stopped working", "cleanup", "--run-id").Result().Runs[0]
	equal(t, "status", r.Status, "invalid")
	between(t, "succeeded", r.Totals.Succeeded, 9, 30)
	equalCounts(t, "rejections", r.Totals.Rejections, map[string]int{"unauthorized": r.Totals.Failed})
	removeRun(t, c, r.ID)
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
