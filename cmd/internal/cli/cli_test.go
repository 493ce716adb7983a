package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/check"
)

// TestMain hides any kubeconfig and pod credentials that the machine has.
func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	for _, name := range []string{"KUBECONFIG", "KUBERNETES_MASTER", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"} {
		if err := os.Unsetenv(name); err != nil {
			panic(err)
		}
	}
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	if err := os.Setenv("HOME", home); err != nil {
		panic(err)
	}
	clientcmd.RecommendedHomeFile = filepath.Join(home, ".kube", "config")
	m.Run()
}

// stream is a buffer that progress may write to while a command does.
type stream struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

type ran struct {
	code     int
	out, err string
}

func cpload(stdin string, args ...string) ran {
	var out, err stream
	code := Main(args, Process{In: strings.NewReader(stdin), Out: &out, Err: &err, Version: "v0.0.0-test"})
	return ran{code, out.text.String(), err.text.String()}
}

func (r ran) expect(t *testing.T, code int, mentions ...string) ran {
	t.Helper()
	if r.code != code {
		t.Fatalf("exit %d, want %d\n%s%s", r.code, code, r.out, r.err)
	}
	for _, text := range mentions {
		if !strings.Contains(r.out+r.err, text) {
			t.Errorf("no mention of %q in:\n%s%s", text, r.out, r.err)
		}
	}
	return r
}

