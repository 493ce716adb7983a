package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// runWith has only what the gates read: 2,000 requests in 10 s.
func runWith(p50, p99, rejectedShare float64) result.Run {
	const offered = 2000
	rejected := int64(offered * rejectedShare)
	return result.Run{Status: result.Complete, MeasuredSeconds: 10, Totals: result.Stats{
		Offered: offered, Attempts: offered, Succeeded: offered - rejected, Failed: rejected,
		Rejections: result.Rejections{result.CauseAPF: rejected},
		Latency:    result.Latency{Total: result.Histogram{Count: offered - rejected, P50Ms: p50, P90Ms: 2 * p50, P99Ms: p99}},
	}}
}

func noisyRuns(random *rand.Rand, n int, slower, noise, rejectedShare float64) *Result {
	runs := make([]result.Run, n)
	for i := range runs {
		jitter := func() float64 { return slower * math.Exp(noise*random.NormFloat64()) }
		runs[i] = runWith(10*jitter(), 40*jitter(), rejectedShare)
	}
	return &Result{Runs: runs}
}

func TestTheRuleInSimulation(t *testing.T) {
	const trials = 1000
	for name, c := range map[string]struct {
		runs          int
		slower, noise float64
		verdict       Verdict
		least, most   int
	}{
		"identical code is rarely failed":             {5, 1, 0.15, Regressed, 0, 10},
		"at the tolerance, alpha bounds false alarms": {5, 1.1, 0.15, Regressed, 0, 50},
		"half as slow again is caught when quiet":     {5, 1.5, 0.05, Regressed, 990, trials},
		"and with ten runs when noisy":                {10, 1.5, 0.15, Regressed, 950, trials},
		"a regression is rarely called tolerable":     {5, 1.15, 0.15, WithinTolerance, 0, 50},
		"quiet, identical code passes even --strict":  {5, 1, 0.02, WithinTolerance, 990, trials},
	} {
		random, got := rand.New(rand.NewPCG(3, 3)), 0
		for range trials {
			_, verdict, err := DefaultRule().judge(noisyRuns(random, c.runs, 1, c.noise, 0), noisyRuns(random, c.runs, c.slower, c.noise, 0), nil)
			if err != nil {
				t.Fatal(err)
			}
			if verdict == c.verdict {
				got++
			}
		}
		t.Logf("%s: %d of %d were %s", name, got, trials, c.verdict)
		if got < c.least || got > c.most {
			t.Errorf("%s: %d of %d were %s, want %d to %d", name, got, trials, c.verdict, c.least, c.most)
		}
	}
}

func TestSheddingLoadIsARegression(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	gates, verdict, err := DefaultRule().judge(noisyRuns(random, 5, 1, 0.02, 0), noisyRuns(random, 5, 0.3, 0.02, 0.5), nil)
	if err != nil || verdict != Regressed {
		t.Fatalf("got %s, %v", verdict, err)
	}
	want := map[string]Verdict{"p50": WithinTolerance, "p99": WithinTolerance, "goodput": Regressed, "rejected": Regressed, "failed": Regressed}
	change := map[string]float64{"p50": 0.3, "p99": 0.3, "goodput": 0.5, "rejected": 50, "failed": 50}
	for _, gate := range gates {
		if gate.Verdict != want[gate.Metric] || gate.Improved != (gate.Unit == Milliseconds) || math.Abs(*gate.Change-change[gate.Metric]) > 0.02 {
			t.Errorf("%s: %s with a change of %v", gate.Metric, gate.Verdict, *gate.Change)
		}
	}
}

func TestAGateThatCannotFailIsRefused(t *testing.T) {
	for _, c := range []struct {
		gates string
		runs  int
		ok    bool
	}{
		{"p50", 2, false}, {"p50", 3, true}, {"p50,p99", 3, false}, {"p50,p99,goodput", 4, true},
		{"all", 3, false}, {"all", 4, true}, {"p50,p99", 1, true}, {"p95", 5, false},
	} {
		rule := DefaultRule()
		rule.Gates = strings.Split(c.gates, ",")
		if err := rule.Check(c.runs, c.runs); (err == nil) != c.ok {
			t.Errorf("%s with %d runs: %v", c.gates, c.runs, err)
		}
	}
}

