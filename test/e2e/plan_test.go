//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
)

func TestThePlanRefusesWhatSetUpOrEveryRequestWouldFailOn(t *testing.T) {
	c := harmless(t)
	list := func(fields string) string { return strings.Replace(brief, "verb: get", "verb: list, "+fields, 1) }
	dryRun(t, c.Endpoint, list("fieldSelector: data.colour=red")).Exits(2).Says("refuses the fieldSelector data.colour=red")
	dryRun(t, c.Endpoint, briefly("template: {apiVersion: v1, kind: ConfigMap, data: {'no spaces': x}}")).Exits(1).Says("would refuse", "no spaces")
	for template, reason := range map[string]string{
		"count: 0, template: {apiVersion: v1, kind: ConfigMap, data: {'no spaces': x}}": "no spaces",
		"template: {apiVersion: v1, kind: ConfigMap, dta: {colour: red}}":               `unknown field "dta"`,
		"template: {apiVersion: v1, kind: ConfigMap, metadata: {lables: {a: b}}}":       `unknown field "metadata.lables"`,
	} {
		spec := strings.Replace(briefly(template), "verb: get, objects: set, read: cached", "verb: create, objects: set", 1)
		dryRun(t, c.Endpoint, spec).Exits(1).Says("would refuse", reason)
	}
	misspelt := profile(briefly("template: {apiVersion: v1, kind: ConfigMap, dta: {colour: red}}"))
	command(t, misspelt, "run", "-", "--dry-run", "--target=core").Exits(1).Says("would refuse", `unknown field "dta"`)
	dryRun(t, c.Endpoint, briefly("resource: replicationcontrollers, existing: true, namespace: kube-public")).Exits(1).Says("there are none to get")
}

func TestThePlanRefusesAWatchListThatTheServerLacks(t *testing.T) {
	without, err := cluster.Start(cluster.Options{Version: cluster.Newest, Flags: []string{"--feature-gates=WatchList=false"}})
	must(t, err)
	defer without.Close()
	spec := strings.Replace(brief, "get, objects: set, read: cached", "list, objects: set, read: watch-list", 1)
	dryRun(t, without.Endpoint, spec).Exits(2).Says("has no watch-list", "WatchList feature gate")
	dryRun(t, newest(t).Endpoint, spec).Exits(0)
}

func TestThePlanJudgesAnObjectAsAdmissionLeavesIt(t *testing.T) {
	scalesUp := faults.Alter(func(r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), `"replicas":0`, `"replicas":2`, 1)))
	})
	e := faults.Proxy(t, harmless(t).Endpoint, &faults.Rule{Group: "setup", Method: http.MethodPost, Fault: scalesUp})
	start(t, e, briefly("resource: deployments")).Exits(1).Says("admission has changed it, it would run containers", "--allow-unsafe")
}

func TestADryRunThatTheServerIgnoresIsUndone(t *testing.T) {
	c := newest(t)
	namespace, audit := c.TenantNamespace(t), c.Audit(t)
	ignores := faults.Alter(func(r *http.Request) { r.URL.RawQuery = "" })
	dryRun(t, faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "setup", Method: http.MethodPost, Fault: ignores}), brief, "-n", namespace).Exits(0)
	equal(t, "deletes", countBy(sentBy("setup", audit()), verbOf)["delete"], 1)
	equal(t, "what is left", fmt.Sprint(len(c.Versions(t, namespace))), "1") // the tenant's RoleBinding
}

func TestAnAnonymousClientRunsUnchecked(t *testing.T) {
	c := newest(t)
	kubectl := livedIn{c, c.Kubeconfig(t), t.TempDir()}.kubectl
	kubectl(t, "", "-n", "kube-public", "create", "configmap", "cluster-info")
	kubectl(t, "", "-n", "kube-public", "create", "role", "info", "--verb=get", "--resource=configmaps")
	kubectl(t, "", "-n", "kube-public", "create", "rolebinding", "info", "--role=info", "--user=system:anonymous")
	args := []string{"run", "-", "--yes", "-o=json", "--kubeconfig", c.Kubeconfig(t)}
	p := command(t, livedInFile(t, "anonymous.yaml"), args...).Exits(0).Says("does not say what the user system:anonymous")
	flawless(t, p.Result().Runs[0])

	start(t, c.Endpoint, gets("1s", "rate: 20, STEADY, as: {user: stranger}"), "--context", cluster.Tenant, "-n", c.TenantNamespace(t)).Exits(1).Says("may not impersonate")
}

