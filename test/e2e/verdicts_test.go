//go:build e2e

package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func lastLineOf(p *plugin.Process) string {
	lines := strings.Split(strings.TrimSpace(p.Stdout()), "\n")
	return lines[len(lines)-1]
}

func endsWithVerdict(t *testing.T, p *plugin.Process, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(lastLineOf(p), text) {
			t.Errorf("the last line does not say %q:\n%s", text, p.Stdout())
		}
	}
}

func TestABFailsRareWritesThatGotSlower(t *testing.T) {
	side := func(mutating string) string {
		return "core-config=" + coreSettings(t, "{serviceTime: {read: 200ms, mutating: "+mutating+"}}")
	}
	p := plugin.Start(t, plugin.Command{Args: []string{"ab", "-", "--base", side("220ms"), "--candidate", side("1500ms"), "--strict"}, Stdin: profile(`
  duration: 1s
  objects: [{name: o, resource: configmaps, count: 20}]
  clients:
    - {name: readers, STEADY, rate: 40, requests: [{verb: get, objects: o}]}
    - {name: writers, STEADY, rate: 2, requests: [{verb: patch, objects: o}]}`)})
	endsWithVerdict(t, p.Exits(3), "REGRESSED", "serviceTime.mutating=1.5s", "p50 of writers patch")
}

// oneInTen lets every tenth request through, and hands the others to fault.
func oneInTen(fault func(http.ResponseWriter, *http.Request)) *faults.Rule {
	var seen atomic.Int64
	return &faults.Rule{Group: "c", Fault: func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if seen.Add(1)%10 == 0 {
			next.ServeHTTP(w, r)
		} else {
			fault(w, r)
		}
	}}
}

