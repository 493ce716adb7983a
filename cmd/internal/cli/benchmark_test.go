package cli

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report"
)

func saved[D bench.Document](t *testing.T, path string) D {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	doc, err := bench.Read(path, data)
	if err != nil {
		t.Fatal(err)
	}
	return doc.(D)
}

func coreFile(t *testing.T, spec string) string {
	return write(t, "core.yaml", "apiVersion: cpload/v1\nkind: CoreConfig\nspec: "+spec)
}

func TestReportEqualsWhatTheRunPrinted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "result.json")
	for _, format := range report.Formats(new(bench.Result)) {
		printed := cpload(tiny, "run", "-", "-o", string(format), "--out", file).expect(t, exitOK).out
		if again := cpload("", "report", file, "-o", string(format)).expect(t, exitOK).out; again != printed || printed == "" {
			t.Errorf("%s: the run printed\n%s\nand report\n%s", format, printed, again)
		}
	}
	cpload("", "report", write(t, "cut.json", `{"apiVersion": "cpload/v1", "ki`)).expect(t, exitUsage, "cut.json", "truncated")
}

func TestABFailsACandidateThatShedsLoad(t *testing.T) {
	// With one seat, every second request finds it taken.
	base := coreFile(t, "{flowControl: {mode: none}, serviceTime: {read: 90ms}}")
	shedding := coreFile(t, "{flowControl: {mode: max-inflight, maxRequestsInflight: 1}, serviceTime: {read: 25ms}}")
	file := filepath.Join(t.TempDir(), "ab.json")
	r := cpload(tiny, "ab", "-", "--base", "core-config="+base, "--candidate", "core-config="+shedding, "--out", file).
		expect(t, exitThreshold, "regressed")
	c := saved[*bench.Comparison](t, file)
	if p50, rejected := c.Gates[0], c.Gates[slices.IndexFunc(c.Gates, func(g bench.Gate) bool { return g.Metric == "rejected" })]; p50.Candidate >= p50.Base || rejected.Verdict != bench.Regressed || len(rejected.BaseRuns) != 5 {
		t.Errorf("got %+v", c.Gates)
	}
	cpload("", "report", file).expect(t, exitOK, r.out)
}

func TestThePlanOfABSaysTheLongestItCanTake(t *testing.T) {
	ab := func(profile string, flags ...string) []string {
		return append([]string{"ab", profile, "--base", "target=core", "--candidate", "target=core", "--dry-run"}, flags...)
	}
	cpload("", ab("mixed")...).expect(t, exitOK, "up to 15 times", "at most 15, or 5m18s of load", "in turns of 500ms")
	cpload("", ab("mixed", "--budget", "10m")...).expect(t, exitOK, "up to 30 times", "within a budget of 10m0s")
	cpload("", ab("mixed", "--budget", "10m", "--repeat", "5")...).expect(t, exitUsage, "excludes --budget")
	cpload("", ab("mixed", "--budget", "0s")...).expect(t, exitUsage, "more than zero")
	// A token bucket would fill while the other side sends.
	if r := cpload("", ab("mixed", "--qps", "5", "--repeat", "6")...).expect(t, exitOK, "6, which is 2m0s of load"); strings.Contains(r.out, "turns") {
		t.Errorf("throttled clients take turns:\n%s", r.out)
	}
}

func TestACoreFlagOnOneSideKeepsTheOtherOffTheCluster(t *testing.T) {
	t.Setenv("KUBECONFIG", write(t, "kubeconfig", "not a kubeconfig: ["))
	r := cpload(tiny, "ab", "-", "--candidate", "max-requests-inflight=20", "--yes", "--dry-run").expect(t, exitOK)
	if strings.Count(r.out, "the bundled core") != 2 {
		t.Errorf("got the plans:\n%s", r.out)
	}
}

func TestSearchStopsAtAThresholdThatMatchesNothing(t *testing.T) {
	cpload(tiny, "search", "-", "--threshold", "watchLagP99=1s").expect(t, exitUsage, "matches no sample")
}

