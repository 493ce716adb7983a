//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// editedKubeconfig returns the path of e's kubeconfig, after a change.
func editedKubeconfig(t *testing.T, e cluster.Endpoint, edit func(*clientcmdapi.Config)) string {
	t.Helper()
	path := e.Kubeconfig(t)
	config, err := clientcmd.LoadFromFile(path)
	must(t, err)
	edit(config)
	must(t, clientcmd.WriteToFile(*config, path))
	return path
}

// execKubeconfig has a user get credentials from a plugin, which prints what is in the returned file.
func execKubeconfig(t *testing.T, e cluster.Endpoint, user string) (kubeconfig, credential string) {
	t.Helper()
	credential = filepath.Join(t.TempDir(), "credential")
	return editedKubeconfig(t, e, func(config *clientcmdapi.Config) {
		config.AuthInfos[user] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: clientauth.SchemeGroupVersion.String(), Command: "/bin/cat", Args: []string{credential},
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}
	}), credential
}

func tokenOf(c *cluster.Cluster, user string) clientauth.ExecCredentialStatus {
	return clientauth.ExecCredentialStatus{Token: c.Config(user).BearerToken}
}

func handOut(t *testing.T, credential string, status clientauth.ExecCredentialStatus) {
	t.Helper()
	data, err := json.Marshal(clientauth.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: clientauth.SchemeGroupVersion.String(), Kind: "ExecCredential"}, Status: &status,
	})
	must(t, err)
	replaceFile(t, credential, data)
}

// replaceFile lets no reader see a part of the data.
func replaceFile(t *testing.T, path string, data []byte) {
	t.Helper()
	must(t, os.WriteFile(path+".new", data, 0o600))
	must(t, os.Rename(path+".new", path))
}

// expired has client-go run the plugin again for every request.
func expired(status clientauth.ExecCredentialStatus) clientauth.ExecCredentialStatus {
	status.ExpirationTimestamp = &metav1.Time{Time: time.Now().Add(-time.Hour)}
	return status
}

func twentyPatchesASecond(duration string) string {
	return `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: ` + duration + `
  clients: [{name: writer, rate: 20, STEADY, requests: [{verb: patch, objects: set}]}]`
}

func userOf(r cluster.Request) string { return r.User.Username }

func TestTransportsRenewATokenThatSaysWhenItExpires(t *testing.T) {
	c := newest(t)
	onEachTransport(t, func(t *testing.T, tr transport) {
		audit := c.Audit(t)
		kubeconfig, credential := execKubeconfig(t, c.Endpoint, cluster.Alice)
		handOut(t, credential, expired(tokenOf(c, cluster.Alice)))
		p := plugin.Start(t, tr.command(kubeconfig, twentyPatchesASecond("2s")))
		p.Await("writes with the first token", func() bool { return len(sentBy("writer", audit())) >= 5 })
		handOut(t, credential, tokenOf(c, cluster.Bob))
		r := tr.result(t, p)
		flawless(t, r)
		users := countBy(sentBy("writer", audit()), userOf)
		between(t, "writes with the first token", users[cluster.Alice], 5, 39)
		equal(t, "writes with the second", users[cluster.Bob], 40-users[cluster.Alice])
		between(t, "the longest wait for the plugin in ms", r.Totals.Latency.Credentials.MaxMs, 0.1, r.Totals.Latency.Total.MaxMs)
	})
}

// refusedRun starts a run whose token the server refuses from the writer's tenth request on. change is called just before.
func refusedRun(t *testing.T, c *cluster.Cluster, tr transport, duration string, change func(credential string)) (p *plugin.Process, refused *atomic.Int64) {
	t.Helper()
	var credential string
	var revoked atomic.Bool
	refused, old := new(atomic.Int64), tokenOf(c, cluster.Alice)
	revoke := func(n int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		writer := strings.HasSuffix(r.UserAgent(), "(writer)")
		if writer && n == 10 {
			change(credential)
			revoked.Store(true)
		}
		if revoked.Load() && r.Header.Get("Authorization") == "Bearer "+old.Token {
			r.Header.Set("Authorization", "Bearer expired")
			if writer {
				refused.Add(1)
			}
		}
		next.ServeHTTP(w, r)
	}
	kubeconfig, credential := execKubeconfig(t, faults.Proxy(t, c.Endpoint,
		&faults.Rule{Group: "writer", Fault: revoke}, &faults.Rule{Group: "setup", Fault: revoke}), cluster.Alice)
	handOut(t, credential, old)
	return plugin.Start(t, tr.command(kubeconfig, twentyPatchesASecond(duration))), refused
}

func TestTransportsRenewATokenThatIsRefused(t *testing.T) {
	c := newest(t)
	onEachTransport(t, func(t *testing.T, tr transport) {
		p, refused := refusedRun(t, c, tr, "2s", func(credential string) { handOut(t, credential, tokenOf(c, cluster.Bob)) })
		r := tr.result(t, p)
		between(t, "requests with the old token", int(refused.Load()), 1, 30)
		equalCounts(t, "rejections", r.Totals.Rejections, map[string]int{"unauthorized": int(refused.Load())})
		equal(t, "succeeded", r.Totals.Succeeded, 40-int(refused.Load()))
		leavesNothing(t, c, r.ID)
	})
}

