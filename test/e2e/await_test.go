//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/cpload/kubectl-cpload/test/internal/child"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

const operatorDelay = 300 * time.Millisecond

// operate defines a kind, and readies each generation of its objects after operatorDelay, but for those that
// ignores picks by their spec.index. A Ready stays in place while the next generation is being worked on.
func operate(t *testing.T, c *cluster.Cluster, kind string, ignores func(index int64) bool) {
	t.Helper()
	control(t, c, kind, func(o *unstructured.Unstructured, set func(string)) {
		status := `"conditions":[{"type":"Ready","status":"True"}],"phase":"Up"`
		if index, _, _ := unstructured.NestedInt64(o.Object, "spec", "index"); ignores(index) {
			status = `"phase":"OutOfDisk","url":"postgres://app:LEAK4param@db/app","rootPassword":"LEAK8operator"`
		}
		status += fmt.Sprintf(`,"observedGeneration":%d`, o.GetGeneration())
		time.AfterFunc(operatorDelay, func() { set(status) })
	})
}

// control defines a kind, and calls reconcile for each generation of its objects, one at a time.
func control(t *testing.T, c *cluster.Cluster, kind string, reconcile func(o *unstructured.Unstructured, setStatus func(fields string))) {
	t.Helper()
	c.DefineWithStatus(t, kind)
	client := dynamic.NewForConfigOrDie(c.Config(cluster.Admin))
	resource := schema.GroupVersionResource{Group: cluster.CustomGroup, Version: "v1", Resource: strings.ToLower(kind) + "s"}
	// A server ends the watches that were opened while the definition was still settling.
	first, err := client.Resource(resource).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	events, err := watchtools.NewRetryWatcherWithContext(t.Context(), first.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: client.Resource(resource).Watch})
	must(t, err)
	go func() {
		handled := map[types.UID]int64{}
		for event := range events.ResultChan() {
			if o, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Deleted && handled[o.GetUID()] < o.GetGeneration() {
				handled[o.GetUID()] = o.GetGeneration()
				reconcile(o, func(fields string) { // the object may be gone by then
					_, _ = client.Resource(resource).Namespace(o.GetNamespace()).
						Patch(t.Context(), o.GetName(), types.MergePatchType, []byte(`{"status":{`+fields+`}}`), metav1.PatchOptions{}, "status")
				})
			}
		}
	}()
}

func awaited(kind string, count int, awaits, rest string) string {
	return fmt.Sprintf(`
  objects:
    - name: dbs
      count: %d
      template: {apiVersion: %s/v1, kind: %s, spec: {index: $(object.index)}}
      await: [%s]`, count, cluster.CustomGroup, kind, awaits) + rest
}

func timing(t *testing.T, r plugin.Run, name, after string) plugin.Lifecycle {
	t.Helper()
	i := slices.IndexFunc(r.Lifecycle, func(l plugin.Lifecycle) bool { return l.Name == name && l.After == after })
	if i < 0 {
		t.Fatalf("%s was not timed after a %s: %+v", name, after, r.Lifecycle)
	}
	return r.Lifecycle[i]
}

// tookTheOperatorsTime allows for the way to the operator and back, which is about twice the lag.
func tookTheOperatorsTime(t *testing.T, l plugin.Lifecycle) {
	t.Helper()
	least := float64(operatorDelay.Milliseconds())
	between(t, l.Name+"'s p50 after a "+l.After, l.Latency.P50Ms, least, least+4*l.Lag.P90Ms+20)
}