func TestRequestsThatAreNeverAnsweredBreakALimitAboveTheirTimeout(t *testing.T) {
	proxy := faults.Proxy(t, newest(t).Endpoint, oneInTen(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	p := cpload(t, proxy, oneGroup(fewGets+", timeout: 500ms"), "run", "-", "--yes", "--duration", "1s", "--threshold", "p99=1m")
	endsWithVerdict(t, p.Exits(3), "FAILED", "p99 <= 1m")
	equal(t, "the summary gives the reason", strings.Contains(p.Stdout(), "18 of 20 requests ran out of time"), true)
}

func TestALoginPageIsNoSuccess(t *testing.T) {
	proxy := faults.Proxy(t, newest(t).Endpoint, &faults.Rule{Group: "readers", Fault: func(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, "<html>Sign in</html>")
	}})
	endsWithVerdict(t, cpload(t, proxy, gets("200ms", "STEADY, rate: 20"), "run", "-", "--yes").Exits(4), "INVALID", "bad-response (4)")
}

func TestALimitOnLatencyFailsAmidRefusalsUnlessTheyAreAllowed(t *testing.T) {
	refused := func(threshold string) *plugin.Process {
		proxy := faults.Proxy(t, newest(t).Endpoint, oneInTen(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
		return cpload(t, proxy, oneGroup(fewGets), "run", "-", "--yes", "--duration", "1s", "--threshold", threshold)
	}
	endsWithVerdict(t, refused("p99=1m").Exits(3), "FAILED", "p99 <= 1m")
	endsWithVerdict(t, refused("p99=1m,failed=95%").Exits(0), "PASSED", "2 thresholds held")
}

// wholeRun has every field of a run, where plugin.Run has only some.
func wholeRun(t *testing.T, p *plugin.Process) result.Run {
	t.Helper()
	var saved struct{ Runs []result.Run }
	must(t, json.Unmarshal([]byte(p.Stdout()), &saved))
	return saved.Runs[0]
}

// suspend stops the generator for a second, once its load has started.
func suspend(p *plugin.Process) *plugin.Process {
	p.AwaitLoad()
	time.Sleep(200 * time.Millisecond)
	p.Signal(syscall.SIGSTOP)
	time.Sleep(time.Second)
	p.Signal(syscall.SIGCONT)
	return p
}

const closedGets = "qps: -1, concurrency: 1, requests: [{verb: get, objects: o}]"

func TestAStoppedGeneratorIsNotTheServersLatencyInAClosedLoop(t *testing.T) {
	p := cpload(t, newest(t).Endpoint, oneGroup(closedGets), "run", "-", "--yes", "--duration", "2s", "--threshold", "max=500ms")
	endsWithVerdict(t, suspend(p).Exits(4), "INVALID", "The generator fell behind")
}

func TestABMakesARunAgainThatFellBehind(t *testing.T) {
	p := cpload(t, newest(t).Endpoint, gets("1500ms", "STEADY, rate: 20"), "ab", "-", "--yes", "--repeat", "1", "--base", "qps=500", "--candidate", "qps=600")
	endsWithVerdict(t, suspend(p).Exits(0).Says("that run is made again"), "NO VERDICT")
}

func TestASlowCredentialPluginHasItsOwnPart(t *testing.T) {
	c := newest(t)
	credential, slow := filepath.Join(t.TempDir(), "credential"), filepath.Join(t.TempDir(), "slow")
	handOut(t, credential, expired(tokenOf(c, cluster.Admin)))
	kubeconfig := editedKubeconfig(t, c.Endpoint, func(config *clientcmdapi.Config) {
		config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "/bin/sh", Args: []string{"-c", `PATH=/usr/bin:/bin; if [ -e "$1" ]; then rm "$1"; sleep 1; fi; cat "$0"`, credential, slow},
		}}
	})
	p := plugin.Start(t, builtin.command(kubeconfig, gets("2s", "STEADY, rate: 5")))
	p.AwaitLoad()
	must(t, os.WriteFile(slow, nil, 0o600))
	l := builtin.result(t, p).Totals.Latency
	between(t, "the plugin's longest", l.Credentials.MaxMs, 1000, l.Total.MaxMs)
	between(t, "the server's longest", l.Server.MaxMs, 0, 700)
}

func TestAnEventRateLimitIsNotPriorityAndFairness(t *testing.T) {
	settings := filepath.Join(t.TempDir(), "admission.yaml")
	must(t, os.WriteFile(settings, []byte(`{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [{"name": "EventRateLimit",
"configuration": {"apiVersion": "eventratelimit.admission.k8s.io/v1alpha1", "kind": "Configuration", "limits": [{"type": "User", "qps": 5, "burst": 5}]}}]}`), 0o600))
	c := ownServer(t, "--enable-admission-plugins=EventRateLimit", "--admission-control-config-file="+settings)
	r := run(t, c.Endpoint, `
  duration: 1s
  objects: [{name: e, resource: events, count: 0}]
  clients: [{name: c, STEADY, rate: 30, requests: [{verb: create, objects: e}]}]`)
	between(t, "failed", r.Totals.Failed, 10, 25)
	equalCounts(t, "causes", r.Totals.Rejections, map[string]int{"event-rate-limit": r.Totals.Failed})
	equal(t, "findings", len(r.Findings), 0)
}

func TestAResultSaysWhetherItAskedForCompression(t *testing.T) {
	for _, gzip := range []bool{true, false} {
		p := start(t, newest(t).Endpoint, `
  duration: 200ms
  objects: [{name: o, resource: configmaps, count: 2, size: 100Ki}]
  clients: [{name: c, STEADY, rate: 5, requests: [{verb: list, objects: o}]}]`, fmt.Sprint("--disable-compression=", !gzip)).Exits(0)
		totals := p.Result().Runs[0].Totals
		equal(t, "compressed", totals.Bytes < totals.PlainBytes, gzip)
		equal(t, "the result's gzip", gjson.Get(p.Stdout(), "profile.spec.clients.0.gzip").Bool(), gzip)
	}
}

func TestAServerFrozenThroughAStageBreaksItsLimitAndHasNoCost(t *testing.T) {
	c := newest(t)
	p := start(t, c.Endpoint, `
  objects: [{name: o, resource: configmaps}]
  stages: [{name: before, duration: 1500ms}, {name: frozen, duration: 1s}, {name: after, duration: 3s}]
  clients: [{name: c, `+closedGets+`}]
  thresholds: [{max: 1s}]`)
	p.AwaitLoad()
	time.Sleep(300 * time.Millisecond)
	frozen, err := c.Freeze(2500 * time.Millisecond)
	must(t, err)
	r := wholeRun(t, p.Exits(3))
	between(t, "the longest wait", r.Totals.Latency.Total.MaxMs, ms(frozen)-slackMs, ms(frozen)+1000)
	equal(t, "warned of the stall and of the late scrape", [2]bool{r.HasWarning("stall"), r.HasWarning("late-server-metrics")}, [2]bool{true, true})
	for _, s := range r.Server {
		if s.Stage == "frozen" || s.Stage == "before" && s.CPUSeconds != nil {
			t.Errorf("a late scrape gave figures: %+v", s)
		}
	}
}

func TestEachLevelHasItsOwnWait(t *testing.T) {
	c := newest(t)
	as := tightLevel(t, c, "flood", `{"type":"Queue","queuing":{"queues":1,"handSize":1,"queueLengthLimit":100}}`)
	proxy := faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "flood", Fault: func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Body = &lateBody{ReadCloser: r.Body}
		next.ServeHTTP(w, r)
	}})
	p := cpload(t, proxy, `
  duration: 500ms
  objects: [{name: o, resource: configmaps, count: 12}]
  clients:
    - {name: victim, `+fewGets+`}
    - {name: flood, `+as+`, qps: -1, concurrency: 9, requests: [{verb: patch, objects: o}]}`, "run", "-", "--yes", "-o", "csv").Exits(0)
	rows, err := csv.NewReader(strings.NewReader(p.Stdout())).ReadAll()
	must(t, err)
	waits := map[string]float64{}
	for _, row := range rows[1:] {
		waits[row[slices.Index(rows[0], "clients")]], err = strconv.ParseFloat(row[slices.Index(rows[0], "apf_wait_ms")], 64)
		must(t, err)
	}
	// Three at a time hold their seats for 700 ms, so the nine wait for a mean of 700 ms.
	between(t, "the flood's wait", waits["flood"], 350, 2000)
	between(t, "the victim's wait", waits["victim"], 1e-6, 50)
}

