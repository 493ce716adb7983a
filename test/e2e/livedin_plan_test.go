//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// prints checks that stdout holds each of texts.
func prints(t *testing.T, p *plugin.Process, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Stdout(), text) {
			t.Errorf("stdout does not say %q:\n%s", text, p.Stdout())
		}
	}
}

func dryRun(t *testing.T, e cluster.Endpoint, spec string, flags ...string) *plugin.Process {
	t.Helper()
	return cpload(t, e, spec, append([]string{"run", "-", "--dry-run"}, flags...)...)
}

// briefly is a short run on a set with the given fields.
func briefly(set string) string { return strings.Replace(brief, "resource: configmaps", set, 1) }

func (c livedIn) quotas(t *testing.T) {
	c.apply(t, "quota.yaml")
	for _, namespace := range []string{"q-compute", "q-limits", "q-count"} {
		c.kubectl(t, "", "-n", namespace, "wait", "resourcequota", "q", "--for", "jsonpath={.status.used}")
	}
	mixed := func(flags ...string) *plugin.Process {
		return cpload(t, c.Endpoint, "", append([]string{"run", "mixed", "--yes", "--duration=1s", "--set", "objects=10", "-o=json"}, flags...)...)
	}
	flawless(t, mixed("-n", "q-compute").Exits(0).Says("up to 40m of the 4 requests.cpu").Result().Runs[0])

	p := mixed("-n", "q-limits", "--keep").Exits(0).Says("up to 40m of the 4200m requests.cpu")
	equal(t, "what the quota says that they take", c.kubectl(t, "", "-n", "q-limits", "get", "resourcequota", "q", "-o", `jsonpath={.status.used.requests\.cpu}`), "40m")
	c.makesAPod(t, p, cluster.Bob, "q-limits")
	cpload(t, c.Endpoint, "", "cleanup", "--yes", "--run-id", p.RunID()).Exits(0)

	most := briefly("resource: pods, count: 4001")
	dryRun(t, c.Endpoint, most, "-n", "q-count").Exits(1).Says("up to 4001 of the 5k pods", "others in the namespace could be refused", "--allow-unsafe")
	prints(t, dryRun(t, c.Endpoint, most, "-n", "q-count", "--allow-unsafe").Exits(0), "others in the namespace could be refused")
	dryRun(t, c.Endpoint, most, "-n", "q-compute", "--allow-unsafe").Exits(1).Says("no room for 4001m requests.cpu: the quota q has 4 free")
	dryRun(t, c.Endpoint, brief, "-n", "q-compute", "--workers", "5", "--image", "example.invalid/cpload").Exits(1).Says("the workers do not fit", "5 requests.cpu")
	nearly := briefly("resource: pods, count: 3998")
	dryRun(t, c.Endpoint, nearly, "-n", "q-count").Exits(0)
	dryRun(t, c.Endpoint, nearly, "-n", "q-count", "--workers", "3", "--image", "example.invalid/cpload").Exits(1).Says("up to 4001 of the 5k pods", "--allow-unsafe")
}

func (c livedIn) effects(t *testing.T) {
	const others = 30
	for i := range others {
		_, err := c.Client.CoreV1().ConfigMaps("q-count").Create(t.Context(), configMap(fmt.Sprint("other-", i), 1), metav1.CreateOptions{})
		must(t, err)
	}
	lists := strings.Replace(brief, "verb: get", "verb: list, scope: cluster", 1)
	// The namespace also has the cluster's certificate.
	prints(t, dryRun(t, c.Endpoint, lists, "-n", "q-count").Exits(0), fmt.Sprintf("also goes through %d other configmaps", others+1))
	prints(t, dryRun(t, c.Endpoint, lists).Exits(0), "other configmaps")
	if plan := dryRun(t, c.Endpoint, strings.Replace(brief, "verb: get", "verb: list", 1)).Exits(0).Stdout(); strings.Contains(plan, "Warning") {
		t.Errorf("lists in the run's own namespace set nothing off:\n%s", plan)
	}

	c.kubectl(t, `{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "all"}, "spec": {"selector": {}}}`, "-n", "q-count", "create", "-f", "-")
	prints(t, dryRun(t, c.Endpoint, briefly("resource: pods"), "-n", "q-count").Exits(0), "the disruption budget all selects every new pod")

	web := briefly("templateFile: " + c.pasted(t, "deployments/web"))
	prints(t, dryRun(t, c.Endpoint, web, "--allow-unsafe").Exits(0), "it would run containers")
	prints(t, dryRun(t, c.Endpoint, web, "--allow-unsafe", "-n", shop).Exits(0), "200m of the", "2 of the 397 pods")
}

