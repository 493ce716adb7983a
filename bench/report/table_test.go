package report

import (
	"flag"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"charm.land/lipgloss/v2"
	"pgregory.net/rapid"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// steps is n samples that rise evenly to top.
func steps(n int, top time.Duration) result.Histogram {
	samples := make([]time.Duration, n)
	for i := range samples {
		samples[i] = top * time.Duration(i+1) / time.Duration(n)
	}
	return result.NewHistogram(samples...)
}

func served(n int, server, throttle time.Duration) result.Stats {
	const schedule = 400 * time.Microsecond
	return result.Stats{
		Offered: int64(n), Succeeded: int64(n), Attempts: int64(n), Bytes: int64(n) * 1500,
		Latency: result.Latency{
			Total: steps(n, server+throttle+schedule), Server: steps(n, server), Throttle: steps(n, throttle),
			Schedule: steps(n, schedule), Backoff: steps(n, 0), Pool: steps(n, 0),
		},
	}
}

func runOf(id string, series ...result.Series) result.Run {
	run := result.Run{
		ID: id, Status: result.Complete, StartedAt: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC),
		Series: series, Totals: result.MergeStats(fold.Map(series, func(s result.Series) result.Stats { return s.Stats })...),
	}
	for _, stage := range fold.By(series, func(s result.Series) string { return s.Stage }) {
		run.Stages = append(run.Stages, result.StageSpan{Name: stage[0].Stage, Measured: true, Seconds: 10})
		run.MeasuredSeconds += 10
	}
	return run
}

func resultOf(target bench.Target, runs ...result.Run) *bench.Result {
	return &bench.Result{
		APIVersion: profiles.APIVersion, Kind: "Result", Target: target, Runs: runs,
		Profile: profiles.Profile{Metadata: profiles.Metadata{Name: "example"}},
	}
}

// troubled has every section. Each name and message in it goes through text.
func troubled(text func(string) string) *bench.Result {
	writes := served(900, 800*time.Millisecond, 50*time.Millisecond)
	writes.Offered, writes.Failed, writes.Unsent, writes.Attempts, writes.SucceededLate = 1000, 99, 1, 999, 12
	writes.SucceededAfterStage = 12
	writes.Rejections = result.Rejections{result.CauseAPF: 97, result.Cause(text("webhook-denied")): 2}
	writes.UnsentBy = map[string]int64{text("backlog"): 1}
	writes.Latency.Rejected = steps(99, 15*time.Second)
	controllers := text("controllers")
	run := runOf(text("k3x9q2"),
		result.Series{Stage: text("ramp"), Clients: controllers, Verb: profiles.Get, Stats: served(1000, 9*time.Millisecond, 0)},
		result.Series{Stage: text("peak"), Clients: controllers, Verb: profiles.Get, Stats: served(2000, 90*time.Millisecond, 0)},
		result.Series{Stage: text("peak"), Clients: controllers, Verb: profiles.Verb(text("patch")), Stats: writes},
		result.Series{Stage: text("peak"), Clients: text("dashboards-of-every-team-in-the-eastern-region-2"), Verb: profiles.List},
	)
	run.Causes = []result.CauseDetail{
		{Cause: result.CauseAPF, Codes: map[int]int64{429: 100}, Samples: []string{text("Too many requests, please try again later.")}},
		{Cause: "webhook-denied", Codes: map[int]int64{400: 1, 403: 1}, Samples: []string{
			text(`admission webhook "policy.example.com" denied the request: every ConfigMap needs an owner label and a cost centre`),
		}},
	}
	run.FlowControl = []result.FlowStats{{Clients: controllers, FlowSchema: text("global-default"), PriorityLevel: text("global-default"), Attempts: 3999, Rejected: 97}}
	run.Watches = []result.WatchStats{
		{
			Clients: controllers, Opened: 20, Events: 17999, Expected: 18000, Missed: 1, Restarts: 2, Expired: 1,
			Rejections: result.Rejections{result.CauseAPF: 3}, Lag: steps(500, 120*time.Millisecond),
		},
		{Clients: text("idle"), Opened: 5},
	}
	run.Pools = []result.PoolStats{{Objects: text("config"), Capacity: 200, Deleted: 40}, {Objects: "untouched", Capacity: 10}}
	run.Warnings = []result.Warning{{Code: text("few-samples"), Message: text("A message that is long enough to need a second line is wrapped at a space, under its own first word.")}}
	r := resultOf(bench.Target{
		Kind: bench.Cluster, Context: text("staging"), Server: text("https://staging.example.com:6443"),
		Version: text("v1.34.3"), User: text("alice"), Namespace: text("team-a"),
	}, run)
	r.Profile.Metadata.Name = text("example")
	r.Overrides = map[string]string{"scale": "2", text("qps"): text("50")}
	r.Thresholds = []bench.Check{
		{Name: text("p99 <= 1s (class mutating)"), Unit: bench.Milliseconds, Limit: 1000, Observed: 842, Samples: 900, Note: text("100 of 1,000 requests (10.0%) failed, and at most 1% may unless a threshold sets failed for them")},
		{Name: "failed <= 5%", Unit: bench.Percent, Limit: 5, Observed: 2.5, Samples: 4000, Passed: true},
		{Name: "p99 <= 30s (verb list)", Unit: bench.Milliseconds, Limit: 30000, Note: "No request matched."},
	}
	return r
}

