//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
)

var brief = gets("300ms", "rate: 20, STEADY")

// harmless returns a cluster, and checks at the end of the test that it got no write and no load.
func harmless(t *testing.T) *cluster.Cluster {
	t.Helper()
	c := newest(t)
	audit := c.Audit(t)
	t.Cleanup(func() {
		for _, r := range audit() {
			// Reviews and dry runs are asked with a POST, but store nothing.
			asks := r.Verb == "get" || r.Verb == "list" || strings.HasPrefix(r.ObjectRef.Resource, "selfsubject") || r.DryRun()
			if r.UserAgent != "e2e-harness" && (!asks || !strings.HasSuffix(r.UserAgent, " (setup)")) {
				t.Errorf("the server got %s %s from %s", r.Verb, r.RequestURI, r.UserAgent)
			}
		}
	})
	return c
}

func TestWithoutATerminalARunNeedsYes(t *testing.T) {
	c := harmless(t)
	p := cpload(t, c.Endpoint, brief, "run", "-").Exits(1).Says("--yes", cluster.Alice, c.URL, "configmaps")
	equal(t, "stdout", p.Stdout(), "")
}

func TestADryRunChangesNothing(t *testing.T) {
	c, out := harmless(t), filepath.Join(t.TempDir(), "result.json")
	p := cpload(t, c.Endpoint, brief, "run", "-", "--dry-run", "--out", out).Exits(0)
	for _, want := range []string{c.URL, cluster.Alice, "configmaps", "20"} {
		if plan := p.Stdout() + p.Stderr(); !strings.Contains(plan, want) {
			t.Errorf("the plan lacks %q:\n%s", want, plan)
		}
	}
	if files, err := os.ReadDir(filepath.Dir(out)); err != nil || len(files) > 0 {
		t.Errorf("a dry run wrote %v (%v)", files, err)
	}
}

func TestMissingRightsAreNamedBeforeAnyLoad(t *testing.T) {
	t.Run("the user's", func(t *testing.T) {
		start(t, harmless(t).Endpoint, brief, "--context", cluster.Nobody).Exits(1).
			Says(cluster.Nobody, "create", "namespaces", "get", "configmaps")
	})
	t.Run("an impersonated group's", func(t *testing.T) {
		start(t, harmless(t).Endpoint, gets("1s", "rate: 20, STEADY, as: {user: stranger}")).Exits(1).
			Says("stranger", "get", "configmaps")
	})
}

func TestAWrongTokenCannotRun(t *testing.T) {
	p := start(t, newest(t).Endpoint, brief, "--token", "wrong-"+cluster.Secret).Exits(1)
	equal(t, "stdout", p.Stdout(), "")
}

func TestTheOwnerOfOneNamespaceCanRun(t *testing.T) {
	c := newest(t)
	namespace := c.TenantNamespace(t)
	configMaps := c.Client.CoreV1().ConfigMaps(namespace)
	own, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}, metav1.CreateOptions{})
	must(t, err)

	r := run(t, c.Endpoint, `
  namespaces: 3
  objects:
    - {name: set, resource: configmaps, count: 5}
    - {name: theirs, resource: configmaps, existing: true}
  duration: 1s
  clients:
    - {name: workers, rate: 70, STEADY, requests: `+everyVerb("set")+`, watches: [{objects: set, scope: cluster}]}
    - {name: readers, rate: 10, STEADY, requests: [{verb: get, objects: theirs}, {verb: list, objects: theirs, scope: cluster}]}`,
		"--context", cluster.Tenant, "-n", namespace)
	flawless(t, r)
	leavesNothing(t, c, r.ID)

	after, err := configMaps.Get(t.Context(), own.Name, metav1.GetOptions{})
	must(t, err)
	equal(t, "version of the tenant's own object", after.ResourceVersion, own.ResourceVersion)
	kept, err := c.Client.CoreV1().Namespaces().Get(t.Context(), namespace, metav1.GetOptions{})
	must(t, err)
	equal(t, "phase of the namespace", kept.Status.Phase, corev1.NamespaceActive)
}