func TestAwaitTimesAnOperatorAndCountsWhatItNeverReadies(t *testing.T) {
	c := newest(t)
	operate(t, c, "Database", func(index int64) bool { return index%10 == 9 })
	file := filepath.Join(t.TempDir(), "result.json")
	p := cpload(t, c.Endpoint, awaited("Database", 0, `{for: condition=Ready, timeout: 2s}, {name: up, for: 'jsonpath={.status.phase}=Up', timeout: 2s}`, `
  namespaces: 2
  duration: 2s
  clients: [{name: users, STEADY, rate: 25, requests: [{verb: create, objects: dbs}]}]
  thresholds: [{objects: dbs, timing: ready, p50: 5s}, {objects: dbs, timing: ready, p99: 5s}]`), "run", "-", "--yes", "--out", file)
	p.Exits(3).Says("up to 50 more while they are awaited")
	result := plugin.ReadResult(t, file)
	for _, name := range []string{"ready", "up"} {
		l := timing(t, result.Runs[0], name, "create")
		equal(t, name, [4]int{l.Expected, l.Reached, l.Unfinished, l.Latency.Count}, [4]int{50, 45, 5, 50})
		tookTheOperatorsTime(t, l)
	}
	// The unfinished ones were waited for only 2 s, and still break a limit of 5 s. They are more than the 1% that a p50 allows.
	equal(t, "the p50 and the p99 held", [2]bool{result.Thresholds[0].Passed, result.Thresholds[1].Passed}, [2]bool{false, false})
	for _, text := range []string{"-p9", "OutOfDisk"} {
		equal(t, "the summary names "+text, strings.Contains(p.Stdout(), text), true)
	}
	leavesNothing(t, c, result.Runs[0].ID)
}

const changes = `
  duration: 2s
  clients:
    - {name: users, STEADY, rate: 10, requests: [{verb: patch, objects: dbs, body: {spec: {size: $(write.number)}}}]}
    - {name: annotators, STEADY, rate: 10, requests: [{verb: patch, objects: dbs}]}
    - {name: removers, STEADY, rate: 5, requests: [{verb: delete, objects: dbs}]}`

func TestAwaitDoesNotTakeTheReadyOfTheGenerationBefore(t *testing.T) {
	c := newest(t)
	operate(t, c, "Cache", func(int64) bool { return false })
	r := run(t, c.Endpoint, awaited("Cache", 40, `{for: condition=Ready, timeout: 5s}, {for: delete}`, changes))
	flawless(t, r)
	l := timing(t, r, "ready", "change")
	equal(t, "changes of the spec, and those that were reached", [2]int{l.Expected, l.Reached}, [2]int{20, 20})
	tookTheOperatorsTime(t, l)
	equal(t, "deletions", timing(t, r, "deleted", "delete").Reached, 10)
}

const (
	isReady    = `"conditions":[{"type":"Ready","status":"True"}]`
	isNotReady = `"conditions":[{"type":"Ready","status":"False"}]`
)

func TestAnAwaitThatWasNotShownToHoldFailsItsThreshold(t *testing.T) {
	c := newest(t)
	type object = *unstructured.Unstructured
	const patch = "{spec: {size: $(write.number)}}"
	for kind, test := range map[string]struct {
		reconcile func(object, func(string))
		body      string
		// want is the changes that are unfinished and uncounted, and the creates that are unfinished.
		want [3]int
	}{
		"Silent": {func(_ object, set func(string)) { set(isReady) }, patch, [3]int{0, 4, 0}},
		"Broken": {func(o object, set func(string)) {
			set(map[bool]string{true: isReady, false: isNotReady}[o.GetGeneration() == 1])
		}, patch, [3]int{4, 0, 0}},
		"Unchanged": {func(_ object, set func(string)) { set(isReady) }, "{spec: {}}", [3]int{0, 4, 0}},
	} {
		control(t, c, kind, test.reconcile)
		result := cpload(t, c.Endpoint, awaited(kind, 4, `{for: condition=Ready, timeout: 2s}`, `
  duration: 1s
  clients:
    - {name: makers, STEADY, rate: 4, requests: [{verb: create, objects: dbs}]}
    - {name: users, STEADY, rate: 4, requests: [{verb: patch, objects: dbs, body: `+test.body+`}]}
  thresholds: [{objects: dbs, timing: ready, p99: 5s}, {objects: dbs, timing: ready, after: create, p99: 5s}]`), "run", "-", "--yes", "-o", "json").Exits(3).Result()
		changed := timing(t, result.Runs[0], "ready", "change")
		equal(t, kind, [3]int{changed.Unfinished, changed.Uncounted.Count, timing(t, result.Runs[0], "ready", "create").Unfinished}, test.want)
		equal(t, kind+": all writes, and creates alone, held", [2]bool{result.Thresholds[0].Passed, result.Thresholds[1].Passed}, [2]bool{false, true})
	}
}

