//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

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
	endsWithVerdict(t, p.Exits(3), "FAILED", "p99 <= 1m", "of 20 requests")
}

func TestAPassAmidRefusalsSaysSo(t *testing.T) {
	proxy := faults.Proxy(t, newest(t).Endpoint, oneInTen(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	p := cpload(t, proxy, oneGroup(fewGets), "run", "-", "--yes", "--duration", "1s", "--threshold", "p99=1m")
	endsWithVerdict(t, p.Exits(0), "PASSED", "only 2 samples", "18 of 20 requests (90.0%) failed")
}
