//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
	"github.com/cpload/kubectl-cpload/test/internal/standin"
)

// jobCluster is a cluster whose Jobs run.
type jobCluster struct {
	*cluster.Cluster
	node *standin.Node
}

func TestWorkers(t *testing.T) {
	strict, err := cluster.Start(cluster.Options{Version: cluster.Newest, Jobs: true, Flags: []string{"--etcd-compaction-interval=0"}})
	must(t, err)
	t.Cleanup(strict.Close)
	c := jobCluster{strict, standin.Start(t, strict)}
	t.Run("the merged result matches the audit log and the profile", c.matchesTheAuditLog)
	t.Run("they await, verify and reuse", c.awaitVerifyAndReuse)
	t.Run("a killed worker makes the run invalid", c.killedWorker)
	t.Run("an interrupt collects from every worker", c.interrupt)
	t.Run("the load ends without the plugin", c.killedPlugin)
	t.Run("a missing image sends no load", c.missingImage)
	t.Run("a pull secret is copied, and never shown", c.pullSecret)
	t.Run("a dry run writes only manifests", c.dryRun)
	t.Run("a runner gets none of the user's credentials", c.otherTarget)
}

var threeWorkers = []string{"--workers", "3", "--image", standin.Image}

// sharedGets has a client, and 10 gets a second, for each of three workers.
func sharedGets(group, duration string) string {
	return fmt.Sprintf(`
  objects: [{name: set, resource: configmaps, count: 6}]
  duration: %s
  clients: [{name: %s, count: 3, rate: 30, STEADY, requests: [{verb: get, objects: set}]}]`, duration, group)
}

// launch starts a run on three workers, whose logs are shown if the test fails.
func (c jobCluster) launch(t *testing.T, spec string, flags ...string) *plugin.Process {
	t.Helper()
	return c.withLogs(t, start(t, c.Endpoint, spec, slices.Concat(threeWorkers, flags)...))
}

func (c jobCluster) withLogs(t *testing.T, p *plugin.Process) *plugin.Process {
	t.Helper()
	id := p.RunID()
	t.Cleanup(func() {
		for _, pod := range c.node.Pods(id) {
			if t.Failed() {
				t.Logf("log of %s:\n%s", pod.Name, pod.Log())
			}
		}
	})
	return p
}

// awaitGets waits until a group of sharedGets has sent about a second's worth.
func awaitGets(p *plugin.Process, group string, audit func() []cluster.Request) {
	p.AwaitLoad()
	p.Await("the workers' requests", func() bool {
		time.Sleep(200 * time.Millisecond) // reading the log is costly
		return len(sentBy(group, audit())) >= 30
	})
}