func TestTransportsStopWhenAPluginCannotRenew(t *testing.T) {
	c := newest(t)
	onEachTransport(t, func(t *testing.T, tr transport) {
		p, _ := refusedRun(t, c, tr, "2m", func(credential string) { must(t, os.Remove(credential)) })
		r := p.Exits(1).Says("the credentials stopped working", "cleanup", "--run-id").Result().Runs[0]
		equal(t, "status and transport", [2]string{r.Status, r.Transport}, [2]string{"invalid", string(tr)})
		between(t, "succeeded", r.Totals.Succeeded, 9, 30)
		equalCounts(t, "rejections", r.Totals.Rejections, map[string]int{"unauthorized": r.Totals.Failed})
		removeRun(t, c, r.ID)
	})
}

// clientCertificates returns a CA's file, and a function that issues a certificate to a user among the testers.
// All have one key, so that one file alone changes when a certificate is rotated.
func clientCertificates(t *testing.T) (caFile string, issue func(user string) clientauth.ExecCredentialStatus) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	must(t, err)
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "clients"}, key)
	must(t, err)
	encode := func(der []byte) []byte {
		text, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
		must(t, err)
		return text
	}
	caFile = filepath.Join(t.TempDir(), "ca.crt")
	replaceFile(t, caFile, encode(ca.Raw))
	return caFile, func(user string) clientauth.ExecCredentialStatus {
		der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
			SerialNumber: big.NewInt(time.Now().UnixNano()), Subject: pkix.Name{CommonName: user, Organization: []string{cluster.Testers}},
			NotBefore: ca.NotBefore, NotAfter: ca.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}, ca, key.Public(), key)
		must(t, err)
		return clientauth.ExecCredentialStatus{ClientCertificateData: string(encode(der)), ClientKeyData: string(keyPEM)}
	}
}

func TestTransportsFollowARotatedCertificate(t *testing.T) {
	caFile, issue := clientCertificates(t)
	c := ownServer(t, "--client-ca-file="+caFile)
	// Each returns a kubeconfig with the certificate of "before", and a function that rotates it.
	for name, source := range map[string]func(*testing.T, *faults.Relay) (string, func()){
		"from a plugin": func(t *testing.T, relay *faults.Relay) (string, func()) {
			kubeconfig, credential := execKubeconfig(t, relay.Endpoint, cluster.Alice)
			handOut(t, credential, expired(issue("before")))
			return kubeconfig, func() { handOut(t, credential, issue("after")) }
		},
		"in a file": func(t *testing.T, relay *faults.Relay) (string, func()) {
			files := &clientcmdapi.AuthInfo{ClientCertificate: filepath.Join(t.TempDir(), "crt"), ClientKey: filepath.Join(t.TempDir(), "key")}
			first := issue("before")
			replaceFile(t, files.ClientCertificate, []byte(first.ClientCertificateData))
			replaceFile(t, files.ClientKey, []byte(first.ClientKeyData))
			return editedKubeconfig(t, relay.Endpoint, func(config *clientcmdapi.Config) { config.AuthInfos[cluster.Alice] = files }), func() {
				replaceFile(t, files.ClientCertificate, []byte(issue("after").ClientCertificateData))
				// client-go reads the file every five minutes, and for a handshake if it has not done so for a second.
				time.Sleep(time.Second)
				relay.Cut()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachTransport(t, func(t *testing.T, tr transport) {
				audit := c.Audit(t)
				kubeconfig, rotate := source(t, faults.NewRelay(t, c.Endpoint))
				p := plugin.Start(t, tr.command(kubeconfig, `
  objects: [{name: set, resource: configmaps, count: 0}]
  duration: 3s
  clients: [{name: writer, rate: 10, STEADY, requests: [{verb: create, objects: set}], watches: [{objects: set}]}]`))
				p.Await("writes with the first certificate", func() bool { return len(sentBy("writer", audit())) >= 3 })
				rotate()
				r := tr.result(t, p)

				// client-go closes the connections that have the old certificate, with whatever is in flight on them.
				s, logged := r.Totals, sentBy("writer", audit())
				between(t, "lost writes", s.Failed, 0, 10)
				equal(t, "of which lost with their connection", s.Rejections["connection"], s.Failed)
				between(t, "writes in the audit log", countBy(logged, verbOf)["create"], s.Succeeded, s.Attempts)
				equal(t, "the first and the last user", [2]string{userOf(logged[0]), userOf(logged[len(logged)-1])}, [2]string{"before", "after"})
				w := watchesOf(t, r, "writer")
				between(t, "restarts of the watch", w.Restarts, 1, 2)
				equal(t, "missed events", w.Missed, 0)
			})
		})
	}
}
