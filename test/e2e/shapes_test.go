//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// podsOf returns the pods that a run has once its load is on.
func podsOf(t *testing.T, client kubernetes.Interface, p *plugin.Process) []corev1.Pod {
	t.Helper()
	p.AwaitLoad()
	pods, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: "cpload/run-id=" + p.RunID()})
	must(t, err)
	return pods.Items
}

func areRealistic(t *testing.T, pods []corev1.Pod, count int) {
	t.Helper()
	equal(t, "pods", len(pods), count)
	for _, pod := range pods {
		between(t, "bytes in protobuf", pod.Size(), 8000, 12000)
		between(t, "field managers", len(pod.ManagedFields), 3, 4)
		equal(t, "containers with a status", len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses), 4)
	}
}

func TestARealisticPodWeighsWhatARealOneDoes(t *testing.T) {
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		p := start(t, c.Endpoint, `
  duration: 1s
  namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}
  objects: [{name: pods, resource: pods, count: 3, shape: realistic}]
  clients: [{name: a, rate: 20, STEADY, requests: [{verb: update, objects: pods, subresource: status}]}]`)
		areRealistic(t, podsOf(t, c.Client, p), 3)
		r := p.Exits(0).Result().Runs[0]
		flawless(t, r)
		leavesNothing(t, c, r.ID)
	})
}

func TestEveryShapeRunsOnTheCore(t *testing.T) {
	var sets []string
	for _, resource := range []string{"pods", "nodes", "deployments", "cronjobs", "podtemplates"} {
		sets = append(sets, "count: 2, shape: realistic, resource: "+resource)
	}
	p := plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--target=core", "--verify", "-o=json"}, Stdin: profile(onEach(sets, 10))})
	flawless(t, p.Exits(0).Result().Runs[0])
}

func (c livedIn) shapes(t *testing.T) {
	var sets []string
	for _, resource := range []string{"pods", "deployments", "statefulsets", "daemonsets", "jobs", "cronjobs"} {
		sets = append(sets, "count: 2, shape: realistic, resource: "+resource)
	}
	for _, place := range places {
		harm := c.watchTenant(t)
		p := start(t, c.Endpoint, onEach(sets, 5), place.flags...)
		flawless(t, c.makesAPod(t, p, cluster.Tenant, shop).Exits(0).Result().Runs[0])
		unharmed(t, harm())
	}
}

func TestATemplateKeepsItsStatus(t *testing.T) {
	c := newest(t)
	const spec = `
  duration: 1s
  objects: [{name: o, count: 2, keepStatus: true, template: %s}]
  clients: [{name: a, rate: 5, STEADY, requests: [{verb: get, objects: o}]}]`
	p := start(t, c.Endpoint, fmt.Sprintf(spec, `{apiVersion: v1, kind: Pod, metadata: {uid: x}, spec: {containers: [{name: a, image: a}]},
    status: {message: n$(object.index), phase: Failed, podIP: 10.1.2.3, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}}`))
	equalCounts(t, "statuses", countBy(podsOf(t, c.Client, p), func(pod corev1.Pod) string {
		return fmt.Sprint(pod.Status.Message, " ", pod.Status.Phase, pod.Status.PodIP, " ", pod.Status.Conditions[0].Reason)
	}), map[string]int{"n0 Pending SchedulingGated": 1, "n1 Pending SchedulingGated": 1})
	p.Exits(0)
	start(t, c.Endpoint, fmt.Sprintf(spec, `{apiVersion: v1, kind: Service, metadata: {uid: x}, spec: {clusterIP: None}, status: {}}`)).
		Exits(1).Says("may name what belongs to the original")
}

func TestAnUnchangedApplyStoresNothing(t *testing.T) {
	c := newest(t)
	const spec = `
  duration: 1s
  objects: [{name: o, count: 3, %s}]
  clients:
    - {name: same, rate: 30, STEADY, requests: [{verb: apply, objects: o, unchanged: true}]}
    - {name: other, rate: 5, STEADY, requests: [{verb: update, objects: o}]}
    - {name: w, watches: [{objects: o}]}`
	for _, set := range []string{"resource: configmaps, size: 1Ki", "resource: pods, shape: realistic", "resource: leases"} {
		r := run(t, c.Endpoint, fmt.Sprintf(spec, set), "--verify")
		flawless(t, r)
		equal(t, set+": requests", r.Totals.Succeeded, 35)
		equal(t, set+": events, which only the updates cause", watchesOf(t, r, "w").Events, 5)
	}
}
