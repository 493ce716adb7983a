//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// strictLevel has 5 seats and no queue.
const strictLevel = `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: strict}
spec: {type: Limited, limited: {nominalConcurrencyShares: 2, lendablePercent: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: strict}
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {name: strict}
  rules:
    - subjects: [{kind: Group, group: {name: strict}}]
      resourceRules: [{verbs: [get, list, watch], apiGroups: [""], resources: [configmaps, secrets], namespaces: ["*"]}]`

const victimBesideLists = `
  objects:
    - {name: big, resource: secrets, existing: true, namespace: default}
    - {name: small, resource: configmaps, existing: true, namespace: default}
  stages: [{name: small, duration: 2s}, {name: big, duration: 2s}]
  clients:
    - {name: victim, as: {user: victim, groups: [testers, strict]}, qps: 40, burst: 1, concurrency: 1, retries: 0, requests: [{verb: get, objects: small}]}
    - {name: big, stages: [big], as: {user: lister, groups: [testers, strict]}, qps: -1, concurrency: 1, retries: 0, requests: [{verb: list, objects: big}]}
    - {name: small, stages: [small], as: {user: lister, groups: [testers, strict]}, qps: -1, concurrency: 1, retries: 0, requests: [{verb: list, objects: small}]}`

// sumOf adds up the samples of a metric whose lines hold label.
func sumOf(t *testing.T, client kubernetes.Interface, name, label string) (sum float64) {
	t.Helper()
	text, err := client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	must(t, err)
	for line := range strings.Lines(string(text)) {
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) && strings.Contains(line, label) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			must(t, err)
			sum += value
		}
	}
	return sum
}

func TestTheCoreChargesTheSeatsThatARealServerDoes(t *testing.T) {
	// By default it counts its objects only once a minute or two.
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest, Flags: []string{"--etcd-count-metric-poll-period=200ms"}})
	must(t, err)
	t.Cleanup(c.Close)
	for name, kubeconfig := range map[string]string{"kube-apiserver": c.Kubeconfig(t), "core": serve(t).kubeconfig} {
		t.Run(name, func(t *testing.T) {
			newKubectl(t, cluster.Newest, kubeconfig).says(t, "create -f -", strictLevel, `(\S+ created\n){2}`)
			config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
			must(t, err)
			config.QPS = -1
			admin := kubernetes.NewForConfigOrDie(config)
			storeLargeAndEmptyObjects(t, admin)
			config.Impersonate = rest.ImpersonationConfig{UserName: "lister", Groups: []string{cluster.Testers, "strict"}}
			seatsCharged(t, admin, kubernetes.NewForConfigOrDie(config))

			p := plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--yes", "-o", "json", "--kubeconfig", kubeconfig}, Stdin: profile(victimBesideLists)})
			p.Wait()
			refused := map[string]float64{}
			for _, s := range p.Result().Runs[0].Series {
				if s.Clients == "victim" {
					refused[s.Stage] = float64(s.Rejections["apf"]) / float64(s.Attempts)
				}
			}
			t.Log("the victim's share of refusals:", refused)
			// A list of the large objects takes more than the level's seats, and one of the empty objects leaves room.
			equal(t, "stages with a victim", len(refused), 2)
			between(t, "the share refused beside large objects", refused["big"], 0.15, 1)
			between(t, "the share refused beside empty objects", refused["small"], 0, 0.05)
		})
	}
}

func storeLargeAndEmptyObjects(t *testing.T, admin kubernetes.Interface) {
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(8)
	for i := range 600 {
		group.Go(func() error {
			meta := metav1.ObjectMeta{Name: fmt.Sprint("o", i)}
			_, err := admin.CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
			if err == nil && i < 40 {
				data := make([]byte, 50<<10)
				_, _ = rand.Read(data) // never fails
				_, err = admin.CoreV1().Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"k": data}}, metav1.CreateOptions{})
			}
			return err
		})
	}
	must(t, group.Wait())
}

// seatsCharged reads each request's charge from the server's own metrics.
func seatsCharged(t *testing.T, admin, lister kubernetes.Interface) {
	first, err := admin.CoreV1().Secrets("default").List(t.Context(), metav1.ListOptions{Limit: 1})
	must(t, err)
	var before float64
	charge := func(query string) int {
		answer, err := lister.CoreV1().RESTClient().Get().RequestURI("/api/v1/namespaces/default/" + query).Stream(t.Context())
		must(t, err)
		answer.Close()
		// The seats of a request are free a moment after its answer.
		must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			return sumOf(t, admin, "apiserver_flowcontrol_current_executing_seats", `"strict"`) == 0, nil
		}))
		total := sumOf(t, admin, "apiserver_flowcontrol_work_estimated_seats_sum", `"strict"`)
		defer func() { before = total }()
		return int(total - before)
	}
	const continued = "secrets?continue=CONTINUE"
	fill := strings.NewReplacer("CONTINUE", url.QueryEscape(first.Continue), "VERSION", first.ResourceVersion).Replace
	// Until the level is in force and the server has counted all the objects, the charge is less.
	for deadline := time.Now().Add(time.Minute); charge(fill(continued)) < 21 && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	for query, want := range map[string]int{
		"configmaps": 1, "secrets/o1": 1, "secrets?fieldSelector=metadata.name%3Do1": 1,
		"secrets": 10, "secrets?resourceVersion=0": 10, "secrets?limit=5": 3, "secrets?limit=30&labelSelector=l": 10,
		continued: 21, continued + "&limit=5": 3, continued + "&limit=30": 16, continued + "&limit=5&labelSelector=l": 11,
		"secrets?resourceVersion=VERSION&resourceVersionMatch=Exact": 21, "secrets?resourceVersion=VERSION&limit=30": 16,
		"secrets?watch=1": 1, "secrets?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true": 10,
	} {
		equal(t, "the seats of "+query, charge(fill(query)), want)
	}
}
