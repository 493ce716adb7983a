//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// agentRun is a run with what its behaviours measured.
type agentRun struct {
	plugin.Run
	StartedAt time.Time
	Events    []struct {
		AtSeconds float64
		Kind      string
	}
	Behaviours []struct {
		Counts, Peaks map[string]int
		Timings       map[string]struct {
			Count  int
			MeanMs float64
		}
	}
}

func agentRunOf(t *testing.T, p *plugin.Process) agentRun {
	t.Helper()
	p.Exits(0).Result()
	var result struct{ Runs []agentRun }
	must(t, json.Unmarshal([]byte(p.Stdout()), &result))
	t.Logf("%+v", result.Runs[0].Behaviours)
	return result.Runs[0]
}

func (r agentRun) warns(code string) bool {
	return slices.ContainsFunc(r.Warnings, func(w struct{ Code, Message string }) bool { return w.Code == code })
}

func (r agentRun) moments(kind string) (at []time.Time) {
	for _, e := range r.Events {
		if e.Kind == kind {
			at = append(at, r.StartedAt.Add(time.Duration(e.AtSeconds*float64(time.Second))))
		}
	}
	return at
}

// onlyFailover returns the parts of the run's one failover in seconds, having checked that they add up.
func (r agentRun) onlyFailover(t *testing.T) map[string]float64 {
	t.Helper()
	b := r.Behaviours[0]
	if b.Counts["failovers"] != 1 || b.Counts["unfinished"] != 0 {
		t.Fatalf("want one finished failover, got %v", b.Counts)
	}
	equal(t, "leaders at once", b.Peaks["leaders"], 1)
	s := map[string]float64{}
	for _, name := range []string{"failover", "leaseExpiry", "reconnect", "acquisition", "cacheSync"} {
		equal(t, "samples of "+name, b.Timings[name].Count, 1)
		s[name] = b.Timings[name].MeanMs / 1000
	}
	// Histograms keep three digits.
	between(t, "the parts over the whole", (s["leaseExpiry"]+s["reconnect"]+s["acquisition"]+s["cacheSync"])/s["failover"], 0.998, 1.002)
	return s
}

func TestAFailoverKeepsWithinTheLeaseTimings(t *testing.T) {
	t.Parallel()
	c := newest(t)
	w, err := c.Client.CoordinationV1().Leases("").Watch(t.Context(), metav1.ListOptions{LabelSelector: "cpload/set"})
	must(t, err)
	seen := make(chan []*coordinationv1.Lease, 1)
	go func() {
		var all []*coordinationv1.Lease
		for event := range w.ResultChan() {
			if lease, ok := event.Object.(*coordinationv1.Lease); ok && lease.Spec.AcquireTime != nil {
				all = append(all, lease)
			}
		}
		seen <- all
	}()
	r := agentRunOf(t, start(t, c.Endpoint, `
  objects: [{name: config, resource: configmaps, count: 20}]
  duration: 30s
  clients: [{name: replicas, count: 3, election: {stopLeaderAt: [3s], objects: config}}]`))
	w.Stop()
	s := r.onlyFailover(t)
	leavesNothing(t, c, r.ID)

	history := slices.DeleteFunc(<-seen, func(l *coordinationv1.Lease) bool { return !strings.Contains(l.Name, r.ID) })
	var handovers []int
	for i := 1; i < len(history); i++ {
		if *history[i].Spec.HolderIdentity != *history[i-1].Spec.HolderIdentity {
			handovers = append(handovers, i)
		}
	}
	if len(handovers) != 1 {
		t.Fatalf("the Lease changed hands %d times in %d writes, want once", len(handovers), len(history))
	}
	renewed, acquired := history[handovers[0]-1].Spec.RenewTime.Time, history[handovers[0]].Spec.AcquireTime.Time
	stopped := r.moments("stop-leader")[0]

	// In client-go's leaderelection.go, acquire polls every RetryPeriod, stretched by up to
	// JitterFactor (1.2) times itself: 2 to 4.4 s. tryAcquireOrRenew counts LeaseDuration from
	// the poll that first saw the last renewal, and takes over at the first poll after that.
	// So 15 to 15 + 2*4.4 s pass from the last renewal, which was up to 2 s before the stop.
	// Requests take time too, for which there is slack.
	const slack = 2.0
	between(t, "seconds from the last renewal to the takeover, by the Lease", acquired.Sub(renewed).Seconds(), 15, 23.8+slack)
	held := s["failover"] - s["cacheSync"]
	between(t, "seconds from the stop to the takeover", held, 13-slack, 23.8+slack)
	between(t, "the takeover, less the Lease's account of it", held-acquired.Sub(stopped).Seconds(), -0.1, slack)
	between(t, "leaseExpiry, less the Lease's account of it", s["leaseExpiry"]-(15-stopped.Sub(renewed).Seconds()), -0.1, 0.1)
	equal(t, "reconnect", s["reconnect"], 0)
	between(t, "cacheSync", s["cacheSync"], 1e-6, 30)
	equal(t, "lost", r.Behaviours[0].Counts["lost"], 0)
}

