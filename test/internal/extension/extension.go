//go:build e2e

// Package extension runs upstream's sample-apiserver, unmodified, on loopback over embedded etcd.
package extension

import (
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/cpload/kubectl-cpload/test/internal/child"
)

// Server is a sample-apiserver that may not be listening yet.
type Server struct {
	*child.Process
	Port string
}

// Start runs a server, until the test ends, that delegates to the API server of a kubeconfig.
func Start(t *testing.T, kubeconfig string) Server {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, anyPort := t.TempDir(), []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	// It is a tool in go.mod. `go tool` would compile anew the packages that it shares with the plugin.
	binary := filepath.Join(dir, "sample-apiserver")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, "k8s.io/sample-apiserver")
	build.Stderr = os.Stderr
	must(build.Run())

	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync, config.EnableGRPCGateway = filepath.Join(dir, "etcd"), true, false
	config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort, anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.LogLevel, config.LogOutputs = "error", []string{filepath.Join(dir, "etcd.log")}
	etcd, err := embed.StartEtcd(config)
	must(err)
	t.Cleanup(etcd.Close)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	port := strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:")
	must(listener.Close())
	cmd := exec.Command(binary,
		"--etcd-servers=http://"+etcd.Clients[0].Addr().String(), "--bind-address=127.0.0.1", "--secure-port="+port, "--cert-dir="+dir,
		"--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig,
		// These wait for kinds that the core does not serve.
		"--disable-admission-plugins=ValidatingAdmissionPolicy,MutatingAdmissionPolicy")
	var log strings.Builder
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, &log, &log
	process, err := child.Start(cmd)
	must(err)
	t.Cleanup(func() {
		if process.Kill(); t.Failed() {
			t.Logf("sample-apiserver:\n%s", log.String()[max(0, log.Len()-3000):])
		}
	})
	return Server{process, port}
}