func (r ran) result(t *testing.T) *bench.Result {
	t.Helper()
	var result bench.Result
	if err := json.Unmarshal([]byte(r.out), &result); err != nil {
		t.Fatalf("%v in:\n%s", err, r.out)
	}
	return &result
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const tiny = `apiVersion: cpload/v1
kind: LoadProfile
metadata: {name: tiny}
spec:
  duration: 200ms
  objects: [{name: o, resource: cm, count: 3}]
  clients: [{name: g, qps: -1, rate: 50, arrivals: uniform, requests: [{verb: get, objects: o}]}]
`

func TestRunSavesWhatItPrints(t *testing.T) {
	file := filepath.Join(t.TempDir(), "result.json")
	r := cpload(tiny, "run", "-", "--repeat", "2", "--scale", "2", "-o", "json", "--out", file).
		expect(t, exitOK, "no kubeconfig, so the target is the bundled core")
	if saved, _ := os.ReadFile(file); string(saved) != r.out {
		t.Error("the file differs from stdout")
	}
	result := r.result(t)
	if len(result.Runs) != 2 || result.Runs[0].ID == result.Runs[1].ID || result.Runs[1].Totals.Succeeded != 20 || result.Overrides["scale"] != "2" {
		t.Errorf("got %s", r.out)
	}
}

func TestThresholdsSetTheExitCode(t *testing.T) {
	cpload(tiny, "run", "-", "--threshold", "upstream-slo").expect(t, exitOK, "p99 <= 1s")
	cpload(tiny, "run", "-", "--threshold", "p50=1us").expect(t, exitThreshold, "p50")
	cpload(tiny, "run", "-", "--threshold", "verb=delete,p99=1h").expect(t, exitThreshold, "no sample")
}

func TestAClusterThatWasMeantIsNeverReplacedByTheCore(t *testing.T) {
	empty := write(t, "empty", "")
	unset := write(t, "unset", "apiVersion: v1\nkind: Config\ncontexts: [{name: prod, context: {cluster: c}}]\n")
	for mention, args := range map[string][]string{
		"--yes shows":            {"--yes"},
		"--target cluster shows": {"--target", "cluster"},
		"--kubeconfig shows":     {"--kubeconfig", empty},
		`no context "prod"`:      {"--context", "prod"},
		"no current context":     {"--kubeconfig", unset},
		"gives no server":        {"--kubeconfig", unset, "--context", "prod"},
		"no such file":           {"--kubeconfig", empty + "-missing"},
		"only in a pod":          {"--in-cluster"},
	} {
		cpload("", append([]string{"run"}, args...)...).expect(t, exitCouldNotRun, mention)
	}
	t.Setenv("KUBECONFIG", empty+"-missing")
	cpload("", "run").expect(t, exitCouldNotRun, "$KUBECONFIG shows")
	cpload("", "cleanup", "--yes").expect(t, exitCouldNotRun, "no cluster to clean")
	cpload(tiny, "run", "-", "--target", "core", "--yes", "--dry-run").expect(t, exitOK, "the bundled core", "3 configmaps", "50 requests/s")
}

func TestBadUsageSaysHowToMendIt(t *testing.T) {
	for mention, args := range map[string][]string{
		"did you mean --duration":   {"run", "--duraton", "1s"},
		`"abc" is not a number`:     {"run", "--qps", "abc"},
		"its unit, such as 30s":     {"run", "--duration", "5"},
		"--out saves the result":    {"run", "-o", "result.json"},
		"is a cpload result":        {"import", "audit", "../../../bench/testdata/v1/result.json"},
		"mixed":                     {"run", "mixd"},
		"cannot read nothing.yaml":  {"run", "nothing.yaml"},
		"one argument too many":     {"run", "a", "b"},
		"--context is for a":        {"run", "--max-requests-inflight", "5", "--context", "x"},
		"--target cluster is for a": {"run", "--core-config", "x", "--target", "cluster"},
		"--context is empty":        {"run", "--context", ""},
		"cluster or core":           {"run", "--target", "both"},
		"--scale":                   {"run", "--scale", "-1"},
		"--repeat":                  {"run", "--repeat", "0"},
		"table":                     {"run", "-o", "xml"},
		"not a namespace's name":    {"run", "-n", "../x"},
		`did you mean "configmaps"`: {"run", write(t, "p.yaml", strings.Replace(tiny, "cm", "confgmaps", 1))},
		"p.yaml:5":                  {"profiles", "validate", write(t, "p.yaml", strings.Replace(tiny, "200ms", "30", 1))},
		"did you mean list?":        {"profiles", "lst"},
		"list, show, validate":      {"profiles", "xyzzy"},
		"did you mean run?":         {"rnu", "--yes"},
		`no command "nope"`:         {"help", "nope"},
		"--scale multiplies":        {"run", "--rate", "5"},
		"-o html > report.html":     {"run", "--out", "report.html"},
		"--namespace is empty":      {"cleanup", "-n", "", "--yes"},
		"--run-id is empty":         {"cleanup", "--run-id", ""},
	} {
		cpload("", args...).expect(t, exitUsage, mention)
	}
}

func TestThePlanCountsUpkeepAndRepeats(t *testing.T) {
	deletes := strings.NewReplacer("200ms", "10m", "count: 3", "size: 500Ki", "verb: get", "verb: delete").Replace(tiny)
	// Upkeep makes each of the 30,000 objects that are deleted.
	cpload(deletes, "run", "-", "--dry-run", "--repeat", "2").expect(t, exitOK, "50/s of pool upkeep", "28.7 GiB written")
}

func TestAnUnwritableResultFailsBeforeAnyLoad(t *testing.T) {
	r := cpload("", "run", "--out", filepath.Join(t.TempDir(), "missing", "r.json")).expect(t, exitCouldNotRun, "cannot write")
	if strings.Contains(r.err, "Run ID") {
		t.Errorf("it began to run:\n%s", r.err)
	}
}

func TestErrorsCannotDriveTheTerminal(t *testing.T) {
	if r := cpload("", "run", "a\x1b[2J.yaml").expect(t, exitUsage); strings.Contains(r.err, "\x1b") {
		t.Errorf("an escape code got through: %q", r.err)
	}
}

func TestTheCleanupCommandRepeatsEveryFlagThatLeadsToTheCluster(t *testing.T) {
	var flags clusterFlags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.add(set)
	set.VisitAll(func(flag *pflag.Flag) { _ = set.Set(flag.Name, "true") }) // which every one of them takes
	got := strings.Replace(flags.cleanupCommand(&cluster{context: "true"}, "r1"), " -n ", " --namespace ", 1) + " "
	set.VisitAll(func(flag *pflag.Flag) {
		left := slices.Contains([]string{"token", "username", "password", "request-timeout", "disable-compression"}, flag.Name)
		if strings.Contains(got, " --"+flag.Name+" ") == left {
			t.Errorf("--%s should be left out: %t, in %s", flag.Name, left, got)
		}
	})
}

func TestTheCleanupCommandIsSafeToPaste(t *testing.T) {
	flags := newRunFlags(pflag.NewFlagSet("", pflag.ContinueOnError))
	if err := flags.set.Parse([]string{"--token", "secret", "--server", "https://me:secret@host", "-n", "team"}); err != nil {
		t.Fatal(err)
	}
	got := flags.cluster.cleanupCommand(&cluster{context: "it's $(here)"}, "r1")
	if want := `kubectl cpload cleanup --run-id r1 --context 'it'\''s $(here)' --server https://host -n team`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestThePlanNamesWhatIsReadOnce(t *testing.T) {
	const twice = `{apiVersion: cpload/v1, kind: LoadProfile, spec: {duration: 1s,
  objects: [{name: a, resource: namespaces, existing: true}, {name: b, resource: ns, existing: true, names: [default]}],
  clients: [{name: g, rate: 1, requests: [{verb: list, objects: a}, {verb: get, objects: b}, {verb: get, path: /readyz}]},
    {name: h, rate: 1, requests: [{verb: get, path: /readyz}]}]}}`
	r := cpload(twice, "run", "-", "--target", "core", "--dry-run").expect(t, exitOK, "Reads     the existing namespaces\n          /readyz\n")
	check.Equal(t, "lines about the path", strings.Count(r.out+r.err, "/readyz"), 1)
}