func TestAHangShowsUnderReconnect(t *testing.T) {
	t.Parallel()
	s := agentRunOf(t, start(t, newest(t).Endpoint, `
  duration: 14s
  clients:
    - name: hung
      count: 2
      qps: -1
      election: {leaseDuration: 3s, renewDeadline: 2500ms, retryPeriod: 200ms, stopLeaderAt: [1s], hang: 5s}`)).onlyFailover(t)
	between(t, "leaseExpiry", s["leaseExpiry"], 0.1, 3.01)
	between(t, "leaseExpiry and reconnect", s["leaseExpiry"]+s["reconnect"], 4.99, 8)
	equal(t, "cacheSync", s["cacheSync"], 0)
}

func TestAnUnfinishedFailoverGivesNoSample(t *testing.T) {
	t.Parallel()
	r := agentRunOf(t, start(t, newest(t).Endpoint, `
  duration: 3s
  clients: [{name: brief, count: 2, election: {stopLeaderAt: [0s]}}]`))
	equalCounts(t, "counts", r.Behaviours[0].Counts, map[string]int{"failovers": 0, "unfinished": 1, "lost": 0})
	equal(t, "timings", len(r.Behaviours[0].Timings), 0)
	equal(t, "warned", r.warns("failover-unfinished"), true)
}

func TestAStalledStoreCostsTheLeaderItsLead(t *testing.T) {
	t.Parallel()
	settings := coreSettings(t, "{faults: [{at: 2s, action: stall-store, for: 3s}]}")
	r := agentRunOf(t, plugin.Start(t, plugin.Command{Args: []string{"run", "-", "-o=json", "--core-config", settings}, Stdin: profile(`
  duration: 7s
  clients: [{name: stalled, count: 2, qps: -1, election: {leaseDuration: 10s, renewDeadline: 2s, retryPeriod: 200ms}}]`)}))
	equal(t, "lost", r.Behaviours[0].Counts["lost"], 1)
	equal(t, "events", len(r.moments("leadership-lost")), 1)
	equal(t, "warned", r.warns("leadership-lost"), true)
	equal(t, "leaders at once", r.Behaviours[0].Peaks["leaders"], 1)
}

const threeAgents = `
  namespaces: 2
  duration: 4s
  clients: [{name: %s, count: 3, qps: -1, nodeAgent: {pods: 2, leaseInterval: 500ms, statusInterval: 250ms}}]`

func TestNodeAgentsMatchTheAuditLog(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		audit := c.Audit(t)
		r := agentRunOf(t, start(t, c.Endpoint, fmt.Sprintf(threeAgents, "agents")))
		flawless(t, r.Run)
		attempts := map[string]int{"watch": watchesOf(t, r.Run, "agents").Opened}
		for _, s := range r.Series {
			attempts[s.Verb] += s.Attempts
		}
		requests := audit()
		equalCounts(t, "attempts against the audit log", attempts, countBy(sentBy("agents", requests), verbOf))
		for _, request := range append(sentBy("agents", requests), sentBy("setup", requests)...) {
			touchesNodes := request.ObjectRef.Resource == "nodes" || request.ObjectRef.Namespace == "kube-node-lease"
			if touchesNodes && request.Verb != "list" {
				t.Errorf("%s %s", request.Verb, request.RequestURI)
			}
			if request.Verb == "watch" && !strings.Contains(request.RequestURI, "spec.nodeName") {
				t.Errorf("a watch of more than one node: %s", request.RequestURI)
			}
		}
		// Each agent's last tick may be cut off by the end.
		b := r.Behaviours[0]
		between(t, "ticks", attempts["update"]+attempts["patch"]+b.Counts["skipped"], 3*(8+16)-6, 3*(8+16))
		// A tick in the last instant may be sent after the load, unmeasured.
		ticks := attempts["update"] + attempts["patch"] + b.Counts["skipped"]
		between(t, "samples of both", b.Timings["leaseRenewal"].Count+b.Timings["statusPatch"].Count, ticks, ticks+6)
		between(t, "samples of podLag", b.Timings["podLag"].Count, attempts["patch"], attempts["patch"]+3)
		equal(t, "samples of sync", b.Timings["sync"].Count, 3)
		leavesNothing(t, c, r.ID)
	})
}

