//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/profiles"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func importAudit(t *testing.T, stdin string, args ...string) *plugin.Process {
	t.Helper()
	return command(t, stdin, append([]string{"import", "audit"}, args...)...)
}

func runsOnBothTargets(t *testing.T, text string) {
	t.Helper()
	for _, target := range [][]string{{"--target=core"}, {"--yes", "--kubeconfig", newest(t).Kubeconfig(t)}} {
		p := plugin.Start(t, plugin.Command{Args: append([]string{"run", "-", "-o=json"}, target...), Stdin: text})
		flawless(t, p.Exits(0).Result().Runs[0])
	}
}

func TestImportAuditOfAControllerManagerRuns(t *testing.T) {
	sample, err := filepath.Abs("testdata/audit.jsonl.gz")
	must(t, err)
	p := importAudit(t, "", sample, "--duration=3s").Exits(0).Says("of the log's 393 requests")
	runsOnBothTargets(t, p.Stdout())
}

func TestImportAuditOfEveryKindRuns(t *testing.T) {
	kinds := strings.Fields(`configmaps secrets events leases.coordination.k8s.io serviceaccounts endpoints
		endpointslices.discovery.k8s.io controllerrevisions.apps namespaces services pods deployments.apps replicasets.apps
		statefulsets.apps daemonsets.apps jobs.batch cronjobs.batch podtemplates replicationcontrollers nodes widgets.example.com`)
	requests := []string{"get", "list", "create", "update", "patch", "delete", "update/status", "patch/status", "deletecollection",
		"get/scale", "update/scale", "create?dryRun=All", "update?dryRun=All", "patch?dryRun=All&force=true", "delete?dryRun=All"}
	var log strings.Builder
	for _, kind := range kinds {
		resource, group, _ := strings.Cut(kind, ".")
		for i := range 2 * len(requests) {
			request, query, _ := strings.Cut(requests[i%len(requests)], "?")
			verb, subresource, _ := strings.Cut(request, "/")
			fmt.Fprintf(&log, `{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"%s-%d","stage":"ResponseComplete","requestURI":"/?%s",`+
				`"verb":%q,"user":{"username":"ann"},"userAgent":%q,"objectRef":{"resource":%q,"apiGroup":%q,"subresource":%q,"namespace":"a"},`+
				`"requestReceivedTimestamp":"2025-06-01T09:00:0%[9]d.000000Z","stageTimestamp":"2025-06-01T09:00:0%[9]d.000000Z"}`+"\n",
				kind, i, query, verb, resource, resource, group, subresource, i/5)
		}
	}
	for _, path := range strings.Fields("/healthz /livez /readyz /version /api /api/v1 /apis /healthz /livez /readyz /version /api /api/v1 /apis") {
		fmt.Fprintf(&log, `{"auditID":"%d","stage":"ResponseComplete","requestURI":"%s?timeout=32s","verb":"get","user":{"username":"probe"},`+
			`"requestReceivedTimestamp":"2025-06-01T09:00:01Z","stageTimestamp":"2025-06-01T09:00:01Z"}`+"\n", log.Len(), path)
	}
	p := importAudit(t, log.String(), "-", "--top=30").Exits(0).Says("Left out: 2.", "ConfigMaps stand in for 2 of the 21 kinds") // namespaces have no deletecollection
	runsOnBothTargets(t, p.Stdout())
}

func TestImportAuditOfGKEsLogWarnsAndRuns(t *testing.T) {
	sample, err := filepath.Abs("../../cmd/internal/importer/audit/testdata/gke.json")
	must(t, err)
	p := importAudit(t, "", sample, "--duration=3s").Exits(0).Says("warning: GKE's log has no query parameters", "2 of the log's 2 requests")
	runsOnBothTargets(t, p.Stdout())
}

func TestImportAuditRefusesWhatItCannotUse(t *testing.T) {
	importAudit(t, "not a log\n", "-").Exits(2)
	importAudit(t, "", "absent.log").Exits(2).Says("cannot read absent.log")
	importAudit(t, "", "-", "--since=yesterday").Exits(2).Says("--since")
	importAudit(t, "", "-", "--anonymise", "--impersonate").Exits(2).Says("keep one")
}

// The mix is drawn at random, so the import is held to what the run says that it sent.
func TestImportAuditRoundTrip(t *testing.T) {
	const spec = `
  namespaces: 2
  objects:
    - {name: configmaps, resource: configmaps, count: 50}
    - {name: pods, resource: pods, count: 40}
  duration: 8s
  clients:
    - {name: readers, STEADY, rate: 40, requests: [{verb: get, objects: configmaps, weight: 3, read: cached}, {verb: get, objects: pods},
        {verb: list, objects: configmaps, limit: 10, pages: 2}, {verb: list, objects: pods, read: cached, scope: cluster}]}
    - {name: writers, STEADY, rate: 20, requests: [{verb: patch, objects: pods, subresource: status, weight: 2},
        {verb: apply, objects: configmaps}, {verb: create, objects: configmaps}, {verb: delete, objects: configmaps},
        {verb: deletecollection, objects: configmaps, limit: 1}, {verb: create, objects: pods, dryRun: true}]}
    - {name: watchers, watches: [{objects: pods, count: 4, scope: cluster, timeout: 3s}, {objects: configmaps, count: 2}]}`
	c := newest(t)
	logged := c.AuditLog(t)
	r := run(t, c.Endpoint, spec)
	flawless(t, r)
	text := importAudit(t, logged(), "-").Exits(0).Stdout()
	t.Log(text)
	got, err := profiles.Parse("imported", []byte(text))
	must(t, err)
	want, err := profiles.Parse("original", []byte(profile(spec)))
	must(t, err)

	sent := map[string]float64{}
	for _, s := range r.Series {
		sent[s.Clients+s.Verb+s.Objects] += float64(s.Offered)
	}
	lines := func(p *profiles.Profile) map[string]int {
		all := map[string]int{}
		for _, g := range p.Spec.Clients {
			for _, request := range g.Requests {
				request.Weight = 0
				all[fmt.Sprint(g.Name, request)]++
			}
			for _, watch := range g.Watches {
				all[fmt.Sprint(g.Name, watch)] += g.Count
			}
		}
		return all
	}
	equalCounts(t, "requests and watches", lines(got), lines(want))
	rates := map[string]float64{"readers": 40, "writers": 20}
	for _, g := range got.Spec.Clients {
		between(t, g.Name+"' rate", float64(g.Rate), 0.95*rates[g.Name], 1.05*rates[g.Name])
		for _, request := range g.Requests {
			key := g.Name + string(request.Verb) + request.Objects
			equal(t, key, request.Weight, sent[key])
		}
	}
}
