//go:build e2e

package e2e

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/gateway"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func loseRouteFor(n *gateway.Nginx, code int, d time.Duration) {
	restore := n.LoseRoute(code)
	time.Sleep(d)
	restore()
}

func TestGatewaysLoseNothing(t *testing.T) {
	c := newest(t)
	for name, through := range map[string]cluster.Endpoint{
		"nginx": gateway.NewNginx(t, c.Endpoint).Endpoint, "haproxy": gateway.NewHAProxy(t, c.Endpoint),
	} {
		t.Run(name, func(t *testing.T) {
			onEachTransport(t, func(t *testing.T, tr transport) {
				audit, began := c.Audit(t), time.Now()
				p := plugin.Start(t, tr.command(through.Kubeconfig(t), `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 1m
  clients:
    - {name: writer, qps: -1, concurrency: 4, total: 40, requests: [{verb: patch, objects: set}]}
    - {name: watchers, watches: [{objects: set, count: 20}]}`, "--verify"))
				p.AwaitLoad()
				// nginx holds back a quiet watch's header until a ping, which by itself comes after 30 s.
				between(t, "seconds of set-up", time.Since(began).Seconds(), 0, 25)
				r := tr.result(t, p)
				flawless(t, r)
				equal(t, "events", watchesOf(t, r, "watchers").Events, 20*40)
				equal(t, "writes in the audit log", len(sentBy("writer", audit())), 40)
				leavesNothing(t, c, r.ID)
			})
		})
	}
}

func TestGatewaysOwnAnswersSayNothingOfAnObject(t *testing.T) {
	c := newest(t)
	nginx := gateway.NewNginx(t, c.Endpoint)
	onEachTransport(t, func(t *testing.T, tr transport) {
		p := plugin.Start(t, tr.command(nginx.Kubeconfig(t), `
  objects: [{name: set, resource: configmaps, count: 5, pool: 20}, {name: fought, resource: configmaps}]
  duration: 4s
  clients:
    - {name: rivals, count: 2, qps: 20, burst: 1, fight: {objects: fought, verb: apply, force: true}}
    - {name: writer, STEADY, rate: 30, requests: [{verb: patch, objects: set}, {verb: create, objects: set}, {verb: delete, objects: set}]}
    - {name: reader, STEADY, rate: 30, requests: [{verb: get, objects: set}], watches: [{objects: set, count: 4, timeout: 1s}]}`, "--verify"))
		p.AwaitLoad()
		for _, code := range []int{http.StatusNotFound, http.StatusConflict, http.StatusGone} {
			loseRouteFor(nginx, code, 700*time.Millisecond)
		}
		r := tr.result(t, p)
		equalCounts(t, "rejections", r.Totals.Rejections, map[string]int{"bad-response": r.Totals.Failed})
		between(t, "failures", r.Totals.Failed, 60, 300)
		equal(t, "conflicts in a fight with force", gjson.Get(p.Stdout(), "runs.0.behaviours.0.counts.conflicts").Raw, "0")
		equal(t, "lost writes", r.Consistency.Violations["lost-write"], 0)
		w := watchesOf(t, r, "reader")
		equal(t, "watches that expired, and events missed", [2]int{w.Expired, w.Missed}, [2]int{0, 0})
		leavesNothing(t, c, r.ID)
	})
}

func TestGatewaysLostRouteDoesNotEndCleanup(t *testing.T) {
	c := newest(t)
	nginx, tenant := gateway.NewNginx(t, c.Endpoint), []string{"-n", c.TenantNamespace(t), "--context", cluster.Tenant}
	const spec = `
  objects: [{name: set, resource: configmaps, count: 30}]
  duration: 2s
  clients: [{name: reader, STEADY, rate: 20, requests: [{verb: get, objects: set}]}]`
	p := start(t, nginx.Endpoint, spec, tenant...)
	p.AwaitLoad()
	time.Sleep(time.Second)
	loseRouteFor(nginx, http.StatusNotFound, 2500*time.Millisecond)
	leavesNothing(t, c, p.Exits(0).RunID())

	id := start(t, nginx.Endpoint, spec, append(tenant, "--keep", "--duration", "200ms")...).Exits(0).RunID()
	restore := nginx.LoseRoute(http.StatusNotFound)
	p = cpload(t, nginx.Endpoint, "", append(tenant, "cleanup", "--yes", "--run-id", id)...)
	time.Sleep(time.Second)
	restore()
	p.Exits(0)
	leavesNothing(t, c, id)
}

