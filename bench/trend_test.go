package bench

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// nights has a result for each factor on the latency of the first of 19 series, newest first.
func nights(random *rand.Rand, noise float64, factors ...float64) (results []Side) {
	for i, factor := range factors {
		run := manySeries(random, 19, noise, factor)
		run.ID, run.StartedAt = strconv.Itoa(i), time.Date(2026, 3, 1+i, 2, 0, 0, 0, time.UTC)
		r := &Result{Runs: []result.Run{run}, Labels: map[string]string{"team": "x", "build": strconv.Itoa(i)}}
		results = slices.Insert(results, 0, Side{Label: run.ID + ".json", Result: r})
	}
	return results
}

func steady(n int, factor float64) []float64 { return slices.Repeat([]float64{factor}, n) }

func shiftsOf(t *Trend) (names []string) {
	for _, g := range t.Gates {
		for _, s := range g.Shifts {
			names = append(names, t.Points[s.Point].Name)
		}
	}
	return slices.Compact(names)
}

func TestTrends(t *testing.T) {
	for name, c := range map[string]struct {
		factors []float64
		want    Outcome
		shifts  string
	}{
		"steady":                      {steady(12, 1), Passed, ""},
		"too short to judge":          {[]float64{1, 1, 9}, Passed, ""},
		"a doubled last night":        {append(steady(6, 1), 2), Regression, ""},
		"and a second one":            {append(steady(10, 1), 2, 2), Regression, ""},
		"after a bad night last week": {slices.Concat(steady(5, 1), []float64{2}, steady(5, 1), []float64{2}), Regression, ""},
		"an earlier shift":            {slices.Concat(steady(6, 1), steady(6, 2)), Regression, "build=6"},
		"one that was mended":         {slices.Concat(steady(6, 1), steady(6, 2), steady(1, 1)), Passed, "build=6"},
		"a lasting improvement":       {slices.Concat(steady(6, 2), steady(6, 1)), Passed, "build=6"},
		"the loss of an improvement":  {slices.Concat(steady(8, 2), steady(4, 1), []float64{2}), Regression, "build=8"},
	} {
		trend, err := NewTrend(DefaultRule(), nights(rand.New(rand.NewPCG(1, 1)), 0.03, c.factors...)...)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(shiftsOf(trend), ","); trend.Outcome() != c.want || got != c.shifts || (trend.Verdict == NoVerdict) != (len(c.factors) < 4) {
			t.Errorf("%s: got %s (%s) with the shifts %q", name, trend.Verdict, Why(trend), got)
		}
	}
}

func TestTrendsInSimulation(t *testing.T) {
	const trials = 200
	random := rand.New(rand.NewPCG(2, 2))
	count := func(noise, last float64) (regressed, shifted int) {
		for range trials {
			trend, err := NewTrend(DefaultRule(), nights(random, noise, append(steady(14, 1), last)...)...)
			if err != nil {
				t.Fatal(err)
			}
			if trend.Verdict == Regressed {
				regressed++
			}
			shifted += min(len(shiftsOf(trend)), 1)
		}
		t.Logf("noise %v, last night at %v times: %d of %d regressed, and %d had a shift", noise, last, regressed, trials, shifted)
		return regressed, shifted
	}
	if regressed, shifted := count(0.15, 1); regressed > trials/50 || shifted > trials/20 {
		t.Error("a steady history is too often said to have changed")
	}
	if regressed, _ := count(0.1, 2); regressed < trials*9/10 {
		t.Error("a doubled series is too often missed")
	}
}

func TestWhatATrendRefusesAndLeavesOut(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(newestFirst []Side)
		refusal string
		want    Outcome
		points  int
	}{
		"another profile":    {change: func(s []Side) { s[2].Result.Profile.Spec.Namespaces = 7 }, refusal: "spec.namespaces"},
		"another target":     {change: func(s []Side) { s[2].Result.Target.Kind = Cluster }, refusal: "on the cluster"},
		"a copy":             {change: func(s []Side) { s[2].Result.Runs[0].ID = "0" }, refusal: "twice"},
		"an invalid night":   {change: func(s []Side) { fallingBehind(&s[2].Result.Runs[0]) }, want: Passed, points: 5},
		"an invalid newest":  {change: func(s []Side) { fallingBehind(&s[0].Result.Runs[0]) }, want: FellBehind, points: 6},
		"a stopped newest":   {change: func(s []Side) { s[0].Result.Runs[0].Aborted = &result.Abort{} }, want: ThresholdFailed, points: 6},
		"one failed request": {change: func(s []Side) { s[0].Result.Runs[0].Series[0].Offered, s[0].Result.Runs[0].Series[0].Failed = 40, 1 }, want: Passed, points: 6},
		"a broken threshold": {want: Regression, points: 6, change: func(s []Side) {
			s[0].Result.Profile.Spec.Thresholds = []profiles.Threshold{{Clients: "0", Failed: new(profiles.Percent(0))}}
			s[0].Result.Runs[0].Series[0].Failed = 1
		}},
	} {
		results := nights(rand.New(rand.NewPCG(3, 3)), 0.01, steady(6, 1)...)
		c.change(results)
		trend, err := NewTrend(DefaultRule(), results...)
		switch {
		case (err == nil) != (c.refusal == ""), err != nil && !strings.Contains(err.Error(), c.refusal):
			t.Errorf("%s: got %v", name, err)
		case err == nil && (trend.Outcome() != c.want || len(trend.Points) != c.points || len(trend.Warnings) != 6-c.points):
			t.Errorf("%s: got %s with %d points, and %v", name, trend.Outcome(), len(trend.Points), trend.Warnings)
		}
	}
}

