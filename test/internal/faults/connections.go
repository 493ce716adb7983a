//go:build e2e

package faults

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// Relay passes TCP on to a server, so that the TLS handshakes are the real server's.
type Relay struct {
	cluster.Endpoint

	mu      sync.Mutex
	clients []*relayed

	listener net.Listener
	serve    func(net.Conn)
}

// NewRelay listens on loopback until the test ends.
func NewRelay(t testing.TB, to cluster.Endpoint) *Relay {
	t.Helper()
	r := new(Relay)
	r.serve = func(client net.Conn) {
		c := &relayed{Conn: client}
		r.mu.Lock()
		r.clients = append(r.clients, c)
		r.mu.Unlock()
		relay(c, addressOf(to))
	}
	r.listener = listenAt(t, "127.0.0.1:0", r.serve)
	r.Endpoint = cluster.Endpoint{CA: to.CA, URL: "https://" + r.listener.Addr().String()}
	return r
}

// Refuse closes the open connections, and has the kernel refuse new ones for d.
func (r *Relay) Refuse(t testing.TB, d time.Duration) {
	t.Helper()
	r.listener.Close()
	r.Cut()
	time.Sleep(d)
	r.listener = listenAt(t, r.listener.Addr().String(), r.serve)
}

// Connections returns how many there have been.
func (r *Relay) Connections() int { return len(r.soFar()) }

// Cut closes the open connections.
func (r *Relay) Cut() {
	for _, c := range r.soFar() {
		c.Close()
	}
}

// Silence makes the open connections carry nothing more, without closing them, as when a
// load balancer forgets them. New ones work.
func (r *Relay) Silence() {
	for _, c := range r.soFar() {
		c.muted.Store(true)
	}
}

func (r *Relay) soFar() []*relayed {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clients
}

type relayed struct {
	net.Conn
	muted atomic.Bool
}

func (c *relayed) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.muted.Load() {
			return n, err
		}
	}
}

func (c *relayed) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// Tunnel is an HTTP proxy that leads only to one server. It returns its URL, and a count of the tunnels so far.
func Tunnel(t testing.TB, to cluster.Endpoint) (string, func() int) {
	var tunnels atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != addressOf(to) {
			t.Errorf("the proxy was asked to %s %s", r.Method, r.Host)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		tunnels.Add(1)
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // a client that has gone ends the relay
			relay(client, addressOf(to))
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, func() int { return int(tunnels.Load()) }
}

func addressOf(e cluster.Endpoint) string { return strings.TrimPrefix(e.URL, "https://") }

// listen serves each connection on a goroutine of its own until the test ends, and returns the URL.
func listen(t testing.TB, serve func(net.Conn)) string {
	t.Helper()
	return "https://" + listenAt(t, "127.0.0.1:0", serve).Addr().String()
}

func listenAt(t testing.TB, address string, serve func(net.Conn)) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(client)
		}
	}()
	return listener
}

// relay ends both sides when either ends, which is how the client learns of an error.
func relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
