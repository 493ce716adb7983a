//go:build e2e

package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// The users. Each is also a context of every kubeconfig.
const (
	Admin  = "admin"  // in system:masters, so exempt from Priority and Fairness
	Alice  = "alice"  // in Testers; the current context
	Bob    = "bob"    // in Testers
	Tenant = "tenant" // has only what TenantNamespace gives
	Nobody = "nobody" // has no rights
)

// Testers is a group that is bound to cluster-admin.
const Testers = "testers"

var groups = map[string]string{Admin: "system:masters", Alice: Testers, Bob: Testers, Tenant: "tenants", Nobody: "none"}

// Secret is part of every token, so that a leak of any of them can be searched for.
var Secret = rand.Text()

func token(user string) string { return user + "-" + Secret }

func tokenFile() string {
	var b strings.Builder
	for user, group := range groups {
		fmt.Fprintf(&b, "%s,%s,%s,%q\n", token(user), user, user, group)
	}
	return b.String()
}

// Endpoint is a way to a cluster: its own address, or a proxy's.
type Endpoint struct {
	URL string
	CA  []byte // PEM
}

// Config returns a client configuration without a rate limit.
func (e Endpoint) Config(user string) *rest.Config {
	return &rest.Config{
		Host: e.URL, BearerToken: token(user), TLSClientConfig: rest.TLSClientConfig{CAData: e.CA},
		QPS: -1, UserAgent: "e2e-harness", WarningHandler: rest.NoWarnings{},
	}
}

// Kubeconfig writes a kubeconfig and returns its path.
func (e Endpoint) Kubeconfig(t testing.TB) string {
	t.Helper()
	config := clientcmdapi.NewConfig()
	config.Clusters["real"] = &clientcmdapi.Cluster{Server: e.URL, CertificateAuthorityData: e.CA}
	for user := range groups {
		config.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: token(user)}
		config.Contexts[user] = &clientcmdapi.Context{Cluster: "real", AuthInfo: user}
	}
	config.CurrentContext = Alice
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, path))
	return path
}

// TenantNamespace makes a namespace in which Tenant may do anything, and returns its name.
func (c *Cluster) TenantNamespace(t testing.TB) string {
	t.Helper()
	namespace, err := c.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-"}}, metav1.CreateOptions{})
	must(t, err)
	_, err = c.Client.RbacV1().RoleBindings(namespace.Name).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "owner"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: Tenant}},
	}, metav1.CreateOptions{})
	must(t, err)
	must(t, c.awaitRights(t.Context(), Tenant, namespace.Name))
	return namespace.Name
}

// awaitRights waits until the authorizer has seen a new binding.
func (c *Cluster) awaitRights(ctx context.Context, user, namespace string) error {
	return poll(ctx, func(ctx context.Context) (bool, error) {
		review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: user, Groups: []string{groups[user]},
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "configmaps"},
			},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	})
}

func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, done)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
