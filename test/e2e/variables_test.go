//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

func TestVariablesMakeEachObjectItsOwnAndStayData(t *testing.T) {
	c, dir := newest(t), t.TempDir()
	const hostile = "a\"}, \"kind\": \"Pod\"\n- x: $(object.name) \\ \u00e9 # {"
	must(t, os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(`
apiVersion: v1
kind: ConfigMap
data:
  note: $(params.note)
  index: n$(object.index)
  self: $(object.namespace)/$(object.name)
  secret: $(sets.creds.name)
  shell: $(HOME)
`), 0o600))
	file := filepath.Join(dir, "profile.yaml")
	must(t, os.WriteFile(file, []byte(profile(`
  params: {note: none, apps: 1}
  namespaces: 2
  namespaceLabels: {owner: perf}
  duration: 100ms
  objects: [{name: creds, resource: secrets, count: 3}, {name: apps, count: $(params.apps), templateFile: app.yaml}]
  clients: [{name: g, rate: 10, requests: [{verb: list, objects: apps}]}]`)), 0o600))
	id := cpload(t, c.Endpoint, "", "run", file, "--yes", "--keep", "--set", "apps=6", "--set", "note="+hostile).Exits(0).RunID()
	defer func() { cpload(t, c.Endpoint, "", "cleanup", "--yes", "--run-id", id).Exits(0) }()
	apps, err := c.Client.CoreV1().ConfigMaps("").List(t.Context(), metav1.ListOptions{LabelSelector: "cpload/run-id=" + id})
	must(t, err)
	equal(t, "objects", len(apps.Items), 6)
	for _, app := range apps.Items {
		equal(t, "its data", [4]string{app.Data["note"], app.Data["index"], app.Data["self"], app.Data["shell"]},
			[4]string{hostile, "n" + app.Name[len(app.Name)-1:], app.Namespace + "/" + app.Name, "$(HOME)"})
		_, err := c.Client.CoreV1().Secrets(app.Namespace).Get(t.Context(), app.Data["secret"], metav1.GetOptions{})
		must(t, err)
		namespace, err := c.Client.CoreV1().Namespaces().Get(t.Context(), app.Namespace, metav1.GetOptions{})
		must(t, err)
		equal(t, "its namespace's label", namespace.Labels["owner"], "perf")
	}
}

func TestDryRunsStoreNothingAndDeleteCollectionTakesOnlyThePool(t *testing.T) {
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		audit := c.Audit(t)
		r := run(t, c.Endpoint, `
  duration: 1s
  objects:
    - {name: priced, resource: configmaps, count: 3}
    - {name: batched, resource: configmaps, count: 3}
    - {name: apps, resource: deployments, count: 2}
  clients:
    - {name: dry, STEADY, rate: 50, watches: [{objects: priced}], requests: [
        {verb: create, objects: priced, dryRun: true}, {verb: update, objects: priced, dryRun: true}, {verb: patch, objects: priced, dryRun: true},
        {verb: apply, objects: priced, dryRun: true}, {verb: delete, objects: priced, dryRun: true}]}
    - {name: batches, STEADY, rate: 5, watches: [{objects: batched}], requests: [{verb: deletecollection, objects: batched, limit: 4}]}
    - {name: readers, STEADY, rate: 30, requests: [{verb: get, objects: priced}, {verb: get, objects: batched}, {verb: get, path: /livez}]}
    - {name: scalers, STEADY, rate: 20, requests: [
        {verb: get, objects: apps, subresource: scale}, {verb: patch, objects: apps, subresource: scale, body: {spec: {replicas: 0}}}]}`)
		flawless(t, r)
		equal(t, "events of dry runs", watchesOf(t, r, "dry").Events, 0)
		between(t, "events of five batches of four", watchesOf(t, r, "batches").Events, 20, 40) // upkeep's creates among them
		equalCounts(t, "batches", countBy(sentBy("batches", audit()), verbOf), map[string]int{"deletecollection": 5, "watch": 1})
		equalCounts(t, "scalers", countBy(sentBy("scalers", audit()), func(r cluster.Request) string { return r.ObjectRef.Subresource }), map[string]int{"scale": 20})
		leavesNothing(t, c, r.ID)
	})
}

func TestHazardsAreJudgedOnWhatPatchesMakeOfAnObject(t *testing.T) {
	c := newest(t)
	for request, says := range map[string]string{
		`objects: apps, body: {spec: {replicas: 3}}`:                                                                                 "it would run containers",
		`objects: apps, subresource: scale, body: {spec: {replicas: $(write.number)}}`:                                               "it would run containers",
		`objects: pods, patchType: json, body: [{op: remove, path: /spec/schedulingGates}, {op: remove, path: /spec/schedulerName}]`: "it would run containers",
		`objects: pods, patchType: strategic, body: {metadata: {finalizers: [a.example/b]}}`:                                         "finalizers",
		`objects: pods, patchType: json, body: [{op: replace, path: /spec/absent/x, value: 1}]`:                                      "its effect is unknown",
		`objects: pods, body: {metadata: {labels: {cpload/run-id: null}}}`:                                                           "by which the run knows its own objects",
	} {
		p := start(t, c.Endpoint, `
  duration: 1s
  objects: [{name: apps, resource: deployments}, {name: pods, resource: pods}]
  clients: [{name: g, rate: 1, requests: [{verb: patch, `+request+`}]}]`, "--dry-run")
		if p.Wait() == 0 {
			t.Errorf("a patch with %s passed", request)
		}
		p.Says(says)
	}
}
