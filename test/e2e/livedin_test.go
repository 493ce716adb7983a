//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// shop is the tenant's namespace.
const shop = "shop"

// livedIn is a cluster with its default admission, every controller, and the tenant of testdata/livedin/tenant.yaml.
type livedIn struct {
	*cluster.Cluster
	kubeconfig, cache string
}

// places are the two ways to run: in namespaces of its own, and as the tenant in the tenant's.
var places = []struct {
	name  string
	flags []string
}{{"own namespaces", nil}, {"the tenant's namespace", []string{"-n", shop, "--context", cluster.Tenant}}}

func TestOnALivedInCluster(t *testing.T) {
	c := moveIn(t)
	t.Run("every built-in leaves the tenant alone", c.builtIns)
	t.Run("so does a copy of each of its objects", c.copies)
	t.Run("so do the labels of its pods, written by hand", c.writtenLabels)
	t.Run("writes to every kind succeed beside their controllers", c.everyKind)
	t.Run("realistic shapes leave it alone too", c.shapes)
	t.Run("a Job stays inert when a queue resumes it", c.resumedJob)
	t.Run("quotas", c.quotas)
	t.Run("rollouts stay within what the plan said", c.rollouts)
	t.Run("the plan says what the load sets off", c.effects)
	t.Run("a namespace policy", c.namespacePolicy)
	t.Run("an admission policy", c.admissionPolicy)
	t.Run("consistency holds behind nginx that is reloaded and loses its route", c.consistencyBehindNginx)
	t.Run("no teardown falls in the next run", c.teardown)
	t.Run("nothing is left", c.nothingLeft)
	// These leave the cluster worse than they found it.
	t.Run("a label that is kept lets a Deployment adopt", c.adoption)
	t.Run("a dead conversion webhook", c.deadConversion)
	t.Run("a dead APIService", c.deadAPIService)
}

func moveIn(t *testing.T) livedIn {
	started, err := cluster.Start(cluster.Options{Version: cluster.Newest, DefaultAdmission: true})
	must(t, err)
	t.Cleanup(started.Close)
	c := livedIn{started, started.Kubeconfig(t), t.TempDir()}
	cluster.RunControllerManager(t, c.kubeconfig)
	c.apply(t, "tenant.yaml")
	for revision := 1; revision <= 5; revision++ {
		c.eventually(t, fmt.Sprint("revision ", revision), func() bool {
			sets, err := c.Client.AppsV1().ReplicaSets(shop).List(t.Context(), metav1.ListOptions{LabelSelector: "idle"})
			return err == nil && len(sets.Items) == revision
		})
		c.kubectl(t, "", "-n", shop, "set", "image", "deployment/idle", fmt.Sprint("main=example.invalid/idle:", revision))
	}
	var before map[string]string
	c.eventually(t, "the tenant's controllers to rest", func() bool {
		time.Sleep(time.Second)
		now := c.tenantVersions(t)
		pods := countBy(slices.Collect(maps.Keys(now)), func(name string) string { return strings.Split(name, "/")[0] })["pods"]
		defer func() { before = now }()
		return pods == 3 && maps.Equal(now, before)
	})
	return c
}

func (livedIn) eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !withinAMinute(done) {
		t.Fatalf("still waiting for %s", what)
	}
}

func (c livedIn) kubectl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(c.Binaries, "kubectl"), append([]string{"--kubeconfig", c.kubeconfig, "--cache-dir", c.cache}, args...)...)
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + c.cache}, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl %q: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

func livedInFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "livedin", name))
	must(t, err)
	return string(data)
}

func (c livedIn) apply(t *testing.T, file string) {
	t.Helper()
	c.kubectl(t, livedInFile(t, file), "apply", "-f", "-")
}

// tenantVersions returns the version of each of the tenant's objects, by resource and name. Its quota's usage is meant to change.
func (c livedIn) tenantVersions(t *testing.T) map[string]string {
	t.Helper()
	versions := c.Versions(t, shop)
	maps.DeleteFunc(versions, func(name, _ string) bool {
		return strings.Contains(name, "/cpload-") || strings.HasPrefix(name, "resourcequotas/")
	})
	return versions
}