func unchanged(s string) string { return s }

func render(t rapid.TB, r *bench.Result, s Style) string {
	var out strings.Builder
	if err := s.Write(&out, r, Table); err != nil {
		t.Fatalf("%v", err)
	}
	return out.String()
}

func TestGoldenSummaries(t *testing.T) {
	core := bench.Target{Kind: bench.Core, Version: "v1.37.2", User: "cpload", Modelled: true}
	throttled := func(id string, wait time.Duration) result.Run {
		return runOf(id, result.Series{Stage: "main", Clients: "operator", Verb: profiles.Get, Stats: served(100, 2*time.Millisecond, wait)})
	}
	quick := resultOf(bench.Target{Kind: bench.Cluster, Context: "staging", Version: "v1.34.3"}, throttled("only", 0))
	quick.Quick, quick.Runs[0].Server = true, []result.ServerStage{serverStage(unchanged, "", 1<<30)}
	for name, r := range map[string]*bench.Result{
		"troubled": troubled(unchanged),
		"repeated": resultOf(core, throttled("first", 2*time.Second), throttled("second", 4*time.Second)),
		"quick":    quick,
		"nothing":  resultOf(core, result.Run{Status: result.Interrupted}),
	} {
		t.Run(name, func(t *testing.T) {
			got, path := render(t, r, Style{}), "testdata/"+name+".txt"
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || got != string(want) {
				t.Errorf("the summary differs from %s (%v); -update rewrites it:\n%s", path, err, got)
			}
		})
	}
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

func TestColourChangesNoText(t *testing.T) {
	r := troubled(unchanged)
	coloured, bare := render(t, r, Style{Color: true}), render(t, r, Style{})
	if coloured == bare || colourCode.ReplaceAllString(coloured, "") != bare {
		t.Errorf("want the plain summary with colour added, got:\n%s", coloured)
	}
}

// hostile draws text that is long, wide, or made to act on a terminal.
var hostile = rapid.Map(rapid.SliceOfN(rapid.OneOf(rapid.StringN(0, 8, -1), rapid.SampledFrom([]string{
	"\x1b[2J", "\x1b]0;title\a", "\u009b31m", "\u202e", "\u2066", "\r", "\n", "\t", "\xff", "\x7f", " ", "❤️", "👩‍🚀", "e\u0301",
	strings.Repeat("界", 60), strings.Repeat("x", 150), strings.Repeat("word ", 30),
})), 0, 4), func(parts []string) string { return strings.Join(parts, "") })

const neverPrinted = "\x1b\a\r\t\x7f\u009b\u202e\u2066"

// fits spares the last line, which is the whole verdict however long that is.
func fits(t rapid.TB, summary string) {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(summary, "\n"), "\n")
	for i, line := range lines {
		if lipgloss.Width(line) > 100 && i < len(lines)-1 || strings.ContainsAny(line, neverPrinted) {
			t.Fatalf("a line of %d columns: %q", lipgloss.Width(line), line)
		}
	}
}

func TestAnyResultFitsAndStaysText(t *testing.T) {
	sample := troubled(unchanged).Runs[0]
	rapid.Check(t, func(t *rapid.T) {
		r := troubled(func(string) string { return hostile.Draw(t, "text") })
		n := rapid.Int64Range(0, math.MaxInt64/4).Draw(t, "count")
		huge := sample
		huge.Totals.Offered, huge.Totals.Failed, huge.Totals.Succeeded, huge.Totals.Bytes = 2*n, n, n, n
		huge.Watches = []result.WatchStats{{Clients: "many", Opened: n, Events: n, Missed: n, Restarts: n, Expired: n, Lag: sample.Totals.Latency.Total}}
		r.Runs = append(r.Runs, huge)
		fits(t, render(t, r, Style{}))
	})
}

func TestTheVerdictFollowsTheExitCodes(t *testing.T) {
	behind, nothing := result.Warning{Code: result.WarnFellBehind, Message: "late"}, result.Warning{Code: result.WarnNothingSucceeded, Message: "none"}
	for _, c := range []struct {
		status  result.Status
		warning result.Warning
		passed  bool
		want    string
	}{
		{result.Complete, result.Warning{}, true, "PASSED"},
		{result.Complete, result.Warning{}, false, "FAILED"},
		{result.Interrupted, behind, false, "INTERRUPTED"},
		{result.Invalid, behind, false, "INVALID  Run 2: late"},
		{result.Invalid, result.Warning{Code: "unauthorized", Message: "401"}, false, "INVALID  Run 2: 401"},
		{result.Invalid, nothing, false, "FAILED"},
		{result.Invalid, nothing, true, "INVALID  Run 2: none"},
	} {
		sound := result.Run{Status: result.Complete}
		r := resultOf(bench.Target{}, sound, result.Run{Status: c.status, Warnings: []result.Warning{c.warning}}, sound)
		r.Thresholds = []bench.Check{{Passed: c.passed}}
		lines := strings.Split(strings.TrimSpace(render(t, r, Style{})), "\n")
		if got := lines[len(lines)-1]; !strings.HasPrefix(got, c.want) || !strings.HasPrefix(lines[0], c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
