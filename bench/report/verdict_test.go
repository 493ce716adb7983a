package report

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

func serverStage(text func(string) string, endpoint string, peak int64) result.ServerStage {
	s := result.ServerStage{
		Stage: "main", Endpoint: endpoint, Seconds: 10, CPUSeconds: new(4.0), CPUSecondsPerRequest: new(0.004), StartMemoryBytes: new(peak / 2), PeakMemoryBytes: &peak,
		Etcd: &result.ServerTiming{Count: 100, MeanMs: 2},
		PriorityLevels: []result.ServerLevel{
			{Name: text("victims"), Wait: &result.ServerTiming{Count: 900, MeanMs: 0.05}, SeatLimit: new(int64(49))},
			{Name: text("floods"), Wait: &result.ServerTiming{Count: 100, MeanMs: 800}, SeatLimit: new(int64(3)), Rejected: map[string]int64{"queue-full": 7}},
		},
		Objective: []result.ServerObjective{{Kind: "get", LimitMs: 1000, Count: 1000, P99AtMostMs: 50}},
	}
	for i := range int64(3) {
		s.Samples = append(s.Samples, result.ServerSample{
			AtSeconds: float64(5 * i), ScrapeMs: 40 + float64(len(endpoint))/100, MemoryBytes: new(peak / (3 - i)), CPUs: new(0.4),
			Levels: []result.LevelSample{{Name: text("floods"), SeatsInUse: i + 1, WaitMs: float64(400 * i)}},
		})
	}
	return s
}

// replicas has what troubled lacks: the server's cost, awaits, endpoints and a violation.
func replicas(text func(string) string) *bench.Result {
	run := runOf("r", result.Series{Stage: "main", Clients: text("readers"), Verb: profiles.Get, Class: profiles.ClassRead, Stats: served(1000, 9*time.Millisecond, 0)})
	a, b := text("https://10.0.0.1:6443"), text("https://10.0.0.12:6443")
	run.Transport, run.Server = result.BuiltinTransport, []result.ServerStage{serverStage(text, a, 1<<30), serverStage(text, b, 3<<29)}
	run.FlowControl = []result.FlowStats{{Clients: text("readers"), FlowSchema: "tenants", PriorityLevel: text("victims"), Attempts: 1000}}
	run.Endpoints = []result.Endpoint{{URL: a, Stats: served(500, 4*time.Millisecond, 0)}, {URL: b, Stats: served(500, 9*time.Millisecond, 0)}}
	waited := result.NewHistogram(slices.Repeat([]time.Duration{5 * time.Second}, 10)...)
	run.Lifecycle = []result.Lifecycle{{
		Objects: text("dbs"), Name: text("ready"), After: result.AfterCreate, Expected: 100, Reached: 90, Unfinished: 10, Relisted: 2,
		Latency: result.MergeHistograms(steps(90, 400*time.Millisecond), waited), Waited: waited, Lag: steps(100, 4*time.Millisecond),
		Backlog:          []result.Backlog{{AtSeconds: 1, Waiting: 4}, {AtSeconds: 9, Waiting: 13}},
		ReachedPerSecond: new(9.0), BacklogGrowthPerSecond: new(1.0),
		Stragglers: []result.Straggler{{Object: text("ns-0/db-9"), Status: text("Ready=False (NoDisk), phase=Pending")}},
	}}
	run.Consistency = &result.Consistency{
		Checked: map[result.Guarantee]int64{result.StaleRead: 1000, result.LostWrite: 100}, Violations: map[result.Guarantee]int64{result.StaleRead: 1},
		Unchecked: map[result.Guarantee]string{result.WatchGap: text("no group watches")}, Staleness: steps(50, 3*time.Millisecond),
		Examples: []result.Violation{{Check: result.StaleRead, Object: text("ns-0/db-3"), Text: text("a get showed version 40 after 41 was acknowledged"), Requests: []result.Evidence{
			{Verb: "patch", SentSeconds: 1.2, AnsweredSeconds: 1.204, Version: text("41"), Endpoint: a, AuditID: text("6f1c0d52-8a53-4b1e-9d57-0c2f6a7e91b4")},
			{Verb: "get", SentSeconds: 1.21, AnsweredSeconds: 1.212, Version: "40", Endpoint: b, AuditID: "0b9e44d7-31aa-4c60-8f02-5d7c1be3a968"},
		}}},
	}
	r := resultOf(bench.Target{Kind: bench.Cluster, Context: "staging", Version: "v1.34.3", User: "alice"}, run)
	r.Profile.Metadata.Name, r.Labels, r.Thresholds = text("example"), map[string]string{text("build"): text("7")}, []bench.Check{}
	return r
}

