//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// planned returns the size that a plan gives after some text.
func planned(t *testing.T, p *plugin.Process, before string) float64 {
	t.Helper()
	found := regexp.MustCompile(before + `([\d.]+ \w*B)`).FindStringSubmatch(p.Stderr() + p.Stdout())
	if found == nil {
		t.Fatalf("the plan has no size after %q:\n%s", before, p.Stderr())
	}
	size, err := humanize.ParseBytes(found[1])
	must(t, err)
	return float64(size)
}

func TestThePlanForecastsListsAndEvents(t *testing.T) {
	p := start(t, newest(t).Endpoint, `
  duration: 2s
  namespaces: 2
  objects:
    - {name: pods, resource: pods, count: 20, shape: realistic}
    - {name: small, resource: configmaps, count: 40}
    - {name: roles, resource: clusterroles, existing: true}
  clients:
    - {name: json, count: 4, informers: {objects: pods, startRate: 3}}
    - {name: protobuf, count: 2, contentType: protobuf, informers: {objects: pods, scope: namespace, consumers: 2, shared: false}}
    - {name: page, rate: 2, STEADY, requests: [{verb: list, objects: small, limit: 5, pages: 2, metadataOnly: true}]}
    - {name: existing, contentType: protobuf, informers: {objects: roles}}
    - {name: fifth, rate: 2, STEADY, requests: [{verb: list, objects: pods, scope: cluster, labelSelector: "cpload/bucket in (0,1)"}]}
    - {name: writer, rate: 10, STEADY, requests: [{verb: patch, objects: pods}]}`).Exits(0)
	compared := 0
	for _, s := range p.Result().Runs[0].Series {
		if s.Verb == "list" {
			compared++
			between(t, s.Clients+": planned bytes over real ones", planned(t, p, `clients "`+s.Clients+`".* in all, and `)/float64(s.PlainBytes), 0.8, 1.2)
		}
	}
	equal(t, "kinds of list", compared, 5)
	// Four watches get every event, and four get those of one namespace in two.
	p.Says("about 60.0/s over all watches")
}

func TestAFloodOfListsIsThePlansFirstLine(t *testing.T) {
	c := newest(t)
	id := start(t, c.Endpoint, `
  duration: 1s
  objects: [{name: o, resource: configmaps, count: 120, size: 10Ki}]
  clients: [{name: a, rate: 2, STEADY, requests: [{verb: get, objects: o}]}]`, "--keep").Exits(0).RunID()
	defer func() { cpload(t, c.Endpoint, "", "cleanup", "--run-id", id, "--yes").Exits(0) }()
	plan := func(more string) *plugin.Process {
		return cpload(t, c.Endpoint, fmt.Sprintf(`
  duration: 10s
  objects: [{name: o, resource: configmaps, existing: true, namespace: cpload-%s-0}]
  clients: [{name: agent, count: 2000, informers: {objects: o%s}}]`, id, more), "run", "-", "--dry-run").Exits(0)
	}
	flood := plan("")
	if !strings.HasPrefix(flood.Stdout(), "Warning   2,000 lists of about ") {
		t.Errorf("the plan begins otherwise:\n%s", flood.Stdout())
	}
	between(t, "a list's bytes over its payload", planned(t, flood, "lists of about ")/(120*10240), 1, 1.1)
	between(t, "MiB of memory", planned(t, flood, "Memory +about ")/(1<<20), 300, 4000)
	equal(t, "a flood at 20 a second", strings.HasPrefix(plan(", startRate: 20").Stdout(), "Warning"), false)
}

func TestNodeAgentsPodsCanBeRealistic(t *testing.T) {
	c := newest(t)
	p := start(t, c.Endpoint, `
  duration: 3s
  clients: [{name: nodes, count: 2, nodeAgent: {pods: 2, shape: realistic, statusInterval: 500ms}}]`)
	pods := podsOf(t, c.Client, p)
	areRealistic(t, pods, 4)
	gone := pods[0]
	must(t, c.Client.CoreV1().Pods(gone.Namespace).Delete(t.Context(), gone.Name, metav1.DeleteOptions{}))
	p.Await("the pod to be back with its status", func() bool {
		pod, err := c.Client.CoreV1().Pods(gone.Namespace).Get(t.Context(), gone.Name, metav1.GetOptions{})
		return err == nil && pod.UID != gone.UID && len(pod.Status.ContainerStatuses) == 2
	})
	leavesNothing(t, c, p.Exits(0).RunID())
}
