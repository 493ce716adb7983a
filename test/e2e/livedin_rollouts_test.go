//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// patchedTemplates is a profile that changes the pod template of every kind of workload, and makes and deletes Services.
func patchedTemplates() string {
	const change = "template: {metadata: {annotations: {rev: r$(write.number)}}}"
	objects := "\n    - {name: services, count: 2, pool: 4, template: {apiVersion: v1, kind: Service, spec: {clusterIP: None, selector: {app: x}}}}"
	clients := "\n    - {name: services, rate: 2, STEADY, requests: [{verb: create, objects: services}]}"
	for _, resource := range []string{"deployments", "statefulsets", "daemonsets", "replicasets", "replicationcontrollers", "jobs", "cronjobs"} {
		spec := change
		if resource == "cronjobs" {
			spec = "jobTemplate: {spec: {" + change + "}}"
		}
		objects += fmt.Sprintf("\n    - {name: %[1]s, resource: %[1]s, count: 2}", resource)
		clients += fmt.Sprintf("\n    - {name: %[1]s, rate: 5, STEADY, requests: [{verb: patch, objects: %[1]s, body: {spec: {%[2]s}}}]}", resource, spec)
	}
	return "\n  duration: 10s\n  objects:" + objects + "\n  clients:" + clients
}

var quotaShares = regexp.MustCompile(`(\d+) of the \d+ (count/[a-z0-9.]+)`)

// rollouts compares the plan with every state of the quota, as its watch shows them.
func (c livedIn) rollouts(t *testing.T) {
	const namespace = "q-rollouts"
	c.apply(t, "rollouts.yaml")
	quotas := c.Client.CoreV1().ResourceQuotas(namespace)
	var before *corev1.ResourceQuota
	c.eventually(t, "the quota to count the tenant's ReplicaSet", func() bool {
		var err error
		before, err = quotas.Get(t.Context(), "q", metav1.GetOptions{})
		return err == nil && before.Status.Used.Name("count/replicasets.apps", "").Value() == 1
	})
	states, err := quotas.Watch(t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	must(t, err)
	peaks, watched := map[corev1.ResourceName]int64{}, make(chan struct{})
	go func() {
		defer close(watched)
		for event := range states.ResultChan() {
			if event.Type == watch.Modified {
				for name, used := range event.Object.(*corev1.ResourceQuota).Status.Used {
					peaks[name] = max(peaks[name], used.Value()-before.Status.Used.Name(name, "").Value())
				}
			}
		}
	}()

	p := start(t, c.Endpoint, patchedTemplates(), "-n", namespace)
	p.AwaitLoad()
	const tenantRollouts = 2
	for revision := 1; revision <= tenantRollouts; revision++ {
		c.kubectl(t, "", "-n", namespace, "set", "image", "deployment/web", fmt.Sprint("main=example.invalid/web:", revision))
		c.eventually(t, "the tenant's rollout", func() bool {
			return len(strings.Fields(c.kubectl(t, "", "-n", namespace, "get", "replicasets", "-l", "app=web", "-o", "name"))) == revision+1
		})
	}
	p.Exits(0).Says("are paused", "revisionHistoryLimit of 0")
	states.Stop()
	<-watched

	planned := map[corev1.ResourceName]int{"count/replicasets.apps": tenantRollouts}
	for _, share := range quotaShares.FindAllStringSubmatch(p.Stderr(), -1) {
		n, _ := strconv.Atoi(share[1])
		planned[corev1.ResourceName(share[2])] += n
	}
	for name := range before.Spec.Hard {
		between(t, "the most that was added to "+string(name), int(peaks[name]), min(planned[name], 1), planned[name])
	}

	// 2 standing, a pool of 4, and the 20 creates, of which a slow server might delete none in time.
	equal(t, "Services in the plan", planned["count/services"], 26)

	// A Deployment that is not held gets a ReplicaSet for each change, and the plan counts them all.
	resumed := `
  duration: 25s
  objects: [{name: apps, resource: deployments, count: 5}]
  clients:
    - name: rollouts
      rate: 4
      requests: [{verb: patch, objects: apps, body: {spec: {paused: false, template: {metadata: {annotations: {rev: r$(write.number)}}}}}}]`
	dryRun(t, c.Endpoint, resumed, "-n", namespace).Exits(1).Says("up to 105 of the", "count/replicasets.apps", "--allow-unsafe")
	prints(t, dryRun(t, c.Endpoint, resumed).Exits(0), "make up to 100 replicasets.apps")
}
