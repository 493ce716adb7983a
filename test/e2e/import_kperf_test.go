//go:build e2e

package e2e

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func kperfSample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "cmd", "internal", "importer", "kperf", "testdata", name))
	must(t, err)
	return string(data)
}

// runKperf imports a kperf file and runs the profile. It returns what the audit log saw, too.
func runKperf(t *testing.T, file string, flags ...string) (plugin.Run, []cluster.Request) {
	t.Helper()
	c := newest(t)
	text := plugin.Start(t, plugin.Command{Args: []string{"import", "kperf", "-"}, Stdin: file}).Exits(0).Stdout()
	audit := c.Audit(t)
	args := append([]string{"run", "-", "--yes", "-o=json", "--kubeconfig", c.Kubeconfig(t)}, flags...)
	r := plugin.Start(t, plugin.Command{Args: args, Stdin: text}).Exits(0).Result().Runs[0]
	flawless(t, r)
	leavesNothing(t, c, r.ID)
	return r, audit()
}

// readOf is a request's path and parameters, without its time limit.
func readOf(r cluster.Request) string {
	u, err := url.Parse(r.RequestURI)
	if err != nil {
		return r.RequestURI
	}
	query := u.Query()
	query.Del("timeout")
	query.Del("timeoutSeconds")
	return u.Path + "?" + query.Encode()
}

func TestImportKperfSingleSpec(t *testing.T) {
	r, audit := runKperf(t, kperfSample(t, "single-spec.yaml"))
	sent := sentBy("main", audit)
	equal(t, "requests", len(sent), 400)
	between(t, "seconds", r.MeasuredSeconds, 9.9, 10)
	reads := countBy(sent, readOf)
	t.Log(reads, r.MeasuredSeconds)
	stale := reads["/api/v1/pods?fieldSelector=spec.nodeName%3Dnode-7&resourceVersion=0"]
	between(t, "stale lists", stale, 295, 305)
	equal(t, "quorum lists", reads["/api/v1/namespaces/default/configmaps?labelSelector=team%3Dblue&limit=250"], 400-stale)
}

func TestImportKperfRunnerGroup(t *testing.T) {
	// A fifth of the length: three runners at 5 a second for 2 s, then at 30 a second for 4 s.
	r, audit := runKperf(t, kperfSample(t, "runner-group.yaml"), "--duration=6s")
	equalCounts(t, "the first spec", countBy(sentBy("spec-1", audit), readOf), map[string]int{"/api/v1/namespaces/default?resourceVersion=0": 30})
	second := sentBy("spec-2", audit)
	equal(t, "the second spec", len(second), 360)
	sent := countBy(second, verbOf)
	between(t, "puts", sent["update"], 265, 275)
	equal(t, "watch-lists", sent["watch"], 360-sent["update"])
	for _, request := range second {
		if (request.ObjectRef.Namespace == "default") != (request.Verb == "watch") {
			t.Fatalf("only reads keep their namespace: %+v", request)
		}
	}
	for _, s := range r.Series {
		if s.Offered > 0 {
			equal(t, "a group's stage", s.Stage, s.Clients)
		}
	}
}

func TestImportKperfUnlimitedTotal(t *testing.T) {
	_, audit := runKperf(t, `
count: 2
loadProfile:
  version: 1
  spec:
    {rate: 0, total: 100, conns: 2, client: 3, contentType: json, requests: [
      {shares: 1, quorumGet: {group: core, version: v1, resource: namespaces, name: default}},
      {shares: 1, patch: {version: v1, resource: configmaps, name: a, keySpaceSize: 5, patchType: merge,
        body: '{"metadata": {"labels": {"a": "b"}}, "data": {"c": "d"}}'}},
      {shares: 1, patch: {version: v1, resource: pods, name: a, patchType: json,
        body: '[{"op": "replace", "path": "/metadata/labels/a", "value": "b"}]'}},
      {shares: 1, quorumGet: {version: v1, resource: namespaces, name: default/status}},
      {shares: 4, postDel: {group: apps, version: v1, resource: deployments, deleteRatio: 0.5}}]}`)
	sent := sentBy("main", audit)
	equal(t, "requests", len(sent), 200)
	for _, verb := range []string{"get", "patch", "create", "delete"} {
		between(t, verb, countBy(sent, verbOf)[verb], 45, 55)
	}
}

func TestKperfFileSaysHowToImportIt(t *testing.T) {
	for _, name := range []string{"single-spec.yaml", "runner-group.yaml"} {
		for _, args := range [][]string{{"run", "-", "--target=core"}, {"profiles", "validate", "-"}} {
			plugin.Start(t, plugin.Command{Args: args, Stdin: kperfSample(t, name)}).Exits(2).Says("kubectl cpload import kperf")
		}
	}
}

func TestImportKperfReadsOnePage(t *testing.T) {
	_, audit := runKperf(t, `
loadProfile:
  version: 1
  spec: {rate: 0, total: 20, conns: 1, client: 1, requests: [{shares: 1, quorumList: {version: v1, resource: namespaces, limit: 1}}]}`)
	equalCounts(t, "lists", countBy(sentBy("main", audit), readOf), map[string]int{"/api/v1/namespaces?limit=1": 20})
}