// remove deletes policies, and waits until the server has stopped enforcing them.
func (c livedIn) remove(t *testing.T, manifests string, lifted func() bool) {
	c.kubectl(t, manifests, "delete", "-f", "-")
	c.eventually(t, "the policy to be lifted", lifted)
}

func (c livedIn) namespacePolicy(t *testing.T) {
	passes := func() bool { return dryRun(t, c.Endpoint, brief).Wait() == 0 }
	c.apply(t, "namespace-policy.yaml")
	defer c.remove(t, livedInFile(t, "namespace-policy.yaml"), passes)
	c.eventually(t, "the policy to be enforced", func() bool { return !passes() })

	dryRun(t, c.Endpoint, brief).Exits(1).Says("a namespace needs the label owner", "namespaceLabels")
	labelled := brief + "\n  namespaceLabels: {owner: perf}"
	flawless(t, run(t, c.Endpoint, labelled))
	dryRun(t, c.Endpoint, labelled, "--workers", "1", "--image", "example.invalid/cpload").Exits(0)
}

func (c livedIn) admissionPolicy(t *testing.T) {
	policy := strings.NewReplacer("namespaces", "secrets", "a namespace", "a Secret", "'owner'", "'app'", "label owner", "label app", "owner-label", "app-label").
		Replace(livedInFile(t, "namespace-policy.yaml"))
	secrets := briefly("resource: secrets")
	passes := func() bool { return dryRun(t, c.Endpoint, secrets, "-n", shop).Wait() == 0 }
	c.kubectl(t, policy, "apply", "-f", "-")
	defer c.remove(t, policy, passes)
	c.eventually(t, "the policy to be enforced", func() bool { return !passes() })

	dryRun(t, c.Endpoint, secrets, "-n", shop).Exits(1).Says("would refuse", "a Secret needs the label app")
	prints(t, dryRun(t, c.Endpoint, secrets).Exits(0), "may be in the run's own", "a Secret needs the label app")
	pasted := "templateFile: " + c.pasted(t, "secrets/keys")
	dryRun(t, c.Endpoint, briefly(pasted), "-n", shop).Exits(1).Says("keepKeys")
	flawless(t, run(t, c.Endpoint, briefly("keepKeys: [app], "+pasted), "-n", shop))
	flawless(t, run(t, c.Endpoint, briefly("template: {apiVersion: v1, kind: Secret, metadata: {labels: {app: load}}}"), "-n", shop))
}

var runIDs = regexp.MustCompile(`Run ID: (\w+)`)