func TestANodeAgentMakesADeletedPodAgain(t *testing.T) {
	t.Parallel()
	c := newest(t)
	p := start(t, c.Endpoint, fmt.Sprintf(threeAgents, "collected"))
	p.AwaitLoad()
	var pod corev1.Pod
	p.Await("a pod with a heartbeat", func() bool {
		pods, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
		must(t, err)
		return slices.ContainsFunc(pods.Items, func(one corev1.Pod) bool {
			pod = one
			return strings.Contains(one.Spec.NodeName, p.RunID()) && len(one.Status.Conditions) > 0
		})
	})
	equal(t, "phase", pod.Status.Phase, corev1.PodPending)
	equal(t, "conditions", len(pod.Status.Conditions), 1)
	must(t, c.Client.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	r := agentRunOf(t, p)
	equal(t, "podsRecreated", r.Behaviours[0].Counts["podsRecreated"], 1)
	leavesNothing(t, c, r.ID)
}

func TestAStalledStoreMakesRenewalsLate(t *testing.T) {
	t.Parallel()
	settings := coreSettings(t, "{faults: [{at: 1s, action: stall-store, for: 2500ms}]}")
	p := plugin.Start(t, plugin.Command{Args: []string{"run", "-", "-o=json", "--core-config", settings}, Stdin: profile(fmt.Sprintf(threeAgents, "late"))})
	b := agentRunOf(t, p).Behaviours[0]
	equal(t, "lateRenewals", b.Counts["lateRenewals"], 3)
	between(t, "skipped", b.Counts["skipped"], 3*(3+8), 3*(8+16))
}

func TestAggregatedDiscoveryTakesTwoRequests(t *testing.T) {
	c := newest(t)
	audit := c.Audit(t)
	r := agentRunOf(t, start(t, c.Endpoint, `
  duration: 2s
  clients:
    - {name: aggregated, qps: -1, discovery: {mode: aggregated, interval: 500ms}}
    - {name: legacy, qps: -1, discovery: {mode: legacy, interval: 500ms}}`))
	flawless(t, r.Run)
	requests := audit()
	groups, lists, err := c.Client.Discovery().ServerGroupsAndResources()
	must(t, err)
	resources := 0
	for _, list := range lists {
		resources += len(slices.DeleteFunc(list.APIResources, func(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") }))
	}
	between(t, "group versions", len(lists), max(len(groups), 10), 100)
	for i, each := range []int{2, 2 + len(lists)} {
		name, b := []string{"aggregated", "legacy"}[i], r.Behaviours[i]
		rounds, sent := b.Counts["rounds"], len(sentBy(name, requests))
		between(t, name+" rounds", rounds, 1, 4)
		// The end may cut one more round short.
		between(t, name+" requests", sent, rounds*each, (rounds+1)*each)
		equal(t, name+" attempts", r.Series[slices.IndexFunc(r.Series, func(s plugin.Series) bool { return s.Clients == name })].Attempts, sent)
		equal(t, name+" resources", b.Peaks["resources"], resources)
	}
}

func TestNodeAgentsHaveNodesOnTheCore(t *testing.T) {
	t.Parallel()
	url := cluster.OutsideEtcd(t)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, DialTimeout: time.Minute})
	must(t, err)
	defer etcd.Close()
	changes := etcd.Watch(t.Context(), "/cpload/", clientv3.WithPrefix(), clientv3.WithRev(1))
	p := command(t, profile(fmt.Sprintf(threeAgents, "agents")), "run", "-", "--yes", "-o=json", "--etcd-servers", url)
	r := agentRunOf(t, p)
	flawless(t, r.Run)
	between(t, "samples of podLag", r.Behaviours[0].Timings["podLag"].Count, 1, 3*16)

	// The store's history is the witness, up to a mark of the test's own.
	_, err = etcd.Put(t.Context(), "/cpload/end", "")
	must(t, err)
	made := map[string]int{}
	for batch := range changes {
		for _, e := range batch.Events {
			key := string(e.Kv.Key)
			if key == "/cpload/end" {
				node := "cpload-" + r.ID + "-g0-node-"
				equalCounts(t, "Nodes made", made, map[string]int{node + "0": 1, node + "1": 1, node + "2": 1})
				return
			}
			if e.IsCreate() && strings.Contains(key, "/nodes/") {
				made[path.Base(key)]++
			}
		}
	}
	t.Fatal("the watch of etcd ended early")
}
