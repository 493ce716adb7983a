package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

const sized = `apiVersion: cpload/v1
kind: LoadProfile
spec:
  params: {objects: 2, password: none}
  duration: 200ms
  objects: [{name: o, count: $(params.objects), template: {apiVersion: v1, kind: Secret, stringData: {p: $(params.password)}}}]
  clients: [{name: g, qps: -1, rate: 25, arrivals: uniform, requests: [{verb: list, objects: o}]}]
`

func decode[D any](t *testing.T, r ran) (doc D) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.out), &doc); err != nil {
		t.Fatalf("%v in:\n%s", err, r.out)
	}
	return doc
}

func TestASweepVariesAParameterAndShowsNoSecretOne(t *testing.T) {
	r := cpload(sized, "sweep", "-", "--vary", "params.objects=1,20", "--vary", "params.password=hunter2", "-o", "json").expect(t, exitOK)
	points := decode[bench.Sweep](t, r).Points
	if few, many := points[0].Result.Runs[0].Totals.Bytes, points[1].Result.Runs[0].Totals.Bytes; many < 15*few || many > 20*few {
		t.Errorf("lists of 1 and of 20 objects took %d and %d bytes", few, many)
	}
	if points[1].Result.Overrides["params.objects"] != "20" || strings.Contains(r.out+r.err, "hunter2") {
		t.Errorf("got:\n%s%s", r.out, r.err)
	}
	cpload(sized, "sweep", "-", "--vary", "params.object=1,2").expect(t, exitUsage, `did you mean "objects"?`)
	// As a value of set, it would stand in the side's label unhidden.
	if r := cpload(sized, "ab", "-", "--base", "set=password=hunter2", "--dry-run"); strings.Contains(r.out+r.err, "hunter2") {
		t.Errorf("got:\n%s%s", r.out, r.err)
	}
	cpload(sized, "run", "-", "--set", "objects").expect(t, exitUsage, "NAME=VALUE")
}

func TestASearchOfAParameterKeepsToWholeNumbersAndItsCeiling(t *testing.T) {
	search := decode[bench.Search](t, cpload(sized, "search", "-", "--param", "objects", "--set", "objects=3", "--max-scale", "7.5", "-o", "json").expect(t, exitOK, "objects=6"))
	counts := fold.Map(search.Steps, func(step bench.Step) int { return step.Result.Profile.Spec.Objects[0].Count })
	if !slices.Equal(slices.Compact(counts), []int{3, 6, 7}) {
		t.Errorf("it tried %v", counts)
	}
	cpload(strings.Replace(sized, "$(params.objects)", "2", 1), "search", "-", "--param", "objects").expect(t, exitUsage, "changes nothing")
	cpload(sized, "search", "-", "--param", "password", "--set", "password=1", "--dry-run").expect(t, exitOK) // it is only in a template
	cpload(sized, "search", "-", "--param", "password").expect(t, exitUsage, "must start at a number")
	cpload(sized, "search", "-", "--param", "objects", "--max-rate", "5").expect(t, exitUsage, "--max-scale")
}

func TestGetRefusesFlagsThatContradictEachOther(t *testing.T) {
	for args, says := range map[string]string{
		"":                                  "say what to read",
		"pods --raw /readyz":                "say what to read",
		"pods,services":                     "one TYPE",
		"pods/web -l a=b":                   "--selector is for a list",
		"pods -A -n web":                    "different places",
		"--raw /readyz --cached":            "does not apply to --raw",
		"--raw readyz":                      `error: --raw: "readyz" is not a path`,
		"pods --rate 5 --concurrency 2":     "pass one of them",
		"pods --concurrency 0":              "above zero",
		"pods -l a=(":                       "error: --selector: not a selector",
		"pods --chunk-size -1":              "error: --chunk-size: must be at least 0",
		"pods --rate 1e9":                   "error: --rate: 1000000000 is above",
		"pods --target core --endpoint x:1": "for a cluster",
	} {
		cpload("", strings.Fields("get "+args)...).expect(t, exitUsage, says)
	}
}

func TestGetHeedsTheCoresFlags(t *testing.T) {
	t.Setenv("KUBECONFIG", write(t, "kubeconfig", "not a kubeconfig: ["))
	cpload("", "get", "ns", "--core-config", "apf", "--yes", "--dry-run").expect(t, exitOK, "the bundled core")
	cpload("", "get", "ns", "--target", "core", "--etcd-members", "2", "--dry-run").expect(t, exitUsage, "1, 3 or 5")
	cpload("", "get", "ns", "--etcd-members", "3", "--context", "prod").expect(t, exitUsage, "--etcd-members is for the core")
}

func TestTheProfileThatGetPrintsRuns(t *testing.T) {
	printed := cpload("", "get", "ns/default", "--rate", "50", "--duration", "200ms", "--print-profile").expect(t, exitOK).out
	if n := cpload(printed, "run", "-", "-o", "json").expect(t, exitOK).result(t).Runs[0].Totals.Succeeded; n != 10 {
		t.Errorf("%d requests succeeded, want 10, from:\n%s", n, printed)
	}
}
