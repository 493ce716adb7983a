//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/profiles"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

const tenWrites = `
  objects: [{name: set, resource: configmaps}]
  duration: 1m
  clients:
    - {name: writer, count: 2, qps: -1, concurrency: 1, total: 10, requests: [{verb: patch, objects: set}], watches: [{objects: set}]}`

func warnsOfHTTP1(r plugin.Run) bool {
	return slices.ContainsFunc(r.Warnings, func(w struct{ Code, Message string }) bool { return w.Code == "http1" })
}

func TestTransportsFallBackForAServerWithoutHTTP2(t *testing.T) {
	r := exercise(t, ownServer(t, "--disable-http2-serving"), "resource: configmaps", "contentType: json")
	equal(t, "transport", r.Transport, string(clientGo))
	equal(t, "warns of HTTP/1.1", warnsOfHTTP1(r), true)
}

func TestTransportsAreMixedWhenOneGroupAsksForHTTP1(t *testing.T) {
	r := run(t, newest(t).Endpoint, tenWrites+`
    - {name: old, http2: false, qps: -1, concurrency: 1, total: 10, requests: [{verb: patch, objects: set}]}`)
	flawless(t, r)
	equal(t, "transport", r.Transport, "mixed")
	equal(t, "warns of HTTP/1.1", warnsOfHTTP1(r), false)
}

func TestTransportsFallBackForAProxy(t *testing.T) {
	c := newest(t)
	relay := faults.NewRelay(t, c.Endpoint)
	proxy, tunnels := faults.Tunnel(t, relay.Endpoint)
	kubeconfig := editedKubeconfig(t, relay.Endpoint, func(config *clientcmdapi.Config) { config.Clusters["real"].ProxyURL = proxy })
	r := clientGo.result(t, plugin.Start(t, builtin.command(kubeconfig, tenWrites)))
	flawless(t, r)
	equal(t, "connections that went around the proxy", relay.Connections()-tunnels(), 0)
	equal(t, "warns of HTTP/1.1", warnsOfHTTP1(r), false)
}

// countingTransport counts the writer's requests.
type countingTransport struct {
	next  http.RoundTripper
	count *atomic.Int64
}

func (c countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasSuffix(r.UserAgent(), "(writer)") {
		c.count.Add(1)
	}
	return c.next.RoundTrip(r)
}

func TestTransportsFallBackForACallersOwn(t *testing.T) {
	c := newest(t)
	parsed, err := profiles.Parse("e2e", []byte(profile(tenWrites)))
	must(t, err)
	var count atomic.Int64
	wrapped := c.Config(cluster.Alice)
	wrapped.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, &count} })
	whole, err := rest.TransportFor(wrapped)
	must(t, err)
	for name, config := range map[string]*rest.Config{"WrapTransport": wrapped, "Transport": {Host: c.URL, Transport: whole}} {
		t.Run(name, func(t *testing.T) {
			count.Store(0)
			audit := c.Audit(t)
			result, err := runner.Run(t.Context(), runner.Cluster(config), parsed, runner.Options{Load: load.Options{NoScrape: true}})
			must(t, err)
			r := result.Runs[0]
			equal(t, "transport", string(r.Transport), string(clientGo))
			equal(t, "succeeded", r.Totals.Succeeded, 10)
			equal(t, "writes and watches that it carried, and in the audit log", [2]int{int(count.Load()), len(sentBy("writer", audit()))}, [2]int{12, 12})
		})
	}
}
