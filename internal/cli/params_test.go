package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/pflag"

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
		"--raw readyz":                      "start it with one slash",
		"pods --rate 5 --concurrency 2":     "pass one of them",
		"pods --concurrency 0":              "above zero",
		"pods -l a=(":                       "not a selector",
		"pods --target core --endpoint x:1": "for a cluster",
	} {
		cpload("", strings.Fields("get "+args)...).expect(t, exitUsage, says)
	}
}

func TestTheProfileThatGetPrintsRuns(t *testing.T) {
	printed := cpload("", "get", "ns/default", "--rate", "50", "--duration", "200ms", "--print-profile").expect(t, exitOK).out
	if n := cpload(printed, "run", "-", "-o", "json").expect(t, exitOK).result(t).Runs[0].Totals.Succeeded; n != 10 {
		t.Errorf("%d requests succeeded, want 10, from:\n%s", n, printed)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("qps=5")
	f.Add("params.a=b=c")
	f.Add("--label= k = v")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseSetting("vary", text); err == nil {
			_, _ = newRunFlags(pflag.NewFlagSet("run", pflag.ContinueOnError)).with(s) // it must not panic
		}
		labels, _ := parseLabels([]string{text})
		for key, value := range labels {
			if strings.ContainsFunc(key+value, unicode.IsControl) {
				t.Errorf("a label holds a control character: %q", text)
			}
		}
	})
}