func TestCompareOfSavedRuns(t *testing.T) {
	dir := t.TempDir()
	for name, flags := range map[string][]string{
		"old-1": {"--repeat", "2"}, "old-2": {}, "other": {"--scale", "2"},
		"new": {"--repeat", "3", "--core-config", coreFile(t, "{serviceTime: {read: 300ms}}")},
	} {
		cpload(tiny, append([]string{"run", "-", "--out", filepath.Join(dir, name+".json")}, flags...)...).expect(t, exitOK)
	}
	t.Chdir(dir)
	cpload("", "compare", "old-*.json", "new.json", "--gate", "p50").expect(t, exitThreshold, "regressed")
	cpload("", "compare", "new.json", "old-1.json,old-2.json", "--gate", "p50", "--strict").expect(t, exitOK)
	cpload("", "compare", "old-*.json", "new.json").expect(t, exitUsage, "could never fail")
	cpload("", "compare", "old-2.json", "new.json").expect(t, exitOK)
	cpload("", "compare", "old-2.json", "new.json", "--strict").expect(t, exitThreshold)
	cpload("", "compare", "old-2.json", "other.json").expect(t, exitUsage, "rate")
	cpload("", "compare", "old-2.json", "absent.json").expect(t, exitUsage, "absent.json")
}

func TestSweepShowsWhatEachQPSCosts(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sweep.json")
	cpload(tiny, "sweep", "-", "--vary", "qps=20,-1", "--vary", "burst=1,10", "--out", file).expect(t, exitOK)
	var got []string
	for _, p := range saved[*bench.Sweep](t, file).Points {
		// Ten requests in 200 ms at 20 a second from a bucket of one: the last waits 270 ms.
		if p.Result.Runs[0].Totals.Latency.Throttle.MaxMs > 150 {
			p.Values = append(p.Values, "throttled")
		}
		got = append(got, strings.Join(p.Values, " "))
	}
	if want := []string{"20 1 throttled", "20 10", "-1 1", "-1 10"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadSetUpsAreRefusedBeforeAnyLoad(t *testing.T) {
	for command, mention := range map[string]string{
		"ab -":                                   "how the sides differ",
		"ab - --base qsp=5":                      "qps",
		"ab - --base qps=5 --repeat 3":           "could never fail",
		"ab - --base qps=5 --tolerance 0.1":      "10%",
		"ab - --base qps=5 --candidate qps=fast": `qps: "fast" is not a number`,
		"ab - --base out=a.json":                 "holds for the whole command",
		"sweep - --vary objects=1,2":             "params.objects",
		"sweep - --vary scale=1,0":               "scale",
		"sweep - --vary qps=5 --vary qps=6":      "twice",
		"search - --max-rate 0":                  "above zero",
		"sweep - --vary qps=5 --out=":            "--out is empty",
		"search - -o pdf":                        "markdown",
		"run - --metrics-addr 9090":              "host and a port",
	} {
		if r := cpload(tiny, strings.Fields(command)...).expect(t, exitUsage, mention); strings.Contains(r.err, "Run ID") {
			t.Errorf("%s started a run", command)
		}
	}
}

func TestLiveMetricsCountRequests(t *testing.T) {
	var out, messages stream
	done := make(chan int)
	go func() {
		// The second repetition keeps the endpoint up, with the first one's counts complete.
		done <- Main([]string{"run", "-", "--repeat", "2", "--duration", "1s", "--metrics-addr", ":0"},
			Process{In: strings.NewReader(tiny), Out: &out, Err: &messages})
	}()
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/metrics`)
	count := regexp.MustCompile(`cpload_requests_total\{clients="g",outcome="succeeded",verb="get"\} (5\d|[6-9]\d|100)\n`)
	for seen := false; ; time.Sleep(20 * time.Millisecond) {
		select {
		case <-done:
			if !seen {
				t.Fatalf("no scrape showed the first run's 50 requests:\n%s", messages.text.String())
			}
			return
		default:
		}
		messages.mu.Lock()
		url := address.FindString(messages.text.String())
		messages.mu.Unlock()
		if response, err := http.Get(url); err == nil {
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			seen = seen || count.Match(body)
		}
	}
}
