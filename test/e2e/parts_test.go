//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// release writes a chart in which two documents share a name, and a value that is no reference equals it.
func release(t *testing.T, clusterIP string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "chart.yaml")
	must(t, os.WriteFile(path, []byte(`
{apiVersion: v1, kind: Secret, metadata: {name: db-auth}, stringData: {password: dummy}}
---
{apiVersion: `+cluster.CustomGroup+`/v1, kind: Release, metadata: {name: db}, spec: {secret: db-auth, service: db, kind: db}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: "`+clusterIP+`", ports: [{name: db, port: 5432}]}}
`), 0o600))
	return path
}

func TestEachObjectIsAllTheDocumentsOfItsTemplate(t *testing.T) {
	c := newest(t)
	core := kubernetes.NewForConfigOrDie(c.Config(cluster.Admin)).CoreV1()
	var whole atomic.Int64
	control(t, c, "Release", func(o *unstructured.Unstructured, setStatus func(string)) {
		spec, _, _ := unstructured.NestedStringMap(o.Object, "spec")
		_, noSecret := core.Secrets(o.GetNamespace()).Get(t.Context(), spec["secret"], metav1.GetOptions{})
		_, noService := core.Services(o.GetNamespace()).Get(t.Context(), spec["service"], metav1.GetOptions{})
		if noSecret == nil && noService == nil && spec["kind"] == "db" && spec["service"] == o.GetName() {
			whole.Add(1)
			setStatus(`"conditions":[{"type":"Ready","status":"True"}]`)
		}
	})
	spec := func(clusterIP string) string {
		return `
  namespaces: 2
  duration: 2s
  objects: [{name: dbs, count: 3, pool: 4, templateFile: ` + release(t, clusterIP) + `, await: [{for: condition=Ready, timeout: 20s}]}]
  clients: [{name: users, STEADY, rate: 5, requests: [{verb: create, objects: dbs}]}]`
	}
	start(t, c.Endpoint, spec("")).Exits(1).Says(`"dbs.service" (services)`, "--allow-unsafe")

	audit := c.Audit(t)
	r := run(t, c.Endpoint, spec("None"))
	flawless(t, r)
	equal(t, "creates that were timed", timing(t, r, "ready", "create").Reached, 10)
	equal(t, "objects whose other documents the operator found", whole.Load(), 13)
	equal(t, "attempts", r.Totals.Attempts, 30)
	resourceOf := func(r cluster.Request) string { return r.Verb + " " + r.ObjectRef.Resource }
	equalCounts(t, "measured requests", countBy(sentBy("users", audit()), resourceOf), map[string]int{"create secrets": 10, "create services": 10, "create releases": 10})
	leavesNothing(t, c, r.ID)

	audit = c.Audit(t)
	r = run(t, c.Endpoint, `
  duration: 2s
  objects: [{name: dbs, count: 0, pool: 4, templateFile: `+release(t, "None")+`}]
  clients: [{name: users, STEADY, rate: 5, requests: [{verb: delete, objects: dbs}]}]`)
	flawless(t, r)
	equalCounts(t, "measured requests", countBy(sentBy("users", audit()), resourceOf), map[string]int{"delete secrets": 10, "delete services": 10, "delete releases": 10})
	leavesNothing(t, c, r.ID)
}