func TestAnObjectThatDoesNotStayReadyIsUnfinished(t *testing.T) {
	c := newest(t)
	control(t, c, "Fickle", func(_ *unstructured.Unstructured, set func(string)) {
		set(isReady)
		time.AfterFunc(operatorDelay, func() { set(isNotReady) })
	})
	r := cpload(t, c.Endpoint, awaited("Fickle", 0, `{for: condition=Ready, timeout: 2s}, {name: once, for: condition=Ready, transient: true}`, `
  duration: 2s
  clients: [{name: users, STEADY, rate: 4, requests: [{verb: create, objects: dbs}]}]
  thresholds: [{objects: dbs, timing: ready, p99: 5s}]`), "run", "-", "--yes", "-o", "json").Exits(3).Result().Runs[0]
	equal(t, "unfinished, and reached in passing", [2]int{timing(t, r, "ready", "create").Unfinished, timing(t, r, "once", "create").Reached}, [2]int{8, 8})
}

func TestABacklogThatKeepsGrowingFailsItsThreshold(t *testing.T) {
	c := newest(t)
	var free time.Time
	control(t, c, "Slow", func(_ *unstructured.Unstructured, set func(string)) { // 5 a second, whatever the server takes
		free = slices.MaxFunc([]time.Time{free, time.Now()}, time.Time.Compare).Add(200 * time.Millisecond)
		time.AfterFunc(time.Until(free), func() { set(isReady) })
	})
	file := filepath.Join(t.TempDir(), "result.json")
	p := cpload(t, c.Endpoint, awaited("Slow", 0, `{for: condition=Ready}`, `
  duration: 4s
  clients: [{name: users, STEADY, rate: 10, requests: [{verb: create, objects: dbs}]}]
  thresholds: [{objects: dbs, timing: ready, p99: 30s}]`), "run", "-", "--yes", "--out", file).Exits(3)
	l := timing(t, plugin.ReadResult(t, file).Runs[0], "ready", "create")
	between(t, "reached a second", l.ReachedPerSecond, 4.5, 5.5)
	between(t, "the backlog's growth", l.BacklogGrowthPerSecond, 4.5, 5.5)
	equal(t, "found", strings.Contains(p.Stdout(), "The controller did not keep up"), true)
}

func TestAThresholdOnAnAwaitStopsALoadThatNoOperatorTakes(t *testing.T) {
	c := newest(t)
	c.DefineWithStatus(t, "Orphan")
	profile := awaited("Orphan", 0, `{for: condition=Ready, timeout: 200ms}`, `
  duration: 200ms
  clients: [{name: users, STEADY, rate: 10, requests: [{verb: create, objects: dbs}]}]`)
	r := cpload(t, c.Endpoint, profile, "run", "-", "--yes", "--duration", "1m", "-o", "json",
		"--threshold", "objects=dbs,timing=ready,after=create,p99=100ms,abort=true").Exits(3).Result().Runs[0]
	between(t, "seconds until it stopped", r.MeasuredSeconds, 0.6, 10)
}

func TestAWritesNumberIsNewOnKeptObjects(t *testing.T) {
	c := newest(t)
	operate(t, c, "Kept", func(int64) bool { return false })
	profile := awaited("Kept", 1, `{for: condition=Ready, timeout: 5s}`, `
  duration: 1s
  clients: [{name: users, STEADY, rate: 1, requests: [{verb: patch, objects: dbs, body: {spec: {size: $(write.number)}}}]}]`)
	id := run(t, c.Endpoint, profile, "--keep").ID
	defer func() { cpload(t, c.Endpoint, "", "cleanup", "--run-id", id, "--yes").Exits(0) }()
	equal(t, "changes", timing(t, run(t, c.Endpoint, profile, "--reuse", id), "ready", "change").Reached, 1)
}