func TestTooLittleEvidenceGivesNoVerdict(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	gates, verdict, err := DefaultRule().judge(noisyRuns(random, 1, 1, 0, 0), noisyRuns(random, 1, 9, 0, 0), nil)
	if err != nil || verdict != NoVerdict || math.Abs(*gates[0].Change-9) > 1e-9 {
		t.Errorf("one run a side: %s, %v, %+v", verdict, err, gates)
	}
	base, candidate := noisyRuns(random, 5, 1, 0.01, 0), noisyRuns(random, 5, 9, 0.01, 0)
	base.Runs[2].Totals.Latency.Total.Count = 999
	if gates, _, _ := (Rule{Gates: []string{"p50", "p99", "goodput", "rejected"}}).judge(base, candidate, nil); gates[1].Verdict != NoVerdict || !strings.Contains(gates[1].Note, "999") {
		t.Errorf("a p99 of 999 samples: %+v", gates[1])
	}
}

func TestAGateWithoutSamplesDoesNotPassUnseen(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	base, candidate := noisyRuns(random, 5, 1, 0.01, 0), noisyRuns(random, 5, 1, 0.01, 0)
	for _, c := range []struct {
		rule Rule
		want Verdict
	}{
		{Rule{Gates: []string{"rejected"}}, WithinTolerance},
		{Rule{Gates: []string{"rejected", "p999"}}, Inconclusive},
	} {
		if _, got, err := c.rule.judge(base, candidate, nil); got != c.want {
			t.Errorf("%v: got %s, %v", c.rule.Gates, got, err)
		}
	}
	candidate.Runs[0].Totals.Latency.Total.Count = 999
	if _, got, _ := (Rule{Gates: []string{"p50", "p99", "goodput", "rejected"}, Tolerance: 10}).judge(base, candidate, nil); got != Inconclusive {
		t.Errorf("a candidate that starves the p99 is %s", got)
	}
}

// manySeries has n series of 2,000 requests. Each of its figures is noisy on its own, and the first series is slower by a factor.
func manySeries(random *rand.Rand, n int, noise, slower float64) result.Run {
	jitter := func() float64 { return math.Exp(noise * random.NormFloat64()) }
	run := runWith(10*jitter(), 40*jitter(), 0)
	run.Totals.Latency.Total.P90Ms = 20 * jitter()
	for i := range n {
		run.Series = append(run.Series, result.Series{Clients: strconv.Itoa(i), Verb: profiles.Get, Stats: runWith(10*slower*jitter(), 40*slower*jitter(), 0).Totals})
		slower = 1
	}
	return run
}

func fiveRuns(run func() result.Run) *Result {
	return &Result{Runs: []result.Run{run(), run(), run(), run(), run()}}
}

// The totals and 19 series have 40 noisy gates, and 22 more on shares and goodput that do not vary.
func TestFortyGatesInSimulation(t *testing.T) {
	const trials = 1000
	for _, c := range []struct {
		slower      float64
		least, most int
	}{{1, 0, trials / 100}, {2, trials * 9 / 10, trials}} {
		random, regressed := rand.New(rand.NewPCG(7, 7)), 0
		for range trials {
			gates, verdict, err := DefaultRule().judge(
				fiveRuns(func() result.Run { return manySeries(random, 19, 0.15, 1) }), fiveRuns(func() result.Run { return manySeries(random, 19, 0.15, c.slower) }), nil)
			if err != nil || len(gates) != 62 {
				t.Fatalf("%d gates, %v", len(gates), err)
			}
			if verdict == Regressed && (c.slower == 1 || slices.ContainsFunc(gates, func(g Gate) bool { return g.Verdict == Regressed && g.Clients == "0" })) {
				regressed++
			}
		}
		t.Logf("one series at %v times: %d of %d regressed", c.slower, regressed, trials)
		if regressed < c.least || regressed > c.most {
			t.Errorf("one series at %v times: %d of %d regressed, want %d to %d", c.slower, regressed, trials, c.least, c.most)
		}
	}
}