// teardown looks in the audit log for a request about one run that comes after the next run's first.
func (c livedIn) teardown(t *testing.T) {
	workloads := briefly("resource: deployments, count: 15")
	for name, command := range map[string]struct {
		spec string
		args []string
	}{
		"repeat": {brief, []string{"run", "-", "--repeat=2"}},
		"search": {workloads, []string{"search", "-", "--max-scale=2", "-n", shop}},
		"sweep":  {workloads, []string{"sweep", "-", "--vary", "qps=100,200", "-n", shop}},
		"ab":     {workloads, []string{"ab", "-", "--base", "qps=100", "--candidate", "qps=200", "--repeat=1", "-n", shop}},
	} {
		t.Run(name, func(t *testing.T) {
			audit := c.Audit(t)
			p := cpload(t, c.Endpoint, command.spec, append(command.args, "--yes", "-o=json")...)
			p.Wait() // the verdict of so few requests is not the point
			ids, requests := runIDs.FindAllStringSubmatch(p.Stderr(), -1), audit()
			between(t, "runs", len(ids), 2, 12)
			for i := 1; i < len(ids); i++ {
				next := slices.IndexFunc(requests, func(r cluster.Request) bool { return strings.Contains(r.RequestURI+r.ObjectRef.Name, ids[i][1]) })
				teardown := func(r cluster.Request) bool {
					return strings.Contains(r.RequestURI, ids[i-1][1]) && strings.HasPrefix(r.UserAgent, "kube-controller-manager/") && strings.HasPrefix(r.Verb, "delete")
				}
				equal(t, "controllers removed something of the run before", slices.ContainsFunc(requests[:next], teardown), true)
				equal(t, "their deletes after the next began", countBy(requests[next:], func(r cluster.Request) string { return fmt.Sprint(teardown(r)) })["true"], 0)
			}
			equal(t, "an overlap is reported", strings.Contains(p.Stdout(), "teardown-overlap"), false)
		})
	}
}

func (c livedIn) deadConversion(t *testing.T) {
	const definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: relics.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {plural: relics, kind: Relic}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  # Its Service does not exist, so nothing is dialled.
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: gone}}}}`
	c.kubectl(t, definition, "apply", "-f", "-")
	c.kubectl(t, "", "wait", "--for", "condition=Established", "customresourcedefinition", "relics.example.test")
	c.kubectl(t, `{"apiVersion": "example.test/v1", "kind": "Relic", "metadata": {"name": "old"}}`, "create", "--raw", "/apis/example.test/v1/namespaces/default/relics", "-f", "-")
	// A change to the definition empties the server's cache of it, as a restart would.
	c.kubectl(t, "", "patch", "customresourcedefinition", "relics.example.test", "--type=merge", "-p", `{"spec":{"names":{"shortNames":["rl"]}}}`)

	id := run(t, c.Endpoint, brief, "--keep", "-n", shop).ID
	began := time.Now()
	prints(t, cpload(t, c.Endpoint, "", "cleanup", "--yes", "--run-id", id).Exits(0).Says("could not be listed", "relics.example.test ("), "removed")
	between(t, "seconds, of the 90 for which a request is tried", time.Since(began).Seconds(), 0, 45)
	c.kubectl(t, "", "patch", "customresourcedefinition", "relics.example.test", "--type=merge", "-p", `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`)
}

func (c livedIn) deadAPIService(t *testing.T) {
	const group = "metrics.k8s.io/v1beta1"
	c.apply(t, "dead-apiservice.yaml")
	c.eventually(t, "the plan to warn", func() bool { return strings.Contains(dryRun(t, c.Endpoint, brief).Exits(0).Stdout(), group) })
	equal(t, "the plan warns with -n", strings.Contains(dryRun(t, c.Endpoint, brief, "-n", shop).Exits(0).Stdout(), group), false)

	p := start(t, c.Endpoint, strings.Replace(brief, "STEADY", "STEADY, discovery: {interval: 100ms}", 1), "--repeat=2").Exits(0).Says(group, "will stay Terminating", "pass -n")
	runs := p.Result().Runs
	for _, code := range []string{"discovery-failed", "teardown-overlap"} {
		equal(t, code+" names the group", slices.ContainsFunc(runs[1].Warnings, func(w struct{ Code, Message string }) bool {
			return w.Code == code && strings.Contains(w.Message, group)
		}), true)
	}
	prints(t, cpload(t, c.Endpoint, "", "cleanup", "--yes").Exits(0), "still Terminating", "cpload-"+runs[0].ID+"-0", group)
}