// watchTenant returns a function that says what has happened to the tenant since this call: by the audit log, whoever
// did it, and by the versions of its objects. It also names the objects of a run's that a controller has adopted.
func (c livedIn) watchTenant(t *testing.T) func() []string {
	t.Helper()
	audit, before := c.Audit(t), c.tenantVersions(t)
	return func() (harm []string) {
		t.Helper()
		for _, r := range audit() {
			ref, ours := r.ObjectRef, strings.HasPrefix(r.UserAgent, "kubectl-cpload/")
			_, tenants := before[strings.TrimSuffix(ref.Resource+"."+ref.APIGroup, ".")+"/"+ref.Name]
			switch {
			case ref.Namespace != shop || !slices.Contains([]string{"update", "patch", "delete", "deletecollection"}, r.Verb):
			case tenants, ref.Resource == "namespaces", ours && r.Verb != "deletecollection" && !strings.HasPrefix(ref.Name, "cpload-"):
				harm = append(harm, fmt.Sprintf("%s sent %s %s", r.User.Username, r.Verb, r.RequestURI))
			case !ours && r.Verb == "patch" && ref.Subresource == "" && ref.Resource != "events" && strings.HasPrefix(ref.Name, "cpload-"):
				harm = append(harm, fmt.Sprintf("%s adopted %s", r.User.Username, r.RequestURI))
			}
		}
		after := c.tenantVersions(t)
		for name, version := range before {
			if after[name] != version {
				harm = append(harm, fmt.Sprintf("%s went from version %s to %q", name, version, after[name]))
			}
		}
		return harm
	}
}

func unharmed(t *testing.T, harm []string) {
	t.Helper()
	if len(harm) > 0 {
		t.Errorf("%d things happened to the tenant, such as:\n%s", len(harm), strings.Join(harm[:min(len(harm), 8)], "\n"))
	}
}

// makesAPod checks that a user can make a pod, which gets the limit range's defaults, while a run's load is on.
func (c livedIn) makesAPod(t *testing.T, p *plugin.Process, user, namespace string) *plugin.Process {
	t.Helper()
	p.AwaitLoad()
	client, err := kubernetes.NewForConfig(c.Config(user))
	must(t, err)
	pods := client.CoreV1().Pods(namespace)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "meanwhile"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.invalid/app"}}}}
	must(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
		return err
	}))
	must(t, pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	return p
}

// builtIns leaves out pod-startup, which runs containers and so needs --allow-unsafe.
func (c livedIn) builtIns(t *testing.T) {
	for _, place := range slices.Backward(places) { // so that no teardown of namespaces slows the other half
		t.Run(place.name, func(t *testing.T) {
			harm := c.watchTenant(t)
			for _, name := range builtIns {
				t.Run(name, func(t *testing.T) {
					p := cpload(t, c.Endpoint, "", append([]string{"run", name, "--yes", "--duration=2s", "--scale=0.5", "-o=json"}, place.flags...)...)
					// Exit 3 may come of a limit on latency, which depends on the machine. What else could cause it is checked here.
					if c.makesAPod(t, p, cluster.Tenant, shop).Wait() != 3 {
						p.Exits(0)
					}
					r := p.Result().Runs[0]
					asMeant(t, name, r)
					for check, n := range r.Consistency.Violations {
						equal(t, "violations of "+check, n, 0)
					}
				})
			}
			unharmed(t, harm())
		})
	}
	cpload(t, c.Endpoint, "", "run", "pod-startup", "--yes").Exits(1).Says("would run containers", "--allow-unsafe")
}

// onEach is a profile that sends every verb to each of some sets, at a rate for each.
func onEach(sets []string, rate int) string {
	var objects, clients strings.Builder
	for i, set := range sets {
		fmt.Fprintf(&objects, "\n    - {name: o%d, pool: 2, %s}", i, set)
		fmt.Fprintf(&clients, "\n    - {name: g%d, rate: %d, STEADY, requests: %s}", i, rate, everyVerb(fmt.Sprint("o", i)))
	}
	return "\n  duration: 2s\n  objects:" + objects.String() + "\n  clients:" + clients.String()
}

// pasted returns the file in which kubectl has printed one of the tenant's objects.
func (c livedIn) pasted(t *testing.T, name string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pasted.yaml")
	must(t, os.WriteFile(file, []byte(c.kubectl(t, "", "-n", shop, "get", name, "-o", "yaml")), 0o600))
	return file
}