func trendOfNights(t *testing.T, newestFirst []Side) *Trend {
	t.Helper()
	trend, err := NewTrend(DefaultRule(), newestFirst...)
	if err != nil {
		t.Fatal(err)
	}
	return trend
}

func TestAStepFailsEveryNightUntilItIsAccepted(t *testing.T) {
	for _, before := range []int{3, 4, 12} {
		results := nights(rand.New(rand.NewPCG(4, 4)), 0.03, slices.Concat(steady(before, 1), steady(10, 9))...)
		for i := range 10 {
			if got := trendOfNights(t, results[i:]); got.Outcome() != Regression {
				t.Errorf("after %d good nights, bad night %d is %s", before, 10-i, got.Verdict)
			}
		}
		for _, name := range []string{"build=" + strconv.Itoa(before), strconv.Itoa(before) + ".json"} {
			accepted, err := Since(name, results)
			if err != nil || len(accepted) != 10 || trendOfNights(t, accepted).Verdict != WithinTolerance {
				t.Errorf("since %s: %d results, %v", name, len(accepted), err)
			}
		}
		if _, err := Since("build=x", results); err == nil || !strings.Contains(err.Error(), "the newest are build=") {
			t.Error(err)
		}
	}
}

func TestAThresholdThatBrokeFailsUntilItHoldsAgain(t *testing.T) {
	results := nights(rand.New(rand.NewPCG(5, 5)), 0.01, steady(8, 1)...)
	results[0].Result.Profile.Spec.Thresholds = []profiles.Threshold{{Clients: "0", Failed: new(profiles.Percent(0))}}
	for _, night := range results[:3] {
		night.Result.Runs[0].Series[0].Failed = 1
	}
	if got := trendOfNights(t, results); got.Outcome() != Regression {
		t.Errorf("on the third night it is %s", got.Verdict)
	}
}

// One series of 19 drifts by 5% a night, with 5% noise. Its ninth night is 55% up, and the tenth would be 63%.
func TestADriftIsRedInTimeAndStaysRed(t *testing.T) {
	const trials = 20
	random := rand.New(rand.NewPCG(6, 6))
	for _, before := range []int{1, 10} {
		factors := steady(before, 1)
		for range 16 {
			factors = append(factors, 1.05*factors[len(factors)-1])
		}
		var late, flickered int
		for range trials {
			results, wasRed, wentBack := nights(random, 0.05, factors...), false, false
			for night := 5; night <= 16; night++ {
				red := trendOfNights(t, results[16-night:]).Verdict == Regressed
				if night == 9 && !red {
					late++
				}
				wasRed, wentBack = wasRed || red, wentBack || wasRed && !red
			}
			if wentBack {
				flickered++
			}
		}
		t.Logf("after %d steady nights: of %d drifts, %d were red too late and %d went green again", before, trials, late, flickered)
		if late+flickered > 0 {
			t.Errorf("after %d steady nights, %d of %d were late and %d flickered", before, late, trials, flickered)
		}
	}
}

func TestALongSteadyHistoryRarelyFails(t *testing.T) {
	random, red, judged := rand.New(rand.NewPCG(7, 7)), 0, 0
	for range 10 {
		results := nights(random, 0.15, steady(43, 1)...)
		for i := range 40 {
			if judged++; trendOfNights(t, results[i:]).Verdict == Regressed {
				red++
			}
		}
	}
	t.Logf("%d of %d nights failed", red, judged)
	if red > judged/50 {
		t.Errorf("%d of %d nights failed", red, judged)
	}
}