func TestAbortStopsALoadAndKeepsItsResult(t *testing.T) {
	c := newest(t)
	file, audit := filepath.Join(t.TempDir(), "result.json"), c.Audit(t)
	p := cpload(t, c.Endpoint, gets("1m", "STEADY, rate: 20"), "run", "-", "--yes", "--out", file, "--threshold", "p99=500ms,abort=true")
	p.AwaitLoad()
	_, err := c.Freeze(1500 * time.Millisecond)
	must(t, err)
	endsWithVerdict(t, p.Exits(3), "FAILED", "A threshold stopped the load")
	r := plugin.ReadResult(t, file).Runs[0]
	between(t, "measured seconds", r.MeasuredSeconds, 0.5, 5)
	equal(t, "requests in the audit log", len(sentBy("readers", audit())), r.Totals.Attempts)
	leavesNothing(t, c, r.ID)
}

func TestEachScrapeIsASampleAndThePeakIsTheHighest(t *testing.T) {
	c := newest(t)
	audit := c.Audit(t)
	s := wholeRun(t, start(t, c.Endpoint, gets("2s", "STEADY, rate: 5"), "--scrape-interval", "400ms").Exits(0)).Server[0]
	// The usual interval would give two. A slow scrape makes the next one lapse, and the stage's end can cut one short.
	between(t, "samples", len(s.Samples), 3, 6)
	between(t, "scrapes in the audit log", countBy(sentBy("setup", audit()), readOf)["/metrics?"], len(s.Samples), len(s.Samples)+1)
	var peak int64
	for _, sample := range s.Samples {
		peak = max(peak, *sample.MemoryBytes)
	}
	equal(t, "the peak", *s.PeakMemoryBytes, peak)
}

func TestGetLoadsEveryEndpoint(t *testing.T) {
	c := newest(t)
	quick, slow := faults.Proxy(t, c.Endpoint), faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "get", Fault: faults.Delay(600 * time.Millisecond)})
	get := []string{"get", "ns", "--yes", "--duration", "400ms", "--threshold", "max=500ms", "--endpoint", quick.URL, "--endpoint", slow.URL}
	endsWithVerdict(t, cpload(t, quick, "", get...).Exits(3), "FAILED")
	cpload(t, quick, "", append(get, "--concurrency", "1")...).Exits(2).Says("cannot reach 2 endpoints")
	cpload(t, quick, "", "get", "pods", "--yes", "-n", "absent").Exits(1).Says("create it, or name another")
}