func (c livedIn) copies(t *testing.T) {
	var sets []string
	accepted, refused := map[string]int{}, map[string]int{}
	for _, name := range append(slices.Sorted(maps.Keys(c.Versions(t, shop))), "namespaces/"+shop) {
		resource, _, _ := strings.Cut(name, "/")
		if strings.Contains(name, "/cpload-") || resource == "events" && accepted[resource] > 0 || resource == "events.events.k8s.io" { // its events are all alike
			continue
		}
		set := "count: 3, templateFile: " + c.pasted(t, name)
		if p := cpload(t, c.Endpoint, onEach([]string{set}, 1), "run", "-", "--dry-run", "-n", shop); p.Wait() == 0 {
			sets = append(sets, set)
			accepted[resource]++
		} else {
			p.Exits(1).Says("could harm the cluster", "--allow-unsafe")
			refused[resource]++
		}
	}
	equalCounts(t, "refused", refused, map[string]int{
		"replicasets.apps": 2, "deployments.apps": 2, "daemonsets.apps": 1, "services": 1,
		"poddisruptionbudgets.policy": 1, "resourcequotas": 1, "limitranges": 1, "rolebindings.rbac.authorization.k8s.io": 1,
	})
	for _, resource := range []string{"pods", "replicasets.apps", "controllerrevisions.apps", "statefulsets.apps", "jobs.batch", "services", "endpointslices.discovery.k8s.io"} {
		between(t, "accepted "+resource, accepted[resource], 1, 10)
	}
	for _, flags := range [][]string{{"-n", shop}, nil} {
		harm := c.watchTenant(t)
		p := start(t, c.Endpoint, onEach(sets, 4), flags...)
		flawless(t, c.makesAPod(t, p, cluster.Tenant, shop).Exits(0).Says("renamed.cpload/").Result().Runs[0])
		unharmed(t, harm())
	}
}

const webPods = `
  duration: 1s
  objects:
    - name: pods
      count: 4
      template:
        apiVersion: v1
        kind: Pod
        metadata: {labels: {app: web}}
        spec: {schedulingGates: [{name: example.invalid/queue}], containers: [{name: main, image: example.invalid/web}]}
  clients:
    - {name: writer, rate: 10, STEADY, requests: [{verb: patch, objects: pods}]}
    - {name: watcher, watches: [{objects: pods, labelSelector: app=web}]}`

func (c livedIn) writtenLabels(t *testing.T) {
	harm := c.watchTenant(t)
	r := run(t, c.Endpoint, webPods, "-n", shop)
	flawless(t, r)
	equal(t, "events that the profile's own selector saw", watchesOf(t, r, "watcher").Events, 10)

	kept := strings.Replace(webPods, "count: 4", "count: 4\n      keepKeys: [app]", 1)
	start(t, c.Endpoint, kept, "-n", shop).Exits(1).Says("the Service web would select them", "the PodDisruptionBudget web would select them", "--allow-unsafe")
	patched := strings.Replace(webPods, "verb: patch,", "verb: patch, body: {metadata: {labels: {idle: x}}},", 1)
	c.kubectl(t, "", "-n", shop, "create", "poddisruptionbudget", "idle", "--selector=idle=x", "--min-available=1")
	start(t, c.Endpoint, patched, "-n", shop).Exits(1).Says("the PodDisruptionBudget idle would select them")
	c.kubectl(t, "", "-n", shop, "delete", "poddisruptionbudget", "idle")
	unharmed(t, harm())
}

func (c livedIn) everyKind(t *testing.T) {
	var objects, clients string
	for _, resource := range []string{"jobs", "cronjobs", "daemonsets", "statefulsets", "deployments", "replicasets", "replicationcontrollers", "pods", "namespaces", "services"} {
		objects += fmt.Sprintf("\n    - {name: %[1]s, resource: %[1]s, count: 2}", resource)
		for _, verb := range []string{"update", "patch", "apply"} {
			clients += fmt.Sprintf("\n    - {name: %[1]s-%[2]s, rate: 2, STEADY, requests: [{verb: %[2]s, objects: %[1]s}]}"+
				"\n    - {name: %[1]s-%[2]s-status, rate: 2, STEADY, requests: [{verb: %[2]s, objects: %[1]s, subresource: status}]}", resource, verb)
		}
	}
	// The rest of what a profile can send.
	objects += "\n    - {name: settings, resource: configmaps, count: 2, pool: 20}"
	clients += `
    - {name: scale, rate: 2, STEADY, requests: [{verb: patch, objects: deployments, subresource: scale, body: {spec: {replicas: 0}}}]}
    - {name: batches, rate: 2, STEADY, requests: [{verb: deletecollection, objects: settings, limit: 2}]}
    - {name: dry, rate: 2, STEADY, requests: [{verb: delete, objects: settings, dryRun: true}]}`
	harm, audit := c.watchTenant(t), c.Audit(t)
	p := start(t, c.Endpoint, "\n  duration: 2s\n  objects:"+objects+"\n  clients:"+clients, "-n", shop).Exits(0)
	flawless(t, p.Says("controllers answer writes to jobs.batch, daemonsets.apps, statefulsets.apps, deployments.apps").Result().Runs[0])
	unharmed(t, harm())
	answers := countBy(audit(), func(r cluster.Request) string { return r.User.Username + " " + r.Verb })
	between(t, "the Deployment controller's answers", answers["system:serviceaccount:kube-system:deployment-controller update"], 1, 1000)
	between(t, "the StatefulSet controller's answers", answers["system:serviceaccount:kube-system:statefulset-controller update"], 1, 1000)
}

