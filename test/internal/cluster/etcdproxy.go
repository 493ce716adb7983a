//go:build e2e

package cluster

import (
	"context"
	"net"
	"os/exec"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/child"
)

// EtcdProxy runs the gRPC proxy of the etcd on PATH before another etcd until the test ends, and returns its URL.
func EtcdProxy(t testing.TB, etcdURL string) string {
	t.Helper()
	address := freeAddress(t)
	cmd := exec.Command("etcd", "grpc-proxy", "start", "--endpoints="+etcdURL, "--listen-addr="+address, "--advertise-client-url="+address, "--data-dir="+t.TempDir())
	cmd.Env = []string{}
	process, err := child.Start(cmd)
	must(t, err)
	t.Cleanup(process.Kill)
	must(t, poll(t.Context(), func(context.Context) (bool, error) {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil, nil
	}))
	return "http://" + address
}