func TestDefinitionsGetNamesOfTheirOwn(t *testing.T) {
	c := newest(t)
	args := []string{"run", "-", "--yes", "-o=json", "--allow-unsafe", "--kubeconfig", c.Kubeconfig(t)}
	definitions := livedInFile(t, "many-definitions.yaml")
	id := command(t, definitions, append(args, "--keep")...).Exits(0).Says("change the API itself").RunID()
	kubectl := livedIn{c, c.Kubeconfig(t), t.TempDir()}.kubectl
	established := kubectl(t, "", "wait", "--for", "condition=Established", "customresourcedefinitions", "-l", "cpload/run-id="+id+",cpload/set=0")
	equal(t, "definitions that are served", strings.Count(established, ".example.test condition met"), 3)
	flawless(t, command(t, definitions, append(args, "--reuse", id)...).Exits(0).Result().Runs[0])
	prints(t, cpload(t, c.Endpoint, "", "cleanup", "--dry-run").Exits(0), "4 customresourcedefinitions.apiextensions.k8s.io; kept for --reuse")
	removeRun(t, c, id)
}

func TestThePlanSaysThatAnOperatorMayAct(t *testing.T) {
	c := newest(t)
	c.Define(t, "Widget", "Namespaced")
	p := start(t, c.Endpoint, briefly("template: {apiVersion: "+cluster.CustomGroup+"/v1, kind: Widget, spec: {replicas: 2}}"))
	flawless(t, p.Exits(0).Says("an operator of widgets", "may run pods, provision resources").Result().Runs[0])
}