func TestTheTotalsHideNoRegression(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	times := func(n int64, ms float64) result.Histogram {
		ms *= math.Exp(0.01 * random.NormFloat64())
		return result.Histogram{Count: n, P50Ms: ms, P90Ms: 2 * ms, P99Ms: 3 * ms}
	}
	healthy := func() result.Run {
		run := runWith(10, 40, 0)
		run.Totals.Latency.Total, run.Stages = times(914, 25), []result.StageSpan{{Name: "main", Measured: true}}
		run.Series = []result.Series{{Stage: "main", Clients: "writers", Verb: profiles.Patch, Objects: "o", Stats: result.Stats{
			Offered: 6, Succeeded: 6, Latency: result.Latency{Total: times(6, 220)},
		}}}
		run.Watches = []result.WatchStats{{Clients: "agents", Expected: 30, Lag: times(30, 3)}}
		run.Behaviours = []result.BehaviourStats{{Clients: "operators", Timings: map[string]result.Histogram{"sync": times(4, 90)}}}
		run.Lifecycle = []result.Lifecycle{{Objects: "dbs", Name: "ready", After: result.AfterCreate, Expected: 50, Reached: 50, Latency: times(50, 300)}}
		run.Server = []result.ServerStage{{Stage: "main", CPUSeconds: new(1.0), CPUSecondsPerRequest: new(0.001), PeakMemoryBytes: new(int64(1 << 30))}}
		return run
	}
	share := int64(1)
	for want, spoil := range map[string]func(*result.Run){
		"":                                  func(*result.Run) {},
		"p50 of writers patch o in main":    func(r *result.Run) { r.Series[0].Latency.Total = times(6, 1500) },
		"failed of writers patch o in main": func(r *result.Run) { r.Series[0].Stats = result.Stats{Offered: 6, Failed: 6} },
		"p99":                               func(r *result.Run) { r.Totals.Latency.Total.P99Ms = 1490 },
		"rejected": func(r *result.Run) {
			share *= 2 // from 2% to 32%
			r.Totals.Rejections = result.Rejections{result.CauseAPF: 20 * share}
		},
		"watchLagP50 of agents": func(r *result.Run) { r.Watches[0].Lag = times(30, 9) },
		"missedEvents of agents and the threshold missedEvents <= 0": func(r *result.Run) { r.Watches[0].Missed, r.Watches[0].Lag = 30, result.Histogram{} },
		"p50 of operators sync":                func(r *result.Run) { r.Behaviours[0].Timings["sync"] = times(4, 900) },
		"unfinished of operators sync":         func(r *result.Run) { r.Behaviours[0].Unfinished = map[string]int64{"sync": 1} },
		"p50 of dbs ready after create":        func(r *result.Run) { r.Lifecycle[0].Latency = times(50, 17000) },
		"unfinished of dbs ready after create": func(r *result.Run) { r.Lifecycle[0].Reached, r.Lifecycle[0].Unfinished = 45, 5 },
		"serverCPUPerRequest":                  func(r *result.Run) { r.Server[0].CPUSecondsPerRequest = new(0.002) },
		"serverPeakMemory":                     func(r *result.Run) { r.Server[0].PeakMemoryBytes = new(int64(3 << 30)) },
	} {
		base, candidate := fiveRuns(healthy), fiveRuns(healthy)
		candidate.Profile.Spec.Thresholds = []profiles.Threshold{{MissedEvents: new(int64(0))}}
		for i := range candidate.Runs {
			spoil(&candidate.Runs[i])
		}
		gates, verdict, err := DefaultRule().judge(base, candidate, nil)
		if got := nameRegressed(gates); err != nil || got != want || verdict != map[bool]Verdict{true: WithinTolerance, false: Regressed}[want == ""] {
			t.Errorf("got %s in %q (%v), want %q", verdict, got, err, want)
		}
		base.Profile = candidate.Profile
		gates, verdict, _ = DefaultRule().judge(candidate, base, nil)
		if verdict != WithinTolerance || slices.ContainsFunc(gates, func(g Gate) bool { return g.Improved }) != (want != "") {
			t.Errorf("with %q mended: got %s, %+v", want, verdict, gates)
		}
	}
}

func TestWithinToleranceNeedsTheTail(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for _, c := range []struct {
		samples int64
		gates   string
		want    Verdict
	}{
		{99, "all", Inconclusive},
		{914, "all", WithinTolerance},
		{914, "all,p99", Inconclusive},
		{914, "p50,p99,goodput,rejected", Inconclusive},
		{914, "Rejected,goodput,p90,p50,p50", WithinTolerance},
		{914, "p50,p99", Inconclusive},
	} {
		run := func() result.Run {
			run := manySeries(random, 0, 0.01, 1)
			run.Totals.Latency.Total.Count = c.samples
			return run
		}
		rule := DefaultRule()
		rule.Gates = strings.Split(c.gates, ",")
		if _, got, err := rule.judge(fiveRuns(run), fiveRuns(run), nil); got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
