//go:build e2e

// Package faults puts a proxy in front of a real server, for the faults that a
// real server will not produce on demand. What no rule matches passes untouched.
package faults

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// Fault serves the nth request, from 1, that its rule matched. The server is next.
type Fault func(n int, w http.ResponseWriter, r *http.Request, next http.Handler)

// Rule applies a Fault to some of one group's requests, and records their arrival.
type Rule struct {
	// Group is the name in the User-Agent: a group of clients, or "setup".
	Group string
	// Method, if set, narrows the rule.
	Method string
	// Watches makes the rule match watches in place of other requests.
	Watches bool
	// Fault may be nil, to record only.
	Fault Fault

	mu       sync.Mutex
	arrivals []Arrival
}

// Arrival is a request as it reached the proxy.
type Arrival struct {
	Time time.Time
	// Connection is the client's address.
	Connection string
	Proto      string
	Method     string
	Query      url.Values
	Header     http.Header
}

// Arrivals returns the requests that the rule has matched, in order.
func (rule *Rule) Arrivals() []Arrival {
	rule.mu.Lock()
	defer rule.mu.Unlock()
	return slices.Clone(rule.arrivals)
}

// match returns r's number, or 0.
func (rule *Rule) match(r *http.Request) int {
	query := r.URL.Query()
	watch := query.Get("watch") == "true" || query.Get("watch") == "1"
	if !strings.HasSuffix(r.UserAgent(), " ("+rule.Group+")") || watch != rule.Watches ||
		rule.Method != "" && rule.Method != r.Method {
		return 0
	}
	rule.mu.Lock()
	defer rule.mu.Unlock()
	rule.arrivals = append(rule.arrivals, Arrival{time.Now(), r.RemoteAddr, r.Proto, r.Method, query, r.Header.Clone()})
	return len(rule.arrivals)
}

// Proxy serves TLS, HTTP/2 and HTTP/1.1 on loopback until the test ends. The first rule that matches applies.
func Proxy(t testing.TB, to cluster.Endpoint, rules ...*Rule) cluster.Endpoint {
	t.Helper()
	next := forwardTo(t, to)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, rule := range rules {
			n := rule.match(r)
			if n > 0 && rule.Fault != nil {
				rule.Fault(n, w, r, next)
				return
			}
			if n > 0 {
				break
			}
		}
		next.ServeHTTP(w, r)
	}))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.Config.ErrorLog = next.ErrorLog
	server.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 100} // as kube-apiserver
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return cluster.Endpoint{URL: server.URL, CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
}

func forwardTo(t testing.TB, to cluster.Endpoint) *httputil.ReverseProxy {
	t.Helper()
	target, err := url.Parse(to.URL)
	if err != nil {
		t.Fatal(err)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: rootsOf(to)}, ForceAttemptHTTP2: true, DisableCompression: true}
	// Clients that hang up are the point here.
	quiet := log.New(io.Discard, "", 0)
	t.Cleanup(transport.CloseIdleConnections)
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}
}

// Divert sends a request to another server, as a load balancer would.
func Divert(t testing.TB, to cluster.Endpoint) Fault {
	other := forwardTo(t, to)
	return func(_ int, w http.ResponseWriter, r *http.Request, _ http.Handler) { other.ServeHTTP(w, r) }
}
