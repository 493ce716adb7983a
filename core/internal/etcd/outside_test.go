//go:build e2e

package etcd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/cpload/kubectl-cpload/core/internal/store"
	"github.com/cpload/kubectl-cpload/core/internal/store/storetest"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

func TestE2EOutsideEtcd(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			endpoint, config := outsideEtcd(t, scheme)
			fresh := func() Options {
				o := options(endpoint)
				o.TLS = config
				return o
			}
			var stranger *Store
			eventually(t, "etcd starts", func() (err error) {
				stranger, err = Dial(t.Context(), fresh())
				return err
			})
			t.Cleanup(func() { check(t, stranger.Close()) })
			t.Log("etcd", stranger.Status(t.Context())[0].Version)
			sharedEtcd(t, fresh())
			foreignWrites(t, stranger)
			storetest.Run(t, func(t *testing.T) store.Store { return dial(t, fresh()) })
			if config != nil {
				o := fresh()
				o.TLS = &tls.Config{RootCAs: config.RootCAs, MinVersion: tls.VersionTLS12}
				if _, err := Dial(t.Context(), o); err == nil {
					t.Error("Dial succeeded with no client certificate")
				}
			}
		})
	}
}

func outsideEtcd(t *testing.T, scheme string) (endpoint string, config *tls.Config) {
	var held reservations
	client, err := held.fresh()
	check(t, err)
	held.release()
	dir, endpoint := t.TempDir(), scheme+"://"+client
	args := []string{
		"--data-dir", filepath.Join(dir, "data"), "--listen-peer-urls", "http://127.0.0.1:0",
		"--listen-client-urls", endpoint, "--advertise-client-urls", endpoint, "--heartbeat-interval", "10", "--election-timeout", "100",
	}
	if scheme == "https" {
		cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
		config = selfSigned(t, cert, key)
		args = append(args, "--cert-file", cert, "--key-file", key, "--trusted-ca-file", cert, "--client-cert-auth")
	}
	command := exec.CommandContext(t.Context(), "etcd", args...)
	command.Env = []string{"ETCD_UNSUPPORTED_ARCH=arm64"}
	if err := command.Start(); err != nil {
		t.Fatalf("%v; install Debian's etcd-server", err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	return endpoint, config
}

// selfSigned makes one certificate that serves as authority, server and client.
func selfSigned(t *testing.T, certFile, keyFile string) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "test"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
}

// foreignWrites keeps etcd's revision moving, outside every store's prefix, until the test ends.
func foreignWrites(t *testing.T, s *Store) {
	var group sync.WaitGroup
	group.Go(func() {
		for pause.For(t.Context(), 3*time.Millisecond) {
			if _, err := s.pick().kv.Put(t.Context(), &pb.PutRequest{Key: []byte("/foreign")}); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
		}
	})
	t.Cleanup(group.Wait)
}