func withinAMinute(done func() bool) bool {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// drains checks that a run had one pod for each worker and no more, and that its processes and objects go.
// It comes last in a test, and lets the next begin: the namespace controller takes five seconds to start.
func (c jobCluster) drains(t *testing.T, id string) {
	t.Helper()
	t.Parallel()
	withinAMinute(func() bool { return len(c.Objects(t, id)) == 0 })
	leavesNothing(t, c.Cluster, id)
	var indexes []int
	for _, pod := range c.node.Pods(id) {
		indexes = append(indexes, pod.Index)
		equal(t, pod.Name+" is running", pod.Running(), false)
	}
	equal(t, "the indexes of all the pods that there were", fmt.Sprint(indexes), "[0 1 2]")
}

func workerStatuses(r plugin.Run) string {
	var statuses []string
	for _, w := range r.Workers {
		statuses = append(statuses, fmt.Sprintf("%d:%s", w.Index, w.Status))
	}
	return strings.Join(statuses, " ")
}

func sentByServiceAccount(t *testing.T, id string, requests []cluster.Request) {
	t.Helper()
	users := countBy(requests, func(r cluster.Request) string { return r.User.Username })
	equal(t, "users that sent load", len(users), 1)
	for user := range users {
		if !strings.HasPrefix(user, "system:serviceaccount:") || !strings.Contains(user, id) {
			t.Errorf("%s sent load, and is not the run's service account", user)
		}
	}
}

func (c jobCluster) matchesTheAuditLog(t *testing.T) {
	audit, out := c.Audit(t), filepath.Join(t.TempDir(), "result.json")
	p := c.launch(t, `
  namespaces: 2
  objects:
    - {name: standing, resource: configmaps, count: 12}
    - {name: churn, resource: secrets, count: 2, pool: 60}
  duration: 4s
  clients:
    - {name: readers, count: 4, rate: 20, STEADY, watches: [{objects: standing, scope: cluster}],
       requests: [{verb: get, objects: standing}, {verb: list, objects: standing}]}
    - {name: writers, count: 3, rate: 30, STEADY,
       requests: [{verb: update, objects: standing}, {verb: patch, objects: standing}, {verb: apply, objects: standing},
                  {verb: create, objects: churn}, {verb: delete, objects: churn}]}
    - {name: others, count: 3, rate: 6, STEADY, as: {user: "bot-{n}", groups: [testers]}, requests: [{verb: get, objects: standing}]}
    - {name: caches, count: 3, qps: -1, informers: {objects: standing}}
    - {name: agents, count: 4, qps: -1, nodeAgent: {pods: 1, leaseInterval: 1s, statusInterval: 1s}}
  thresholds: [upstream-slo, {missedEvents: 0}]`, "--out", out)
	result := p.Exits(0).Result()
	r, requests := result.Runs[0], audit()
	flawless(t, r)
	equal(t, "workers", workerStatuses(r), "0:complete 1:complete 2:complete")

	var load []cluster.Request
	offered := map[string]int{}
	for _, group := range []string{"readers", "writers", "others", "caches", "agents"} {
		attempts := map[string]int{}
		for _, s := range r.Series {
			if s.Clients == group {
				attempts[strings.Replace(s.Verb, "apply", "patch", 1)] += s.Attempts
				offered[group] += s.Offered
			}
		}
		for _, w := range r.Watches {
			if w.Clients == group {
				attempts["watch"] = w.Opened
			}
		}
		equalCounts(t, group+": attempts against the audit log", attempts, countBy(sentBy(group, requests), verbOf))
		load = append(load, sentBy(group, requests)...)
	}
	sentByServiceAccount(t, r.ID, load)
	equal(t, "attempts in all", r.Totals.Attempts, len(load)-countBy(load, verbOf)["watch"])
	equal(t, "kinds of write, an apply being a patch", len(countBy(sentBy("writers", requests), verbOf)), 4)
	equalCounts(t, "impersonated", countBy(sentBy("others", requests), func(r cluster.Request) string { return r.ImpersonatedUser.Username }),
		map[string]int{"bot-0": 8, "bot-1": 8, "bot-2": 8})

	equal(t, "measured seconds", r.MeasuredSeconds, 4)
	for group, rate := range map[string]int{"readers": 20, "writers": 30, "others": 6} {
		equal(t, group+": offered", offered[group], 4*rate)
	}
	// Each of the four watches sees every worker's changes, and times those of its own worker.
	changes := countBy(sentBy("writers", requests), func(r cluster.Request) string { return r.ObjectRef.Resource })["configmaps"]
	watches := watchesOf(t, r, "readers")
	equal(t, "watches", watches.Opened, 4)
	between(t, "events", watches.Events, 3*changes, 4*changes)
	between(t, "samples of lag", watches.Lag.Count, changes, 2*changes)

	var sum plugin.Worker
	for _, w := range r.Workers {
		sum.Offered, sum.Attempts = sum.Offered+w.Offered, sum.Attempts+w.Attempts
		if w.Offered == 0 || w.CPUs == 0 || w.CPUSeconds == 0 {
			t.Errorf("worker %+v", w)
		}
	}
	equal(t, "the workers' sum", sum, plugin.Worker{Offered: r.Totals.Offered, Attempts: r.Totals.Attempts})

	seeded := slices.DeleteFunc(sentBy("setup", requests), func(q cluster.Request) bool {
		return q.Verb != "create" || q.DryRun() || q.ObjectRef.Resource != "configmaps"
	})
	equalCounts(t, "creates of the standing objects", countBy(seeded, func(r cluster.Request) string { return r.User.Username }), map[string]int{cluster.Alice: 12})

	between(t, "thresholds", len(result.Thresholds), 2, 4)
	for _, threshold := range result.Thresholds {
		equal(t, threshold.Name+" passed on samples", threshold.Passed && threshold.Samples > 0, true)
	}
	equal(t, "attempts in the report", command(t, "", "report", out, "-o", "json").Exits(0).Result().Runs[0].Totals.Attempts, r.Totals.Attempts)
	t.Logf("%d attempts and %d watches in the audit log\n%s", r.Totals.Attempts, countBy(load, verbOf)["watch"], command(t, "", "report", out).Exits(0).Stdout())
	c.drains(t, r.ID)
}

func (c jobCluster) killedWorker(t *testing.T) {
	audit := c.Audit(t)
	p := c.launch(t, sharedGets("bereft", "6s"))
	awaitGets(p, "bereft", audit)
	c.node.Pods(p.RunID())[1].Kill()
	r := p.Exits(4).Says("worker 1", "137").Result().Runs[0]
	equal(t, "status", r.Status, "invalid")
	equal(t, "warned", agentRun{Run: r}.warns("worker-lost"), true)
	if len(r.Workers) != 3 {
		t.Fatalf("workers: %+v", r.Workers)
	}
	for _, w := range r.Workers {
		equal(t, fmt.Sprintf("worker %+v is lost", w), w.Status == "lost", w.Index == 1)
		equal(t, fmt.Sprintf("worker %+v has figures", w), w.Attempts > 0, w.Index != 1)
	}
	t.Log(r.Warnings)
	c.drains(t, r.ID)
}

func (c jobCluster) interrupt(t *testing.T) {
	audit := c.Audit(t)
	p := c.launch(t, sharedGets("stopped", "2m"))
	awaitGets(p, "stopped", audit)
	c.hasOnlyTheProfilesRights(t, c.node.Pods(p.RunID())[0], sentBy("stopped", audit())[0])
	p.Signal(syscall.SIGINT)
	r := p.Exits(130).Result().Runs[0]
	equal(t, "status", r.Status, "interrupted")
	equal(t, "workers", workerStatuses(r), "0:interrupted 1:interrupted 2:interrupted")
	for _, w := range r.Workers {
		between(t, "a worker's attempts", w.Attempts, 1, 10*60)
	}
	equal(t, "attempts against the audit log", r.Totals.Attempts, len(sentBy("stopped", audit())))
	c.drains(t, r.ID)
}

// hasOnlyTheProfilesRights uses the token of a worker that only gets ConfigMaps.
func (c jobCluster) hasOnlyTheProfilesRights(t *testing.T, pod *standin.Pod, get cluster.Request) {
	t.Helper()
	token, err := pod.File("/var/run/cpload/account/token")
	must(t, err)
	config := c.Config(cluster.Nobody)
	config.BearerToken = string(token)
	client, err := kubernetes.NewForConfig(config)
	must(t, err)
	api := client.CoreV1().RESTClient()
	must(t, api.Get().AbsPath(get.RequestURI).Do(t.Context()).Error())
	for what, err := range map[string]error{
		"deleting what it reads": client.CoreV1().ConfigMaps(get.ObjectRef.Namespace).Delete(t.Context(), get.ObjectRef.Name, metav1.DeleteOptions{}),
		"another kind":           api.Get().Namespace(get.ObjectRef.Namespace).Resource("secrets").Do(t.Context()).Error(),
		"another namespace":      api.Get().Namespace("default").Resource("configmaps").Do(t.Context()).Error(),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want Forbidden", what, err)
		}
	}
}