// trendOf has nine results. The fifth is the first of those that are half as slow again, and the last is slower by a factor.
func trendOf(t rapid.TB, text func(string) string, last float64) *bench.Trend {
	var results []bench.Side
	for i, factor := range []float64{1, 1.02, 0.99, 1.01, 1.5, 1.52, 1.49, 1.51, 1.5 * last} {
		h := result.Histogram{Count: 1000, P50Ms: 5 * factor, P90Ms: 9 * factor, P99Ms: 20 * factor}
		stats := result.Stats{Offered: 1000, Succeeded: 1000, Attempts: 1000, Latency: result.Latency{Total: h}}
		run := runOf(strconv.Itoa(i), result.Series{Stage: "main", Clients: text("operator"), Verb: profiles.Get, Stats: stats})
		run.StartedAt = run.StartedAt.AddDate(0, 0, i)
		r := resultOf(bench.Target{Kind: bench.Cluster, Context: "staging", Version: text("v1.34.3")}, run)
		r.Labels = map[string]string{"build": text(strconv.Itoa(i))}
		results = append(results, bench.Side{Label: run.ID + ".json", Result: r})
	}
	trend, err := bench.NewTrend(bench.DefaultRule(), results...)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return trend
}

func lastLine(summary string) string {
	lines := strings.Split(strings.TrimSpace(summary), "\n")
	return lines[len(lines)-1]
}