func TestGatewaysThatTakeFewRequestsAConnectionLoseNone(t *testing.T) {
	c := newest(t)
	nginx := gateway.NewNginx(t, c.Endpoint, "keepalive_requests 10;")
	onEachTransport(t, func(t *testing.T, tr transport) {
		// net/http waits a second before it resends a second time, and twice as long each time after that.
		audit, inFlight := c.Audit(t), map[transport]string{builtin: "100", clientGo: "20"}[tr]
		r := tr.run(t, nginx.Endpoint, `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 1m
  clients: [{name: reader, qps: -1, concurrency: `+inFlight+`, total: 300, requests: [{verb: get, objects: set}]}]`, "--context", cluster.Admin)
		flawless(t, r)
		equal(t, "gets in the audit log", len(sentBy("reader", audit())), 300)
	})
}

// The connections of set-up go silent too, so clean-up has to find that out.
func TestGatewaysThatGoSilentAreDialledAgain(t *testing.T) {
	c := newest(t)
	for name, test := range map[string]struct {
		tr  transport
		env []string
	}{"builtin": {builtin, nil}, "client-go": {clientGo, nil}, "HTTP1": {clientGo, []string{"DISABLE_HTTP2=1"}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // they mostly wait
			relay := faults.NewRelay(t, c.Endpoint)
			command := test.tr.command(relay.Kubeconfig(t), `
  objects: [{name: set, resource: configmaps, count: 43}]
  duration: 8s
  clients: [{name: reader, rate: 25, STEADY, timeout: 2s, requests: [{verb: get, objects: set}]}]`, "-n", c.TenantNamespace(t))
			command.Env = test.env
			p := plugin.Start(t, command)
			p.AwaitLoad()
			relay.Silence()
			r := test.tr.result(t, p)
			// A connection has 100 places. A few more requests may have been at the server when it died.
			between(t, "requests that were lost", r.Totals.Failed, 1, 105)
			leavesNothing(t, c, r.ID)
		})
	}
}

func TestMetricsOf40MiBAreRead(t *testing.T) {
	padding := strings.Repeat("# "+strings.Repeat("x", 1021)+"\n", 40<<10)
	through := faults.Proxy(t, newest(t).Endpoint, &faults.Rule{Group: "setup", Fault: func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/metrics" {
			r.Header.Del("Accept-Encoding")
			_, _ = io.WriteString(w, padding)
		}
		next.ServeHTTP(w, r)
	}})
	r := run(t, through, gets("3s", "rate: 5, STEADY"))
	if len(r.Server) != 1 || r.Server[0].PeakMemoryBytes == 0 {
		t.Errorf("the server's figures: %+v; warnings: %+v", r.Server, r.Warnings)
	}
}

func (c livedIn) consistencyBehindNginx(t *testing.T) {
	nginx := gateway.NewNginx(t, c.Endpoint)
	p := plugin.Start(t, plugin.Command{Args: []string{"run", "consistency", "--duration", "6s", "--yes", "-o", "json", "--kubeconfig", nginx.Kubeconfig(t)}})
	p.AwaitLoad()
	time.Sleep(time.Second)
	nginx.Reload()
	time.Sleep(1500 * time.Millisecond)
	loseRouteFor(nginx, http.StatusNotFound, time.Second)
	nginx.Reload()
	p.Wait() // the requests that nginx refused do break the thresholds on failures
	r := p.Result().Runs[0]
	checks(t, r)
	own := len(slices.DeleteFunc(nginx.OwnAnswers(), func(line string) bool {
		return strings.Contains(line, "(setup)") || strings.Contains(line, "(watchers)")
	}))
	// A reload may cut short an answer that is under way.
	between(t, "bad responses, against nginx's own answers", r.Totals.Rejections["bad-response"], max(own-12, 50), own+12)
	equal(t, "objects not found", r.Totals.Rejections["not-found"], 0)
}
