package bench

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/load/result"
)

// runWith has only what the gates read: 2,000 requests in 10 s.
func runWith(p50, p99, rejectedShare float64) result.Run {
	const offered = 2000
	rejected := int64(offered * rejectedShare)
	return result.Run{Status: result.Complete, MeasuredSeconds: 10, Totals: result.Stats{
		Offered: offered, Attempts: offered, Succeeded: offered - rejected, Failed: rejected,
		Rejections: result.Rejections{result.CauseAPF: rejected},
		Latency:    result.Latency{Total: result.Histogram{Count: offered - rejected, P50Ms: p50, P99Ms: p99}},
	}}
}

func noisyRuns(random *rand.Rand, n int, slower, noise, rejectedShare float64) []result.Run {
	runs := make([]result.Run, n)
	for i := range runs {
		jitter := func() float64 { return slower * math.Exp(noise*random.NormFloat64()) }
		runs[i] = runWith(10*jitter(), 40*jitter(), rejectedShare)
	}
	return runs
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
			_, verdict, err := DefaultRule().judge(noisyRuns(random, c.runs, 1, c.noise, 0), noisyRuns(random, c.runs, c.slower, c.noise, 0))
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
	gates, verdict, err := DefaultRule().judge(noisyRuns(random, 5, 1, 0.02, 0), noisyRuns(random, 5, 0.3, 0.02, 0.5))
	if err != nil || verdict != Regressed {
		t.Fatalf("got %s, %v", verdict, err)
	}
	want := map[string]Verdict{"p50": WithinTolerance, "p99": WithinTolerance, "goodput": Regressed, "rejected": Regressed}
	change := map[string]float64{"p50": 0.3, "p99": 0.3, "goodput": 0.5, "rejected": 50}
	for _, gate := range gates {
		if gate.Verdict != want[gate.Metric] || math.Abs(*gate.Change-change[gate.Metric]) > 0.02 {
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
		{"p50,p99,goodput,rejected", 4, false}, {"p50,p99,goodput,rejected", 5, true}, {"p50,p99", 1, true}, {"p95", 5, false},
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
	gates, verdict, err := DefaultRule().judge(noisyRuns(random, 1, 1, 0, 0), noisyRuns(random, 1, 9, 0, 0))
	if err != nil || verdict != NoVerdict || math.Abs(*gates[0].Change-9) > 1e-9 {
		t.Errorf("one run a side: %s, %v, %+v", verdict, err, gates)
	}
	base, candidate := noisyRuns(random, 5, 1, 0.01, 0), noisyRuns(random, 5, 9, 0.01, 0)
	base[2].Totals.Latency.Total.Count = 999
	if gates, _, _ := DefaultRule().judge(base, candidate); gates[1].Verdict != NoVerdict || !strings.Contains(gates[1].Note, "999") {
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
		if _, got, err := c.rule.judge(base, candidate); got != c.want {
			t.Errorf("%v: got %s, %v", c.rule.Gates, got, err)
		}
	}
	candidate[0].Totals.Latency.Total.Count = 999
	if _, got, _ := DefaultRule().judge(base, candidate); got != Inconclusive {
		t.Errorf("a candidate that starves the p99 is %s", got)
	}
}
