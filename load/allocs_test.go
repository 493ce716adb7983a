//go:build !race

package load

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
)

// This counts the whole measured path: the engine, the builtin transport over TLS, and the recorder.
// The race detector makes sync.Pool drop what it is given.
func TestAllocationsForARequest(t *testing.T) {
	config := &rest.Config{Host: startServerProcess(t), TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	for verb, most := range map[string]float64{"get": 8, "patch": 14} {
		// Only the middle of the run is counted. The duration is long so that the timeline encodes no interval meanwhile.
		const warmUp, counted = 500, 3000
		plan, err := Prepare(t.Context(), config, parseSpec(t, fmt.Sprintf(`duration: 24h, objects: [{name: o, resource: cm, count: 5, size: 1Ki}],
  clients: [{name: g, qps: -1, concurrency: 8, total: %d, requests: [{verb: %s, objects: o}]}]`, 2*warmUp+counted, verb)), Options{NoScrape: true})
		check.Must(t, err)
		session, err := plan.NewSession()
		check.Must(t, err)
		var ended atomic.Int64
		var before, after runtime.MemStats
		run, err := session.Run(t.Context(), Observer{Ended: func(result.Ended) {
			switch ended.Add(1) {
			case warmUp:
				runtime.ReadMemStats(&before)
			case warmUp + counted:
				runtime.ReadMemStats(&after)
			}
		}})
		check.Must(t, err)
		check.Must(t, session.Cleanup(t.Context()))
		check.Equal(t, "succeeded", run.Totals.Succeeded, 2*warmUp+counted)
		check.Equal(t, "transport", run.Transport, result.BuiltinTransport)
		each := float64(after.Mallocs-before.Mallocs) / counted
		if t.Logf("a %s allocates %.1f times", verb, each); each < 1 || each > most {
			t.Errorf("want 1 to %v", most)
		}
	}
}

// startServerProcess returns the address of a fakeServer whose allocations are not this process's.
func startServerProcess(t *testing.T) string {
	self, err := os.Executable()
	check.Must(t, err)
	server := exec.Command(self, "-test.run=^TestServerProcess$")
	server.Env = []string{"CPLOAD_SERVER_PROCESS=1"}
	stop, err := server.StdinPipe()
	check.Must(t, err)
	said, err := server.StdoutPipe()
	check.Must(t, err)
	check.Must(t, server.Start())
	t.Cleanup(func() {
		stop.Close()
		check.Must(t, server.Wait())
	})
	address, err := bufio.NewReader(said).ReadString('\n')
	check.Must(t, err)
	return strings.TrimSpace(address)
}

// TestServerProcess serves until its stdin ends.
func TestServerProcess(t *testing.T) {
	if os.Getenv("CPLOAD_SERVER_PROCESS") == "" {
		t.Skip("TestAllocationsForARequest runs this in a process of its own")
	}
	var fake fakeServer
	fake.reset()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response, _ := fake.RoundTrip(r) // only an interceptor can fail
		defer response.Body.Close()
		maps.Copy(w.Header(), response.Header)
		w.Header().Set("Audit-Id", rand.Text()) // as kube-apiserver's, it is new each time
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
