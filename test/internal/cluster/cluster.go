//go:build e2e

// Package cluster runs a real kube-apiserver on loopback, over embedded etcd.
//
// It has RBAC and an audit log, but no kubelet. Without [Options.Jobs] it has no
// controller either, so a deleted namespace stays Terminating.
package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/cpload/kubectl-cpload/test/internal/child"
)

const startTimeout = 2 * time.Minute

// Options says which server to start.
type Options struct {
	Version string
	// Flags go to kube-apiserver after the usual ones.
	Flags []string
	// Jobs adds what a Job meets in a strict cluster: the controllers that make and remove
	// its pods, the admission of service accounts, and the restricted pod standard.
	Jobs bool
	// DefaultAdmission leaves on the admission of service accounts, which needs [RunControllerManager].
	DefaultAdmission bool
}

// Cluster is a running server.
type Cluster struct {
	Endpoint
	// Binaries is the folder of its kube-apiserver and kubectl.
	Binaries string
	// Client acts as Admin.
	Client kubernetes.Interface

	dir    string
	etcd   *embed.Etcd
	server *child.Process
	// arguments are kube-apiserver's.
	arguments []string
	// controllers is nil without Options.Jobs.
	controllers *child.Process
}

// Start returns a cluster that is ready. The caller closes it.
func Start(o Options) (*Cluster, error) {
	binaries, err := Binaries(o.Version)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "cpload-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Binaries: binaries, dir: dir}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	if err = c.startEtcd(ctx); err == nil {
		err = c.startServer(o)
	}
	if err == nil {
		err = c.awaitReady(ctx)
	}
	if err == nil && o.Jobs {
		err = c.startControllers(ctx)
	}
	if err != nil {
		log, _ := os.ReadFile(c.path("apiserver.log")) // absent if it never started
		c.Close()
		return nil, fmt.Errorf("starting kube-apiserver %s: %w\n%s", o.Version, err, log[max(0, len(log)-2000):])
	}
	return c, nil
}

// Close stops the servers and removes their files.
func (c *Cluster) Close() {
	if c.controllers != nil {
		c.controllers.Kill()
	}
	if c.server != nil {
		c.server.Kill()
	}
	if c.etcd != nil {
		c.etcd.Close()
	}
	_ = os.RemoveAll(c.dir) // temporary
}

// Freeze stops kube-apiserver for d, as a long pause of its machine would, and
// returns how long that really lasted.
func (c *Cluster) Freeze(d time.Duration) (time.Duration, error) {
	if err := c.server.Signal(syscall.SIGSTOP); err != nil {
		return 0, err
	}
	start := time.Now()
	time.Sleep(d)
	return time.Since(start), c.server.Signal(syscall.SIGCONT)
}

// Crash kills kube-apiserver, starts it again on the same port and etcd, and waits until it is ready.
func (c *Cluster) Crash(ctx context.Context) error {
	c.server.Kill()
	if err := c.launch(); err != nil {
		return err
	}
	return poll(ctx, func(ctx context.Context) (bool, error) { return c.ready(ctx) == nil, nil })
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) startEtcd(ctx context.Context) error {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir = c.path("etcd")
	config.ListenClientUrls, config.AdvertiseClientUrls = anyPort, anyPort
	config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.EnableGRPCGateway = false
	config.LogLevel, config.LogOutputs = "error", []string{c.path("etcd.log")}
	// A busy disk must not show up as latency.
	config.UnsafeNoFsync = true
	var err error
	if c.etcd, err = embed.StartEtcd(config); err != nil {
		return err
	}
	select {
	case <-c.etcd.Server.ReadyNotify():
		return nil
	case <-ctx.Done():
		return errors.New("etcd did not become ready")
	}
}

func (c *Cluster) startServer(o Options) error {
	key, err := signingKey()
	if err != nil {
		return err
	}
	for name, content := range map[string]string{"sa.key": key, "tokens.csv": tokenFile(), "audit.yaml": auditPolicy, "admission.yaml": restrictedByDefault} {
		if err := os.WriteFile(c.path(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	port, err := FreePort()
	if err != nil {
		return err
	}
	c.URL = "https://127.0.0.1:" + port

	// No controller makes the default service accounts that this plugin waits for.
	admission := "--disable-admission-plugins=ServiceAccount"
	if o.Jobs {
		admission = "--admission-control-config-file=" + c.path("admission.yaml")
	} else if o.DefaultAdmission {
		admission = "--disable-admission-plugins="
	}
	c.arguments = append([]string{
		"--etcd-servers=" + c.EtcdURL(),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--secure-port=" + port,
		"--cert-dir=" + c.path("certs"),
		"--token-auth-file=" + c.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-key-file=" + c.path("sa.key"), "--service-account-signing-key-file=" + c.path("sa.key"),
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.0.0.0/20",
		admission,
		"--audit-policy-file=" + c.path("audit.yaml"), "--audit-log-path=" + c.path("audit.log"),
		"--audit-log-mode=blocking", "--audit-log-maxsize=100000",
	}, o.Flags...)
	return c.launch()
}

func (c *Cluster) launch() error {
	log, err := os.Create(c.path("apiserver.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(c.Binaries, "kube-apiserver"), c.arguments...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, log, log
	c.server, err = child.Start(cmd)
	return err
}

func signingKey() (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})), err
}

func (c *Cluster) awaitReady(ctx context.Context) error {
	for {
		err := c.ready(ctx)
		if err == nil {
			break
		}
		select {
		case <-c.server.Done():
			return errors.New("it exited")
		case <-ctx.Done():
			return fmt.Errorf("it did not become ready: %w", err)
		case <-time.After(200 * time.Millisecond):
		}
	}
	_, err := c.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: Testers},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "Group", Name: Testers}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return c.awaitRights(ctx, Alice, "")
}

func (c *Cluster) ready(ctx context.Context) (err error) {
	if c.CA, err = os.ReadFile(c.path("certs/apiserver.crt")); err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config(Admin)); err != nil {
		return err
	}
	return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}
