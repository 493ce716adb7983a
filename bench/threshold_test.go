package bench

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

func samples(n int, d time.Duration) result.Histogram {
	return result.NewHistogram(slices.Repeat([]time.Duration{d}, n)...)
}

func series(clients string, verb profiles.Verb, total, rejected result.Histogram) result.Series {
	all := total.Count + rejected.Count
	return result.Series{Stage: "main", Clients: clients, Verb: verb, Class: verb.Class(), Stats: result.Stats{
		Offered: all, Attempts: all, Succeeded: total.Count, Failed: rejected.Count,
		Rejections: result.Rejections{result.CauseAPF: rejected.Count}, Latency: result.Latency{Total: total, Rejected: rejected},
	}}
}

func limitedBy(thresholds ...profiles.Threshold) *profiles.Profile {
	return &profiles.Profile{Spec: profiles.Spec{Thresholds: thresholds}}
}

func TestThresholds(t *testing.T) {
	const ms = time.Millisecond
	run := result.Run{
		Series: []result.Series{
			series("quick", profiles.Get, samples(1000, ms), result.Histogram{}),
			series("shed", profiles.Patch, samples(10, 500*ms), samples(990, ms/10)),
			series("queued", profiles.List, samples(90, ms), samples(10, 15*time.Second)),
			series("refused", profiles.Create, result.Histogram{}, samples(10, ms)),
		},
		Watches: []result.WatchStats{{Clients: "quick", Expected: 10, Missed: 1, Lag: samples(9, 50*ms)}, {Clients: "seen", Expected: 200, Lag: samples(200, 50*ms)}, {Clients: "idle"}},
	}
	for text, want := range map[string]bool{
		"clients=quick,p99=2ms":           true,
		"clients=quick,max=900us":         false,
		"clients=shed,p50=100ms":          false, // fast refusals do not help
		"clients=queued,p50=2ms":          false, // a tenth failed
		"clients=queued,p99=1s":           false, // slow ones cannot hide
		"clients=refused,p99=1s":          false,
		"class=read,p90=2ms":              true,
		"verb=delete,p99=1h":              false,
		"verb=delete,failed=100%":         false,
		"stage=other,p99=1h":              false,
		"clients=queued,failed=10%":       true,
		"clients=queued,rejected=9.9%":    false,
		"clients=seen,watchLagP99=51ms":   true,
		"clients=seen,watchLagP99=49ms":   false,
		"clients=quick,watchLagP99=1h":    false, // a missed event is slower than any limit
		"missedEvents=1":                  true,
		"missedEvents=0":                  false,
		"clients=idle,missedEvents=0":     false,
		"clients=idle,watchLagP99=1000ms": false,
	} {
		threshold, err := profiles.ParseThreshold(text)
		if err != nil {
			t.Fatal(err)
		}
		if checks := checkRuns(limitedBy(threshold), []result.Run{run}); len(checks) != 1 || checks[0].Passed != want {
			t.Errorf("%s: got %+v, want passed=%v", text, checks, want)
		}
	}
}

func TestAThresholdMustHoldInEveryRun(t *testing.T) {
	runOf := func(h result.Histogram) result.Run {
		return result.Run{Series: []result.Series{series("g", profiles.Get, h, result.Histogram{})}}
	}
	thresholds := limitedBy(profiles.Threshold{P50: new(10 * time.Millisecond)})
	good := runOf(samples(1000, time.Millisecond))
	for _, bad := range []result.Run{runOf(samples(1, time.Second)), runOf(result.Histogram{})} {
		if check := checkRuns(thresholds, []result.Run{good, bad, good})[0]; check.Passed {
			t.Errorf("passed: %+v", check)
		}
	}
}