func (c jobCluster) killedPlugin(t *testing.T) {
	audit := c.Audit(t)
	p := c.launch(t, sharedGets("orphans", "5s"))
	awaitGets(p, "orphans", audit)
	p.Signal(syscall.SIGKILL)
	id := p.Exits(-1).RunID()
	if !withinAMinute(func() bool { return !slices.ContainsFunc(c.node.Pods(id), (*standin.Pod).Running) }) {
		t.Error("the workers are still running")
	}
	equal(t, "requests", len(sentBy("orphans", audit())), 5*30)
	left := countBy(c.Objects(t, id), func(name string) string { return strings.Split(name, "/")[0] })
	if left["jobs"] != 1 || left["pods"] != 3 || left["rolebindings"] == 0 {
		t.Errorf("a killed run left only %v", left)
	}
	cpload(t, c.Endpoint, "", "cleanup", "--run-id", id, "--yes").Exits(0)
	c.drains(t, id)
}

func (c jobCluster) missingImage(t *testing.T) {
	audit := c.Audit(t)
	p := c.launch(t, sharedGets("unborn", "2s"), "--image", standin.MissingImage, "--worker-timeout=5s")
	p.Exits(1).Says(standin.MissingImage, "ImagePullBackOff")
	equal(t, "requests", len(sentBy("unborn", audit())), 0)
	equal(t, "stdout", p.Stdout(), "")
	c.drains(t, p.RunID())
}