func TestAnUnwritableOutFailsAtTheStart(t *testing.T) {
	// Permissions would not stop root.
	dir := t.TempDir()
	for name, out := range map[string]string{"under a file": filepath.Join(os.DevNull, "result.json"), "a folder": dir} {
		t.Run(name, func(t *testing.T) {
			start(t, harmless(t).Endpoint, brief, "--out", out).Exits(1).Says(out)
		})
	}
}

func TestUnsafeObjectsNeedAFlag(t *testing.T) {
	spec := func(template string) string {
		return strings.Replace(brief, "resource: configmaps", "template: "+template, 1)
	}
	const pod = "{containers: [{name: main, image: example.invalid/app}]}"
	for name, template := range map[string]string{
		"a pod that must run": "{apiVersion: v1, kind: Pod, spec: " + pod + "}, await: [{name: up, for: condition=Ready}]",
		"a deployment with replicas": "{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2, selector: {matchLabels: {a: b}}, " +
			"template: {metadata: {labels: {a: b}}, spec: " + pod + "}}}",
		"a load balancer": "{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]}}",
		"a volume claim": "{apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], " +
			"resources: {requests: {storage: 1Gi}}}}",
		"a role": "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}",
	} {
		t.Run(name, func(t *testing.T) {
			start(t, harmless(t).Endpoint, spec(template)).Exits(1).Says("--allow-unsafe")
		})
	}
	t.Run("with the flag", func(t *testing.T) {
		c := newest(t)
		r := run(t, c.Endpoint, spec("{apiVersion: v1, kind: Pod, spec: "+pod+"}"), "--allow-unsafe")
		flawless(t, r)
		leavesNothing(t, c, r.ID)
	})
}

func TestSetUpAndCleanUpRetryRefusals(t *testing.T) {
	c := newest(t)
	var rules []*faults.Rule
	for _, method := range []string{"POST", "DELETE"} {
		// Of a set of 20, some objects are certain to be refused.
		pick := func(n int) bool { return n == 1 || n%10 == 0 }
		rules = append(rules, &faults.Rule{Group: "setup", Method: method, Fault: faults.When(pick, faults.TooManyRequests)})
	}
	r := run(t, faults.Proxy(t, c.Endpoint, rules...), strings.Replace(brief, "resource:", "count: 20, resource:", 1))
	flawless(t, r)
	leavesNothing(t, c, r.ID)
	if slices.ContainsFunc(rules, func(rule *faults.Rule) bool { return len(rule.Arrivals()) < 2 }) {
		t.Error("nothing was refused and sent again")
	}
}

func TestEveryFormatIsPlainAndFreeOfTokens(t *testing.T) {
	// Each process is checked for tokens when its test ends.
	for format, want := range map[string]string{"table": "readers", "yaml": "kind: Result"} {
		t.Run(format, func(t *testing.T) {
			p := cpload(t, newest(t).Endpoint, brief, "run", "-", "--yes", "-o", format, "--token", "bob-"+cluster.Secret).Exits(0)
			if !strings.Contains(p.Stdout(), want) || !strings.Contains(p.Stdout(), cluster.Bob) {
				t.Errorf("stdout lacks %q or the user:\n%s", want, p.Stdout())
			}
			if strings.ContainsAny(p.Stdout()+p.Stderr(), "\x1b\r") {
				t.Error("a pipe got terminal codes")
			}
		})
	}
}

func TestAFinalizerWhoseControllerHasStoppedIsNamed(t *testing.T) {
	c := newest(t)
	namespace := c.TenantNamespace(t)
	spec := briefly("count: 2, template: {apiVersion: v1, kind: ConfigMap, metadata: {finalizers: [example.test/hold]}}")
	p := start(t, c.Endpoint, spec, "-n", namespace, "--allow-unsafe").Exits(0)
	p.Says(`the finalizer "example.test/hold" holds 2 of them; its controller must run`)
	equal(t, "a command that cannot succeed is offered", strings.Contains(p.Stderr(), "cleanup --run-id"), false)
	for n := range 2 { // as its controller would
		_, err := c.Client.CoreV1().ConfigMaps(namespace).Patch(t.Context(), fmt.Sprintf("cpload-%s-0-%d", p.RunID(), n),
			types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		must(t, err)
	}
	leavesNothing(t, c, p.RunID())
}