func TestABusyQuotaIsRetriedInSetUpAndMeasuredAsQuota(t *testing.T) {
	busy := func(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusConflict)
		fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Conflict","code":409,"message":"Operation cannot be fulfilled on `+
			`resourcequotas \"q\": the object has been modified; please apply your changes to the latest version and try again"}`)
	}
	everyFifth := faults.When(func(n int) bool { return n%5 == 0 }, busy)
	e := faults.Proxy(t, newest(t).Endpoint, &faults.Rule{Group: "setup", Method: http.MethodPost, Fault: everyFifth}, &faults.Rule{Group: "makers", Fault: everyFifth})
	r := run(t, e, `
  duration: 500ms
  objects: [{name: set, resource: configmaps, count: 20}]
  clients: [{name: makers, rate: 20, STEADY, requests: [{verb: create, objects: set}]}]`)
	equalCounts(t, "rejections", r.Totals.Rejections, map[string]int{"quota": 2})
}

func TestCleanupGoesByTheLabelAndTheName(t *testing.T) {
	c := newest(t)
	p := start(t, c.Endpoint, brief+"\n  namespaces: 2", "--keep").Exits(0)
	id := p.RunID()
	copied := metav1.ObjectMeta{Name: "copy-of-" + id, Labels: map[string]string{"cpload/run-id": id}}
	_, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: copied}, metav1.CreateOptions{})
	must(t, err)
	_, err = c.Client.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: copied}, metav1.CreateOptions{})
	must(t, err)

	p = cpload(t, c.Endpoint, "", "cleanup", "--yes", "--run-id", id).Exits(0)
	prints(t, p, "2 namespaces", fmt.Sprintf("cpload-%[1]s-0, cpload-%[1]s-1", id))
	if got, want := c.Objects(t, id), []string{"configmaps/default/" + copied.Name, "namespaces/" + copied.Name}; !slices.Equal(got, want) {
		t.Errorf("after cleanup there is %q, want %q", got, want)
	}
}

func TestATokenThatAGatewayEchoesIsNotKept(t *testing.T) {
	c := newest(t)
	echo := func(_ int, w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Error(w, "who is "+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")+"?", http.StatusForbidden)
	}
	kubeconfig, credential := execKubeconfig(t, faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "readers", Fault: faults.Script(echo)}), cluster.Alice)
	handOut(t, credential, tokenOf(c, cluster.Alice))
	r := command(t, profile(brief), "run", "-", "--yes", "-o=json", "--kubeconfig", kubeconfig).Exits(0).Result().Runs[0]
	equal(t, "the sample", fmt.Sprint(r.Causes), "[{forbidden [who is [redacted]?]}]")
}

func TestACustomResourceThatCanReachOthersNeedsTheFlag(t *testing.T) {
	c := newest(t)
	c.Define(t, "Widget", "Namespaced")
	c.Define(t, "Gadget", "Cluster")
	namespace := c.TenantNamespace(t)
	for template, reason := range map[string]string{
		"Gadget": "cluster-scoped",
		"Widget, spec: {templates: [{container: {image: example.invalid/app}}]}": "names an image",
		"Widget, spec: {endpointSelector: {}}":                                   "could select what others have",
	} {
		spec := briefly("template: {apiVersion: " + cluster.CustomGroup + "/v1, kind: " + template + "}")
		dryRun(t, c.Endpoint, spec, "-n", namespace).Exits(1).Says(reason, "--allow-unsafe")
		prints(t, dryRun(t, c.Endpoint, spec, "-n", namespace, "--allow-unsafe").Exits(0), reason)
	}
}

func TestACopyDropsWhatTheServerAllocated(t *testing.T) {
	c := newest(t)
	namespace, kubectl := c.TenantNamespace(t), livedIn{c, c.Kubeconfig(t), t.TempDir()}.kubectl
	copyOf := func(manifest string) string {
		return briefly("count: 3, template: " + strings.Join(strings.Fields(kubectl(t, manifest, "-n", namespace, "create", "-o=json", "-f", "-")), " "))
	}
	service := copyOf(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
		"spec": {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": [{"port": 80}]}}`)
	flawless(t, run(t, c.Endpoint, service, "--allow-unsafe"))

	bound := copyOf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"},
		"spec": {"nodeName": "worker", "containers": [{"name": "main", "image": "example.invalid/web"}]}}`)
	id := run(t, c.Endpoint, bound, "--keep", "-n", namespace).ID
	equal(t, "the copies' nodes and gates", kubectl(t, "", "-n", namespace, "get", "pods", "-l", "cpload/run-id="+id,
		"-o", "jsonpath={.items[*].spec.nodeName}{.items[*].spec.schedulingGates[*].name}"), "cpload/never cpload/never cpload/never")
	removeRun(t, c, id)
}

// The servers of these tests are too old to constrain impersonation, so a proxy refuses as a newer one does.
func TestImpersonationThatCoversOnlyTheLoadRuns(t *testing.T) {
	c := newest(t)
	namespace, kubectl := c.TenantNamespace(t), livedIn{c, c.Kubeconfig(t), t.TempDir()}.kubectl
	constrained := func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Impersonate-User") == "" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Audit-Id", "1")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403,`+
			`"message":"forbidden: User \"tenant\" cannot impersonate-on:user-info:create resource \"selfsubjectaccessreviews\""}`)
	}
	e := faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "setup", Fault: constrained})
	spec, flags := gets("300ms", "rate: 20, STEADY, as: {user: narrow}"), []string{"--context", cluster.Tenant, "-n", namespace}
	dryRun(t, e, spec, flags...).Exits(1).Says("may not impersonate")

	// The plain verb lets the load through this server. The other is what the plan asks about.
	kubectl(t, `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "narrow"}, "rules": [
		{"apiGroups": ["", "authentication.k8s.io"], "resources": ["users"], "resourceNames": ["narrow"],
		 "verbs": ["impersonate", "impersonate:user-info"]}]}`, "apply", "-f", "-")
	kubectl(t, "", "-n", namespace, "create", "rolebinding", "narrow", "--clusterrole=cluster-admin", "--user=narrow")
	kubectl(t, "", "create", "clusterrolebinding", "narrow", "--clusterrole=narrow", "--user="+cluster.Tenant)
	defer kubectl(t, "", "delete", "clusterrolebinding", "narrow")
	equal(t, "the plan passes", withinAMinute(func() bool { return dryRun(t, e, spec, flags...).Wait() == 0 }), true)
	flawless(t, start(t, e, spec, flags...).Exits(0).Says("does not say what the user narrow").Result().Runs[0])
}