func (c jobCluster) dryRun(t *testing.T) {
	audit := c.Audit(t)
	p := cpload(t, c.Endpoint, sharedGets("planned", "2s"), append([]string{"run", "-", "--dry-run"}, threeWorkers...)...).Exits(0)
	kinds := map[string]int{}
	for document := range strings.SplitSeq(strings.TrimPrefix(p.Stdout(), "---\n"), "\n---\n") {
		var manifest metav1.PartialObjectMetadata
		must(t, yaml.Unmarshal([]byte(document), &manifest))
		if manifest.APIVersion == "" || manifest.Labels["cpload/run-id"] == "" {
			t.Errorf("not a manifest of the run:\n%s", document)
		}
		kinds[manifest.Kind]++
	}
	if kinds["Job"] != 1 || kinds["ServiceAccount"] != 1 || kinds["Role"] == 0 || kinds["RoleBinding"] != kinds["Role"] {
		t.Errorf("manifests: %v", kinds)
	}
	for _, r := range sentBy("setup", audit()) {
		if r.Verb != "get" && r.Verb != "list" && !strings.HasSuffix(r.ObjectRef.Resource, "reviews") && !r.DryRun() {
			t.Errorf("%s %s", r.Verb, r.RequestURI)
		}
	}
}

func (c jobCluster) otherTarget(t *testing.T) {
	target := newest(t)
	path := target.Kubeconfig(t)
	config, err := clientcmd.LoadFromFile(path)
	must(t, err)
	config.Clusters["runner"] = &clientcmdapi.Cluster{Server: c.URL, CertificateAuthorityData: c.CA}
	config.Contexts["runner"] = &clientcmdapi.Context{Cluster: "runner", AuthInfo: cluster.Bob}
	must(t, clientcmd.WriteToFile(*config, path))

	audit, runnerAudit := target.Audit(t), c.Audit(t)
	out := filepath.Join(t.TempDir(), "result.json")
	p := c.withLogs(t, command(t, profile(sharedGets("afar", "2s")),
		append([]string{"run", "-", "--yes", "--out", out, "--kubeconfig", path, "--runner-context", "runner"}, threeWorkers...)...))
	p.Exits(0)
	r := plugin.ReadResult(t, out).Runs[0]
	flawless(t, r)
	equal(t, "workers", workerStatuses(r), "0:complete 1:complete 2:complete")
	equal(t, "attempts", r.Totals.Attempts, 2*30)
	equal(t, "requests to the target", len(sentBy("afar", audit())), 2*30)
	equal(t, "requests to the runner", len(sentBy("afar", runnerAudit())), 0)
	sentByServiceAccount(t, r.ID, sentBy("afar", audit()))
	leavesNothing(t, target, r.ID)

	stored := c.everStored(t)
	equal(t, "the runner has stored the target's address", strings.Contains(stored, target.URL), true)
	equal(t, "the runner has stored a user's token", strings.Contains(stored, cluster.Secret), false)
	equal(t, "the same in base64", strings.Contains(stored, base64.StdEncoding.EncodeToString([]byte(target.Config(cluster.Alice).BearerToken))), false)

	// A merged result stands beside that of one process.
	alone := filepath.Join(t.TempDir(), "alone.json")
	run(t, target.Endpoint, sharedGets("afar", "2s"), "--out", alone)
	if table := command(t, "", "compare", alone, out).Exits(0).Stdout(); !strings.Contains(table, "p50") {
		t.Errorf("compare printed:\n%s", table)
	}
	c.drains(t, r.ID)
}

// everStored returns every value in the history of the cluster's etcd, up to a mark of its own.
func (c jobCluster) everStored(t *testing.T) string {
	t.Helper()
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{c.EtcdURL()}, DialTimeout: time.Minute})
	must(t, err)
	defer etcd.Close()
	_, err = etcd.Put(t.Context(), "/end", "")
	must(t, err)
	var values strings.Builder
	for batch := range etcd.Watch(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithRev(1)) {
		must(t, batch.Err())
		for _, e := range batch.Events {
			if string(e.Kv.Key) == "/end" {
				return values.String()
			}
			values.Write(e.Kv.Value)
		}
	}
	t.Fatal("the watch of etcd ended early")
	return ""
}
