//go:build e2e

package cluster

import (
	"net"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/child"
)

// OutsideEtcd runs the etcd on PATH, such as Debian's, until the test ends, and returns its URL.
func OutsideEtcd(t testing.TB) string {
	t.Helper()
	client, peer := "http://"+freeAddress(t), "http://"+freeAddress(t)
	cmd := exec.Command("etcd", "--data-dir="+t.TempDir(), "--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	cmd.Env = []string{}
	process, err := child.Start(cmd)
	if err != nil {
		t.Fatalf("%v; install Debian's etcd-server", err)
	}
	t.Cleanup(process.Kill)
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get(client + "/health"); err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return client
			}
		}
	}
	t.Fatal("etcd did not become ready")
	return ""
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// EtcdURL is where the cluster keeps its objects.
func (c *Cluster) EtcdURL() string { return "http://" + c.etcd.Clients[0].Addr().String() }
