package core_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/cpload/kubectl-cpload/core"
)

func withNodes(count int, delay time.Duration) core.Config {
	cfg := core.DefaultConfig()
	cfg.Nodes = core.Nodes{Count: count, StartDelay: delay}
	return cfg
}

func holds(pod *corev1.Pod, name corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == name && c.Status == corev1.ConditionTrue })
}

func TestStandInNodesTakeAPodThroughItsLife(t *testing.T) {
	const delay = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	pods := kubernetes.NewForConfigOrDie(startCore(t, withNodes(2, delay)).RESTConfig()).CoreV1().Pods("default")
	watcher := must(pods.Watch(ctx, metav1.ListOptions{}))
	defer watcher.Stop()
	sent := time.Now()
	must(pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}}}, metav1.CreateOptions{}))
	var seen []string
	for event := range watcher.ResultChan() {
		pod := event.Object.(*corev1.Pod)
		seen = append(seen, fmt.Sprint(event.Type, " ", pod.Status.Phase, " scheduled=", holds(pod, corev1.PodScheduled), " ready=", holds(pod, corev1.PodReady)))
		if event.Type == watch.Deleted {
			break
		}
		if holds(pod, corev1.PodReady) && pod.DeletionTimestamp == nil {
			if took := time.Since(sent); took < delay {
				t.Errorf("ready after %s, before the delay of %s", took, delay)
			}
			// Only a node can end an hour's grace within the test's time.
			if err := pods.Delete(ctx, "p", *metav1.NewDeleteOptions(3600)); err != nil {
				t.Fatal(err)
			}
		}
	}
	want := []string{
		"ADDED Pending scheduled=false ready=false", "MODIFIED Pending scheduled=true ready=false", "MODIFIED Running scheduled=true ready=true",
		"MODIFIED Failed scheduled=true ready=false", "DELETED Failed scheduled=true ready=false",
	}
	if got := slices.Compact(seen); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestStandInNodesTakeOnlyThePodsThatAreTheirs(t *testing.T) {
	const path = "/api/v1/namespaces/default/pods"
	config := startCore(t, withNodes(3, 0)).RESTConfig()
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default")
	create := func(name, spec string) {
		converse(t, config, exchange{"POST " + path, `{"metadata":{"name":"` + name + `"},"spec":{` + spec + `}}`, "201"})
	}
	get := func(name string) *corev1.Pod { return must(pods.Get(t.Context(), name, metav1.GetOptions{})) }
	readyOn := func(name string) string {
		eventually(t, name+" is ready", func() bool { return holds(get(name), corev1.PodReady) })
		return get(name).Spec.NodeName
	}
	create("gated", `"schedulingGates":[{"name":"a.b/c"}]`)
	create("other", `"schedulerName":"other"`)
	create("elsewhere", `"nodeName":"real"`)
	create("picky", `"nodeSelector":{"disk":"fast"}`)
	create("placed", `"schedulerName":"other","nodeName":"stand-in-0"`)
	create("daemon", `"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[
		{"matchFields":[{"key":"metadata.name","operator":"In","values":["stand-in-2"]}]}]}}}`)
	if got := readyOn("placed") + " " + readyOn("daemon"); got != "stand-in-0 stand-in-2" {
		t.Errorf("the pods that name their nodes are on %s", got)
	}
	converse(t, config, exchange{"PATCH /api/v1/nodes/stand-in-0" + asMerge, `{"spec":{"unschedulable":true}}`, "200"})
	nodes, addresses := map[string]bool{}, map[string]bool{}
	for i := range 9 {
		name := fmt.Sprint("p", i)
		create(name, "")
		nodes[readyOn(name)] = true
		addresses[get(name).Status.PodIP] = true
	}
	if len(nodes) != 2 || nodes["stand-in-0"] || len(addresses) != 9 {
		t.Errorf("beside a cordoned node, the pods are on %v with the addresses %v", nodes, addresses)
	}
	for name, node := range map[string]string{"gated": "", "other": "", "picky": "", "elsewhere": "real"} {
		if pod := get(name); pod.Spec.NodeName != node || pod.Status.Phase != corev1.PodPending {
			t.Errorf("%s is %s on %q", name, pod.Status.Phase, pod.Spec.NodeName)
		}
	}
	converse(t, config,
		exchange{"PATCH " + path + "/gated" + asMerge, `{"spec":{"schedulingGates":null}}`, "200"},
		exchange{"PATCH /api/v1/nodes/stand-in-1" + asMerge, `{"metadata":{"labels":{"disk":"fast"}}}`, "200"},
	)
	if readyOn("gated"); readyOn("picky") != "stand-in-1" {
		t.Error("a pod is not on the one node that it selects")
	}
}

func TestALowerCountRemovesStoredNodes(t *testing.T) {
	cfg := withNodes(3, 0)
	cfg.Storage.Backend = core.BackendEtcd
	first := startCore(t, cfg)
	converse(t, first.RESTConfig(), exchange{"POST /api/v1/nodes", named("mine"), "201"})
	cfg.Nodes.Count, cfg.Storage.Endpoints = 1, first.EtcdEndpoints()
	var names []string
	for _, node := range must(kubernetes.NewForConfigOrDie(startCore(t, cfg).RESTConfig()).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})).Items {
		names = append(names, node.Name)
	}
	if want := []string{"mine", "stand-in-0"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
}

func TestNodeSettings(t *testing.T) {
	parse := func(nodes string) (core.Config, error) {
		return core.ParseConfig("core.yaml", []byte("apiVersion: cpload/v1\nkind: CoreConfig\nspec:\n  nodes: "+nodes))
	}
	if got := must(parse("{count: 5000, startDelay: 2s}")); got.Nodes != (core.Nodes{Count: 5000, StartDelay: 2 * time.Second}) || !got.Modelled() {
		t.Errorf("got %+v, modelled %t", got.Nodes, got.Modelled())
	}
	for nodes, want := range map[string]string{
		"{count: 5001}": "core.yaml:4: spec.nodes.count: 5001 is not from 0 to 5000", "{count: -1}": "nodes.count", "{startDelay: 2h}": "nodes.startDelay",
	} {
		if _, err := parse(nodes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", nodes, err, want)
		}
	}
}