func TestOutcomePrecedence(t *testing.T) {
	invalid := func(code string) result.Run {
		return result.Run{Status: result.Invalid, Warnings: []result.Warning{{Code: code}}}
	}
	behind, nothing, failed := invalid(result.WarnFellBehind), invalid(result.WarnNothingSucceeded), []Check{{Passed: true}, {}}
	for want, result := range map[Outcome]Result{
		Interrupted:      {Runs: []result.Run{behind, {Status: result.Interrupted}}, Thresholds: failed},
		FellBehind:       {Runs: []result.Run{nothing, behind}, Thresholds: failed},
		ThresholdFailed:  {Runs: []result.Run{nothing}, Thresholds: failed},
		NothingSucceeded: {Runs: []result.Run{{Status: result.Complete}, nothing}},
		Passed:           {Runs: []result.Run{{Status: result.Complete}}, Thresholds: failed[:1]},
	} {
		if got := result.Outcome(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func checkOf(t *testing.T, text string, run result.Run) Check {
	t.Helper()
	threshold, err := profiles.ParseThreshold(text)
	if err != nil {
		t.Fatal(err)
	}
	return checkRun(limitedBy(threshold), run)[0]
}

func TestWhatNeverEndedIsSlowerThanAnyLimit(t *testing.T) {
	const ms = time.Millisecond
	requests := func(answered, waited result.Histogram, shed int64) result.Run {
		s := series("g", profiles.Get, result.MergeHistograms(answered, waited), result.Histogram{})
		s.Offered, s.Succeeded, s.Failed, s.Unsent, s.Latency.Unanswered = s.Offered+shed, answered.Count, waited.Count, shed, waited
		return result.Run{Series: []result.Series{s}}
	}
	timedOut, shed := requests(samples(15, ms), samples(135, 500*ms), 0), requests(samples(98, ms), result.Histogram{}, 2)
	barelyShed := requests(samples(99, ms), result.Histogram{}, 1)
	withoutWaits := requests(samples(15, ms), samples(135, 500*ms), 0)
	withoutWaits.Series[0].Latency.Unanswered = result.Histogram{}
	// The drain cut off 40 after 2 ms. The median of all is then the 50th of those that were answered.
	cutOff := requests(result.MergeHistograms(samples(30, ms), samples(30, 900*ms)), samples(40, 2*ms), 0)
	watched := result.Run{Watches: []result.WatchStats{{Expected: 30, Missed: 28, Lag: samples(2, 6*ms)}}}
	timed := result.Run{
		Behaviours: []result.BehaviourStats{
			{Clients: "quick", Timings: map[string]result.Histogram{"sync": samples(1000, ms)}},
			{Clients: "stuck", Timings: map[string]result.Histogram{"sync": samples(3, ms)}, Unfinished: map[string]int64{"sync": 1, "failover": 1},
				Counts: map[string]int64{"unsynced": 1}},
			{Clients: "late", Timings: map[string]result.Histogram{"sync": samples(41, ms)}, Unfinished: map[string]int64{"sync": 9}},
		},
		Lifecycle: []result.Lifecycle{
			{Objects: "dbs", Name: "ready", After: result.AfterChange, Expected: 5000, Reached: 5000, Latency: samples(5000, ms)},
			{
				Objects: "dbs", Name: "ready", After: result.AfterCreate, Expected: 10, Reached: 9, Unfinished: 1,
				Latency: result.MergeHistograms(samples(9, 300*ms), samples(1, time.Second)), Waited: samples(1, time.Second),
			},
		},
	}
	for _, c := range []struct {
		run               result.Run
		limit             string
		observed          float64
		passed, unbounded bool
	}{
		{timedOut, "p99=1s", 500, false, true},
		{withoutWaits, "p99=1s", 500, false, true},
		{shed, "p99=1h", 1, false, true},
		{shed, "p90=2ms", 1, false, false},
		{barelyShed, "p90=2ms", 1, true, false},
		{cutOff, "p50=10ms", 900, false, false},
		{watched, "watchLagP99=1s", 6, false, true},
		{timed, "clients=quick,timing=sync,p99=2ms", 1, true, false},
		{timed, "timing=sync,p99=1h", 1, false, true},
		{timed, "timing=failover,max=1h", 0, false, true},
		{timed, "timing=round,max=1h", 0, false, false},
		{timed, "objects=dbs,timing=ready,p50=1s", 300, false, false},
		{timed, "objects=dbs,timing=ready,p99=1h", 1000, false, true},
	} {
		got := checkOf(t, c.limit, c.run)
		if got.Passed != c.passed || got.Unbounded != c.unbounded || math.Abs(got.Observed-c.observed) > c.observed/500 || (got.Note == "") != c.passed {
			t.Errorf("%s: got %+v, want %+v", c.limit, got, []any{c.observed, c.passed, c.unbounded})
		}
	}
	if got := checkOf(t, "clients=late,timing=sync,max=1h", timed); !strings.HasPrefix(got.Note, "9 of 50 ") {
		t.Errorf("clients that never started: got %+v, want 9 of 50", got)
	}
}

func TestAchievedCountsOnlyWhatSucceededInItsStage(t *testing.T) {
	run := result.Run{Series: []result.Series{series("g", profiles.Get, samples(98, time.Millisecond), samples(2, time.Millisecond))}}
	run.Series[0].SucceededAfterStage = 3
	if c := checkOf(t, "achieved=95%", run); !c.Passed || c.Name != "achieved >= 95%" || checkOf(t, "achieved=95.1%", run).Passed {
		t.Errorf("got %+v", c)
	}
}

func TestAMissingFigureOfMemoryFails(t *testing.T) {
	a, b := result.ServerStage{Stage: "a", PeakMemoryBytes: new(int64(1 << 30))}, result.ServerStage{Stage: "b", PeakMemoryBytes: new(int64(3 << 30))}
	for _, c := range []struct {
		limit     string
		server    []result.ServerStage
		endpoints int
		passed    bool
	}{
		{"3Gi", []result.ServerStage{a, b}, 0, true},
		{"2Gi", []result.ServerStage{a, b}, 0, false},
		{"2Gi,stage=a", []result.ServerStage{a, b}, 0, true},
		{"9Gi", []result.ServerStage{a}, 0, false},
		{"9Gi", []result.ServerStage{a, {Stage: "b", Restarted: true}}, 0, false},
		{"9Gi", []result.ServerStage{a, a, b}, 2, false},
		{"9Gi", nil, 0, false},
	} {
		run := result.Run{
			Stages: []result.StageSpan{{Name: "warm-up"}, {Name: "a", Measured: true}, {Name: "b", Measured: true}},
			Server: c.server, Endpoints: make([]result.Endpoint, c.endpoints),
		}
		if got := checkOf(t, "serverPeakMemory="+c.limit, run); got.Passed != c.passed {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestALimitThatStoppedTheLoadFails(t *testing.T) {
	r := &Result{}
	r.Profile.Spec.Thresholds = []profiles.Threshold{{P99: new(time.Hour)}, {P50: new(time.Hour), P99: new(time.Hour)}}
	run := result.Run{Status: result.Complete, Series: []result.Series{series("g", profiles.Get, samples(9, time.Second), result.Histogram{})}}
	r.Add(run)
	run.Aborted = &result.Abort{Threshold: 1, Metric: "p99", Evidence: "the evidence"}
	r.Add(run)
	if broken := r.brokenChecks(); len(broken) != 1 || r.Thresholds[2].Passed || !strings.Contains(broken[0].Note, "the evidence") || !r.Outcome().Failed() {
		t.Errorf("got %+v", r.Thresholds)
	}
}

func TestAddingARunDoesNotJudgeTheEarlierOnesAgain(t *testing.T) {
	r := &Result{}
	r.Profile.Spec.Thresholds = []profiles.Threshold{{P99: new(time.Second)}}
	run := result.Run{Series: []result.Series{series("g", profiles.Get, samples(9, time.Millisecond), result.Histogram{})}}
	early := testing.AllocsPerRun(2, func() { r.Add(run) })
	for range 100 {
		r.Add(run)
	}
	if late := testing.AllocsPerRun(2, func() { r.Add(run) }); late > 2*early {
		t.Errorf("adding a run took %v allocations at first, and %v after a hundred", early, late)
	}
}

func TestALimitOnTimeAlsoBoundsFailures(t *testing.T) {
	const ms = time.Millisecond
	erring := series("g", profiles.Get, samples(20, ms), samples(980, ms))
	racing := series("rivals", profiles.Update, samples(500, ms), samples(500, ms))
	racing.Rejections = result.Rejections{result.CauseConflict: 500}
	refusedCreates := series("users", profiles.Create, samples(20, ms), samples(980, ms))
	refusedCreates.Objects = "dbs"
	run := result.Run{Status: result.Complete, Series: []result.Series{erring, racing, refusedCreates}, Lifecycle: []result.Lifecycle{
		{Objects: "dbs", Name: "ready", After: result.AfterCreate, Expected: 20, Reached: 20, Latency: samples(20, ms)},
	}}
	for limits, want := range map[string]Outcome{
		"clients=g,p99=1s":                                         ThresholdFailed,
		"clients=g,p99=1s clients=g,failed=99%":                    Passed,
		"clients=g,p99=1s verb=get,achieved=1%":                    Passed,
		"clients=g,p99=1s clients=rivals,failed=99%":               ThresholdFailed,
		"clients=rivals,p99=1s":                                    Passed,
		"objects=dbs,timing=ready,p99=1s":                          ThresholdFailed,
		"objects=dbs,timing=ready,p99=1s verb=create,rejected=99%": Passed,
	} {
		r := new(Result)
		r.Profile.Spec.Clients = []profiles.Group{{Name: "rivals", Requests: []profiles.Request{{Verb: profiles.Update, Conditional: true}}}}
		for text := range strings.FieldsSeq(limits) {
			threshold, err := profiles.ParseThreshold(text)
			if err != nil {
				t.Fatal(err)
			}
			r.Profile.Spec.Thresholds = append(r.Profile.Spec.Thresholds, threshold)
		}
		if r.Add(run); r.Outcome() != want || want != Passed && !strings.Contains(Why(r), "980 of 1,000 requests (98.0%) failed") {
			t.Errorf("%s: got %s (%s)", limits, r.Outcome(), Why(r))
		}
	}
}

// Four slots work for 6 s at 5 ms a request, but for one stall.
func TestAClosedLoopIsHeldAgainstTime(t *testing.T) {
	for _, c := range []struct {
		stall       time.Duration
		concurrency int
		observed    float64
	}{
		{5 * time.Second, 4, 4940}, // a hundredth of the 6 s is spared
		{1050 * time.Millisecond, 4, 5},
		{5 * time.Second, 0, 5}, // an open loop has a sample for every request that fell due
	} {
		quick := samples(4*int((6*time.Second-c.stall)/(5*time.Millisecond)), 5*time.Millisecond)
		run := result.Run{Series: []result.Series{series("g", profiles.Get, result.MergeHistograms(quick, samples(4, c.stall)), result.Histogram{})}}
		profile := limitedBy(profiles.Threshold{P99: new(time.Second)})
		profile.Spec.Clients = []profiles.Group{{Name: "g", Concurrency: c.concurrency}}
		if got := checkRun(profile, run)[0]; got.Passed != (c.observed < 1000) || math.Abs(got.Observed-c.observed) > c.observed/500 {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestWhatCouldNotBeCountedFailsItsLimit(t *testing.T) {
	uncounted := result.Uncounted{Count: 3, Reason: "the selector varies"}
	run := result.Run{
		Watches:   []result.WatchStats{{Expected: 9, Lag: samples(9, time.Millisecond), Uncounted: uncounted}},
		Lifecycle: []result.Lifecycle{{Objects: "dbs", Name: "ready", After: result.AfterChange, Uncounted: uncounted}},
	}
	for _, limit := range []string{"missedEvents=0", "watchLagP99=1s", "objects=dbs,timing=ready,p99=1s"} {
		if got := checkOf(t, limit, run); got.Passed || got.Samples != 0 || !strings.Contains(got.Note, "the selector varies") {
			t.Errorf("%s: got %+v", limit, got)
		}
	}
}

func TestUpstreamsObjectiveIsForEachBuiltInResourceAndVerb(t *testing.T) {
	of := func(verb profiles.Verb, resource string, n int, took time.Duration) result.Series {
		s := series("c", verb, samples(n, took), result.Histogram{})
		s.Resource, s.BuiltIn = resource, !strings.HasSuffix(resource, ".com")
		return s
	}
	const slow = 3 * time.Second
	common := of(profiles.Patch, "leases", 660, time.Millisecond)
	for name, c := range map[string]struct {
		series []result.Series
		blamed string
	}{
		"a rare resource":         {[]result.Series{common, of(profiles.Patch, "secrets", 6, slow)}, "the worst is patch secrets"},
		"a rare verb":             {[]result.Series{common, of(profiles.Create, "leases", 6, slow)}, "the worst is create leases"},
		"one never sent":          {[]result.Series{common, of(profiles.Create, "leases", 0, slow)}, ""},
		"a deletecollection":      {[]result.Series{common, of(profiles.DeleteCollection, "leases", 60, slow)}, ""},
		"a custom resource":       {[]result.Series{common, of(profiles.Patch, "widgets.example.com", 60, slow)}, ""},
		"a custom resource alone": {[]result.Series{of(profiles.Patch, "widgets.example.com", 60, slow)}, "the worst is patch widgets.example.com"},
	} {
		limit := profiles.Threshold{Class: profiles.ClassMutating, Upstream: true, P99: new(time.Second)}
		if got := checkRun(limitedBy(limit), result.Run{Series: c.series}); len(got) != 1 || got[0].Passed != (c.blamed == "") || got[0].Note != c.blamed {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