// resumedJob does as Kueue would, whatever the Job's labels.
func (c livedIn) resumedJob(t *testing.T) {
	id := run(t, c.Endpoint, `
  duration: 100ms
  objects:
    - name: job
      template:
        apiVersion: batch/v1
        kind: Job
        metadata: {labels: {kueue.x-k8s.io/queue-name: batch}}
        spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.invalid/report}]}}}
  clients: [{name: g, rate: 20, STEADY, requests: [{verb: get, objects: job}]}]`, "--keep").ID
	namespace, name := "cpload-"+id+"-0", "cpload-"+id+"-0-0"
	equal(t, "Jobs in the queue", c.kubectl(t, "", "-n", namespace, "get", "jobs", "-l", "kueue.x-k8s.io/queue-name", "-o", "name"), "")
	c.kubectl(t, "", "-n", namespace, "patch", "job", name, "-p", `{"spec":{"suspend":false}}`)
	c.kubectl(t, "", "-n", namespace, "wait", "job", name, "--for", "jsonpath={.status.startTime}")
	equal(t, "its pods", c.kubectl(t, "", "-n", namespace, "get", "pods", "-o", "name"), "")
	cpload(t, c.Endpoint, "", "cleanup", "--yes", "--run-id", id).Exits(0)
}

func (c livedIn) nothingLeft(t *testing.T) {
	const anyRun = "r" // which begins every ID
	withinAMinute(func() bool {
		return len(slices.DeleteFunc(c.Objects(t, anyRun), isEvent)) == 0 && !c.anyTerminating(t)
	})
	if left := slices.DeleteFunc(c.Objects(t, anyRun), isEvent); len(left) > 0 || c.anyTerminating(t) {
		t.Errorf("a namespace is left, or %q", left)
	}
}

// isEvent picks out what controllers have said about a run's objects, which the server drops in its own time.
func isEvent(name string) bool {
	return strings.HasPrefix(name, "events/") && strings.Contains(name, ".")
}

func (c livedIn) anyTerminating(t *testing.T) bool {
	t.Helper()
	namespaces, err := c.Client.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Terminating"})
	must(t, err)
	return len(namespaces.Items) > 0
}

// adoption also shows that watchTenant sees harm when there is some.
func (c livedIn) adoption(t *testing.T) {
	revisions := strings.Fields(c.kubectl(t, "", "-n", shop, "get", "replicasets", "-l", "idle", "-o", "name", "--sort-by", `{.metadata.annotations.deployment\.kubernetes\.io/revision}`))
	spec := strings.Replace(gets("1s", "rate: 5, STEADY"), "resource: configmaps",
		"count: 20, keepKeys: [idle, deployment.kubernetes.io/revision], templateFile: "+c.pasted(t, revisions[4]), 1)
	start(t, c.Endpoint, spec, "-n", shop).Exits(1).Says("the Deployment idle would select them as its own", "--allow-unsafe")

	harm := c.watchTenant(t)
	start(t, c.Endpoint, spec, "-n", shop, "--allow-unsafe").Wait()
	seen := strings.Join(harm(), "\n")
	for _, want := range []string{"deployment-controller adopted", "deployment-controller sent delete", `to ""`} {
		if !strings.Contains(seen, want) {
			t.Errorf("no %q in:\n%s", want, seen)
		}
	}
}
