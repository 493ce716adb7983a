//go:build e2e

package cluster

import (
	"context"
	"net"
	"os"
	"slices"
	"testing"
)

// Replica runs another kube-apiserver on c's etcd, with c's certificate and an audit log of its own, until the test ends.
func (c *Cluster) Replica(t testing.TB) *Cluster {
	t.Helper()
	port, err := FreePort()
	must(t, err)
	r := &Cluster{Endpoint: Endpoint{URL: "https://127.0.0.1:" + port}, Binaries: c.Binaries, dir: t.TempDir()}
	must(t, os.Symlink(c.path("certs"), r.path("certs")))
	r.arguments = append(slices.Clone(c.arguments), "--secure-port="+port, "--audit-log-path="+r.path("audit.log"))
	must(t, r.launch())
	t.Cleanup(r.Close)
	must(t, poll(t.Context(), func(ctx context.Context) (bool, error) { return r.ready(ctx) == nil, nil }))
	return r
}

// Pid is kube-apiserver's.
func (c *Cluster) Pid() int { return c.server.Pid() }

// Kill ends kube-apiserver with no warning.
func (c *Cluster) Kill() { c.server.Kill() }

// FreePort returns one on loopback that nobody listens on.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
