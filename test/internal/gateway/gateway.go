//go:build e2e

// Package gateway puts Debian's nginx or haproxy before a real server, on loopback, until the test ends.
// Both end TLS, speak HTTP/2 to clients, and pass tokens on.
package gateway

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/test/internal/child"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

const nginxConfig = `
daemon off;
user root; # ignored for any other user
pid DIR/pid;
worker_shutdown_timeout 1s;
events {}
http {
  access_log off;
  client_body_temp_path DIR; proxy_temp_path DIR; fastcgi_temp_path DIR; scgi_temp_path DIR; uwsgi_temp_path DIR;
  upstream api { server UPSTREAM; keepalive 128; }
  server {
    listen LISTEN ssl http2;
    ssl_certificate DIR/tls.pem; ssl_certificate_key DIR/tls.pem;
    %s
    location / {
      if (-f DIR/404) { access_log DIR/own; return 404; }
      if (-f DIR/409) { access_log DIR/own; return 409; }
      if (-f DIR/410) { access_log DIR/own; return 410; }
      proxy_pass https://api;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_buffering off;
    }
  }
}
`

const haproxyConfig = `
global
  maxconn 200
defaults
  mode http
  timeout connect 10s
  timeout client 5m
  timeout server 5m
listen api
  bind LISTEN ssl crt DIR/tls.pem alpn h2,http/1.1
  server api UPSTREAM ssl verify none alpn h2
`

// Nginx is a running nginx.
type Nginx struct {
	cluster.Endpoint
	t       testing.TB
	dir     string
	process *child.Process
}

// NewNginx adds the directives to its server block.
func NewNginx(t testing.TB, to cluster.Endpoint, directives ...string) *Nginx {
	t.Helper()
	n := &Nginx{t: t, dir: t.TempDir()}
	n.Endpoint, n.process = start(t, n.dir, to, fmt.Sprintf(nginxConfig, strings.Join(directives, "\n")), "nginx", "-e", "stderr", "-c")
	return n
}

// Reload replaces its worker. The old one sends GOAWAY, and cuts what is still open a second later.
func (n *Nginx) Reload() { check.Must(n.t, n.process.Signal(syscall.SIGHUP)) }

// LoseRoute has it answer every request itself, with 404, 409 or 410, until restore is called.
func (n *Nginx) LoseRoute(code int) (restore func()) {
	flag := filepath.Join(n.dir, strconv.Itoa(code))
	check.Must(n.t, os.WriteFile(flag, nil, 0o600))
	return func() { check.Must(n.t, os.Remove(flag)) }
}

// OwnAnswers returns the line of its log for each request that it has answered itself.
func (n *Nginx) OwnAnswers() []string {
	log, err := os.ReadFile(filepath.Join(n.dir, "own"))
	check.Must(n.t, err)
	return slices.Collect(strings.Lines(string(log)))
}

// NewHAProxy speaks HTTP/2 to the server too.
func NewHAProxy(t testing.TB, to cluster.Endpoint) cluster.Endpoint {
	t.Helper()
	endpoint, _ := start(t, t.TempDir(), to, haproxyConfig, "haproxy", "-db", "-f")
	return endpoint
}

// start puts the path of the configuration after args, and returns when the program listens.
func start(t testing.TB, dir string, to cluster.Endpoint, config, program string, args ...string) (cluster.Endpoint, *child.Process) {
	t.Helper()
	port, err := cluster.FreePort()
	check.Must(t, err)
	address := "127.0.0.1:" + port
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check.Must(t, err)
	check.Must(t, os.WriteFile(filepath.Join(dir, "tls.pem"), append(key, chain...), 0o600))
	config = strings.NewReplacer("DIR", dir, "LISTEN", address, "UPSTREAM", strings.TrimPrefix(to.URL, "https://")).Replace(config)
	check.Must(t, os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))

	var log strings.Builder
	cmd := exec.Command(filepath.Join("/usr/sbin", program), append(args, filepath.Join(dir, "config"))...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // nginx has workers
	process, err := child.Start(cmd)
	if err != nil {
		t.Fatalf("%v; install Debian's %s", err, program)
	}
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("%s:\n%.4000s", program, log.String())
		}
	})
	for deadline := time.After(time.Minute); ; {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return cluster.Endpoint{URL: "https://" + address, CA: chain}, process
		}
		select {
		case <-process.Done():
			t.Fatalf("%s exited", program)
		case <-deadline:
			t.Fatalf("%s does not listen", program)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
