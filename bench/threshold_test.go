package bench

import (
	"slices"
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

func TestThresholds(t *testing.T) {
	const ms = time.Millisecond
	run := result.Run{
		Series: []result.Series{
			series("quick", profiles.Get, samples(1000, ms), result.Histogram{}),
			series("shed", profiles.Patch, samples(10, 500*ms), samples(990, ms/10)),
			series("queued", profiles.List, samples(90, ms), samples(10, 15*time.Second)),
			series("refused", profiles.Create, result.Histogram{}, samples(10, ms)),
		},
		Watches: []result.WatchStats{{Clients: "quick", Expected: 10, Missed: 1, Lag: samples(9, 50*ms)}, {Clients: "idle"}},
	}
	for text, want := range map[string]bool{
		"clients=quick,p99=2ms":           true,
		"clients=quick,max=900us":         false,
		"clients=shed,p50=100ms":          false, // fast refusals do not help
		"clients=queued,p50=2ms":          true,
		"clients=queued,p99=1s":           false, // slow ones cannot hide
		"clients=refused,p99=1s":          false,
		"class=read,p90=2ms":              true,
		"verb=delete,p99=1h":              false,
		"verb=delete,failed=100%":         false,
		"stage=other,p99=1h":              false,
		"clients=queued,failed=10%":       true,
		"clients=queued,rejected=9.9%":    false,
		"watchLagP99=51ms":                true,
		"watchLagP99=49ms":                false,
		"missedEvents=1":                  true,
		"missedEvents=0":                  false,
		"clients=idle,missedEvents=0":     false,
		"clients=idle,watchLagP99=1000ms": false,
	} {
		threshold, err := profiles.ParseThreshold(text)
		if err != nil {
			t.Fatal(err)
		}
		if checks := judge([]profiles.Threshold{threshold}, []result.Run{run}); len(checks) != 1 || checks[0].Passed != want {
			t.Errorf("%s: got %+v, want passed=%v", text, checks, want)
		}
	}
}

func TestAThresholdMustHoldInEveryRun(t *testing.T) {
	runOf := func(h result.Histogram) result.Run {
		return result.Run{Series: []result.Series{series("g", profiles.Get, h, result.Histogram{})}}
	}
	thresholds := []profiles.Threshold{{P50: new(10 * time.Millisecond)}}
	good := runOf(samples(1000, time.Millisecond))
	for _, bad := range []result.Run{runOf(samples(1, time.Second)), runOf(result.Histogram{})} {
		if check := judge(thresholds, []result.Run{good, bad, good})[0]; check.Passed {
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