func TestARepeatDoesNotWaitForAControllerManagerThatIsNotThere(t *testing.T) {
	c := newest(t)
	k := newKubectl(t, cluster.Newest, c.Kubeconfig(t))
	k.says(t, "create serviceaccount default -n default", "", "serviceaccount/default created")
	defer k.says(t, "delete serviceaccount default -n default -o name", "", "serviceaccount/default")
	p := cpload(t, c.Endpoint, `
  duration: 200ms
  objects: [{name: config, resource: configmaps, count: 1}]
  clients: [{name: users, STEADY, rate: 10, requests: [{verb: get, objects: config}]}]`, "run", "-", "--yes", "--repeat", "2").Exits(0)
	equal(t, "it waited", strings.Contains(p.Stderr(), "Waiting for the cluster"), false)
}

func TestAwaitOutlivesA410(t *testing.T) {
	c := newest(t)
	operate(t, c, "Topic", func(int64) bool { return false })
	// The first watch is cut short, the second cannot resume, and the objects are readied meanwhile.
	rule := &faults.Rule{Group: "setup", Watches: true, Fault: faults.Script(faults.CloseAtEvent(3), func(n int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(time.Second)
		faults.Expired(n, w, r, next)
	})}
	r := run(t, faults.Proxy(t, c.Endpoint, rule), awaited("Topic", 0, `{for: condition=Ready, timeout: 20s}`, `
  duration: 1s
  clients: [{name: users, STEADY, rate: 20, requests: [{verb: create, objects: dbs}]}]`))
	l := timing(t, r, "ready", "create")
	equal(t, "reached", l.Reached, 20)
	between(t, "the slowest, which is an upper bound", l.Latency.MaxMs, 1000, 20_000)
}

func TestPodsAndDeploymentsAreTimedThroughTheRealControllersAndKwok(t *testing.T) {
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest})
	must(t, err)
	t.Cleanup(c.Close)
	kubeconfig := c.Kubeconfig(t)
	cluster.RunControllerManager(t, kubeconfig)
	cluster.RunScheduler(t, kubeconfig, "default-scheduler")
	// These are the guide's commands. Without a server address, kwok opens no port.
	k := newKubectl(t, cluster.Newest, kubeconfig)
	nodes, err := os.ReadFile("../../examples/kwok/nodes.yaml")
	must(t, err)
	k.says(t, "create -f -", string(nodes), "node/kwok-0 created")
	kwok := exec.Command(os.Getenv("CPLOAD_KWOK"), "--kubeconfig", kubeconfig, "--config", "../../examples/kwok/stages.yaml",
		"--manage-nodes-with-label-selector", "type=kwok", "--node-lease-duration-seconds", "40")
	kwok.Env = []string{"HOME=" + t.TempDir()}
	process, err := child.Start(kwok)
	must(t, err)
	t.Cleanup(process.Kill)
	k.settles(t, "get nodes -o jsonpath={.items[*].status.conditions[*].status}{.items[*].spec.taints}", "True")

	deployments, err := filepath.Abs("../../examples/deployments.yaml")
	must(t, err)
	for name, test := range map[string]struct {
		timings []string
		writes  int
	}{"pod-startup": {[]string{"scheduled", "ready"}, 10}, deployments: {[]string{"available"}, 4}} {
		args := []string{"run", name, "--yes", "--duration", "2s", "-o", "json"}
		cpload(t, c.Endpoint, "", args...).Exits(1).Says("--allow-unsafe")
		r := cpload(t, c.Endpoint, "", append(args, "--allow-unsafe")...).Exits(0).Result().Runs[0]
		flawless(t, r)
		for _, name := range test.timings {
			l := timing(t, r, name, "create")
			equal(t, name, l.Reached, test.writes)
			between(t, name+" takes longer than the write's own event", l.Latency.P50Ms, l.Lag.P50Ms+0.1, 10_000)
		}
	}
}