func TestAVerdictTellsWhatNoThresholdCovers(t *testing.T) {
	const held, outside = "PASSED  1 threshold held.", "No threshold covers that "
	failing := served(1, time.Millisecond, 0)
	failing.Offered, failing.Failed, failing.Latency.Rejected = 300, 299, steps(299, time.Millisecond)
	verified := func(code string) func(*result.Run) {
		return func(r *result.Run) {
			r.Consistency = &result.Consistency{Checked: map[result.Guarantee]int64{result.StaleRead: 12}}
			r.Warn(code, "so it went")
		}
	}
	for want, spoil := range map[string]func(*result.Run){
		held: func(r *result.Run) { r.Warn(result.WarnIdleEndpoint, "b") },
		"FAILED  1 of 1 threshold did not hold: p99 <= 1s (clients g), since 299 of 300 requests (99.7%) failed, and at most 1% may " +
			"unless a threshold sets failed for them.": func(r *result.Run) { r.Totals, r.Series[0].Stats = failing, failing },
		held + " " + outside + "299 of 600 requests (49.8%) failed.": func(r *result.Run) {
			r.Series, r.Totals = append(r.Series, result.Series{Clients: "others", Stats: failing}), result.MergeStats(r.Totals, failing)
		},
		held + " " + outside + "1 of 1 failover (100%) of managers never finished.": func(r *result.Run) {
			r.Behaviours = []result.BehaviourStats{{Clients: "managers", Counts: map[string]int64{"unfinished": 1}}}
		},
		held + " " + outside + "150 of 300 requests (50.0%) succeeded only after measured time.": func(r *result.Run) { r.Totals.SucceededLate = 150 },
		held + " " + outside + "28 of 30 events (93.3%) never arrived.": func(r *result.Run) {
			r.Watches = []result.WatchStats{{Expected: 30, Missed: 28}}
		},
		held + " " + outside + "9 of 9 watches (100%) failed.": func(r *result.Run) {
			r.Watches = []result.WatchStats{{Attempts: 9, Rejections: result.Rejections{result.CauseAPF: 9}}}
		},
		held + " " + outside + "1 of 10 creates (10.0%) of dbs never reached ready.": func(r *result.Run) {
			r.Lifecycle = []result.Lifecycle{{Objects: "dbs", Name: "ready", After: result.AfterCreate, Expected: 10, Reached: 9, Unfinished: 1}}
		},
		held + " No violation of consistency in 12 checks, which cover 1 of the 7 guarantees.": verified("other"),
		"FAILED  Consistency could not be verified: so it went.":                               verified(result.WarnObjectsVanished),
		"INCONSISTENT  So it went.": verified(result.WarnTwoLeaders),
		"INVALID  So it went.":      verified(result.WarnRunsMissing),
		"FAILED  Consistency could not be verified: the load gave nothing to check; add writes and reads of one set, or a watch.": func(r *result.Run) {
			r.Consistency = &result.Consistency{}
		},
	} {
		r := resultOf(bench.Target{})
		r.Profile.Spec.Thresholds = []profiles.Threshold{{Clients: "g", P99: new(time.Second)}}
		run := runOf("r", result.Series{Stage: "main", Clients: "g", Stats: served(300, time.Millisecond, 0)})
		spoil(&run)
		r.Add(run)
		if got := lastLine(written(t, Table, r)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if _, trouble, found := strings.Cut(want, outside); found {
			side := bench.Side{Result: r}
			for _, doc := range []bench.Document{
				&bench.Comparison{Verdict: bench.WithinTolerance, Base: side, Candidate: side},
				&bench.Sweep{Points: []bench.Point{{Result: r}}}, &bench.Search{Steps: []bench.Step{{Held: true, Result: r}}},
				&bench.Trend{Verdict: bench.WithinTolerance, Points: []bench.TrendPoint{{}}, Newest: r},
			} {
				if got := lastLine(written(t, Table, doc)); !strings.HasSuffix(got, trouble) {
					t.Errorf("a %T says %s\nwant %s", doc, got, trouble)
				}
			}
		}
	}
}

func TestWhatAClosedLoopHasInFlightIsNoBacklog(t *testing.T) {
	stats := served(20, time.Second, 0)
	stats.SucceededLate = 8
	r := resultOf(bench.Target{}, runOf("r", result.Series{Clients: "loop", Stats: stats}))
	r.Profile.Spec.Clients = []profiles.Group{{Name: "loop", Concurrency: 8}}
	if got := lastLine(written(t, Table, r)); strings.Contains(got, "measured time") {
		t.Error(got)
	}
}

func TestAGroupHasOneAchievedRateEverywhere(t *testing.T) {
	r := resultOf(bench.Target{}, runOf("r",
		result.Series{Stage: "a", Clients: "steady", Verb: profiles.Get, Stats: served(70, time.Millisecond, 0)},
		result.Series{Stage: "b", Clients: "steady", Verb: profiles.Get, Stats: served(70, time.Millisecond, 0)},
		result.Series{Stage: "b", Clients: "late", Verb: profiles.Get, Stats: served(200, time.Millisecond, 0)},
		result.Series{Stage: "b", Clients: "brief", Verb: profiles.Get, Seconds: 2, Stats: served(60, time.Millisecond, 0)}))
	_, root := htmlParsed(t, r)
	_, page := htmlContent(root)
	for _, text := range []string{written(t, Table, r), written(t, Markdown, r), page} {
		text = strings.NewReplacer(" ", "", "|", "").Replace(text)
		for _, row := range []string{"asteadyget707.00/s", "bsteadyget707.00/s", "blateget20020.0/s", "bbriefget6030.0/s"} {
			if !strings.Contains(text, row) {
				t.Errorf("there is no row %s in\n%s", row, text)
			}
		}
	}
	rows := readCSV(t, written(t, CSV, r))
	if column := slices.Index(rows[0], "achieved_per_s"); rows[3][column] != "20" || rows[4][column] != "30" {
		t.Errorf("got %q", rows)
	}
}

func TestASearchOfAParameterNamesItsValue(t *testing.T) {
	r := steadyResult("s", 1, 100, time.Millisecond, 0)
	s := &bench.Search{Param: "objects", MaxScale: 64000, Confirmed: true, GaveWay: bench.LimitLatency, Steps: []bench.Step{{Scale: 1250, Offered: 10, Held: true, Result: r}}}
	if text := written(t, Table, s); !strings.Contains(lastLine(text), "in objects is at least 1,250 (objects=1250 held each time)") || strings.Contains(text, "scale") {
		t.Error(text)
	}
}

func TestAComparisonTellsWhatImprovedAndWhatStillFails(t *testing.T) {
	side := func(name string, peak int64) bench.Side {
		r := steadyResult(name, 5, 100, time.Second, 0)
		r.Profile.Spec.Thresholds, r.Target = []profiles.Threshold{{P50: new(time.Millisecond)}}, bench.Target{Kind: bench.Cluster, Version: name}
		for i := range r.Runs {
			r.Runs[i].Server = []result.ServerStage{serverStage(unchanged, "", peak)}
		}
		return bench.Side{Result: r}
	}
	c, err := bench.Compare(side("v1.32.3", 2400<<20), side("v1.34.3", 710<<20), bench.DefaultRule())
	if err != nil {
		t.Fatal(err)
	}
	const want = "WITHIN TOLERANCE  The candidate (v1.34.3) is no worse than the base (v1.32.3) by more than is allowed. " +
		"It is better in server peak memory (2.34 GiB → 710 MiB). It still fails the threshold p50 <= 1ms (520ms → 520ms)."
	if got := lastLine(written(t, Table, c)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRacesThatAProfileAsksForAreNoFailures(t *testing.T) {
	stats := served(70, time.Millisecond, 0)
	stats.Offered, stats.Failed, stats.Rejections = 100, 30, result.Rejections{result.CauseConflict: 28, result.CauseAPF: 2}
	r := resultOf(bench.Target{}, runOf("r", result.Series{Clients: "rivals", Verb: profiles.Update, Stats: stats}))
	r.Profile.Spec.Clients = []profiles.Group{{Name: "rivals", Requests: []profiles.Request{{Verb: profiles.Update, Conditional: true}}}}
	if got := lastLine(written(t, Table, r)); !strings.HasSuffix(got, "28 of 100 contended requests lost a race. No threshold covers that 2 of 100 requests (2.0%) failed.") {
		t.Error(got)
	}
}

func TestTheServersOwnTimingDoesNotVouchForASlowRun(t *testing.T) {
	for each, doubted := range map[time.Duration]bool{9 * time.Millisecond: false, 3 * time.Second: true} {
		run := runOf("r", result.Series{Stage: "main", Verb: profiles.Get, Stats: served(100, each, 0)})
		run.Server = []result.ServerStage{serverStage(unchanged, "", 1<<30)}
		if text := written(t, Table, resultOf(bench.Target{}, run)); strings.Contains(text, "only by the server's own timing") != doubted {
			t.Error(text)
		}
	}
}

func TestAComparisonOfNamedGatesVouchesOnlyForThem(t *testing.T) {
	side := func(name string) bench.Side { return bench.Side{Result: steadyResult(name, 5, 100, time.Second, 0)} }
	c, err := bench.Compare(side("a"), side("b"), bench.Rule{Gates: []string{"p50", "goodput"}, Tolerance: 10})
	if err != nil {
		t.Fatal(err)
	}
	if got := lastLine(written(t, Table, c)); !strings.HasSuffix(got, "than is allowed in overall p50 and goodput; nothing else was judged.") {
		t.Error(got)
	}
}

func TestATailThatWasNotJudgedIsNotShownBesideAVerdict(t *testing.T) {
	for _, c := range []struct {
		runs, samples int
		shown         bool
	}{{5, 20, false}, {5, 100, true}, {1, 100, true}} {
		side := func(name string) bench.Side {
			return bench.Side{Result: steadyResult(name, c.runs, c.samples, time.Second, 0)}
		}
		comparison, err := bench.Compare(side("a"), side("b"), bench.DefaultRule())
		if err != nil {
			t.Fatal(err)
		}
		if summary := written(t, Table, comparison); strings.Contains(summary, "(p9") != c.shown {
			t.Errorf("with %d runs of %d samples:\n%s", c.runs, c.samples, summary)
		}
	}
}
