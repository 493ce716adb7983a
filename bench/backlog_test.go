package bench

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

func piledUp(r *result.Run) {
	r.Lifecycle = []result.Lifecycle{{
		Objects: "dbs", Name: "ready", After: result.AfterChange, Expected: 40, Reached: 40, Latency: samples(40, time.Second),
		ReachedPerSecond: new(1.7), BacklogGrowthPerSecond: new(0.3), FallingBehind: true,
	}, {Objects: "dbs", Name: "ready", After: result.AfterCreate, Expected: 40, Reached: 40, Latency: samples(40, time.Second)}}
}

func TestABacklogThatKeepsGrowingFailsUnlessTheProfileAllowsIt(t *testing.T) {
	var run result.Run
	piledUp(&run)
	for limits, want := range map[string]bool{
		"p50=1m":                                false,
		"p50=1m,after=change":                   false,
		"p50=1m,after=create":                   true,
		"p50=1m,after=change,backlogGrowth=1/s": true,
		"after=change,backlogGrowth=0.1/s":      false,
		"after=create,backlogGrowth=1/s":        false, // it was not measured
	} {
		threshold, err := profiles.ParseThreshold("objects=dbs,timing=ready," + limits)
		if err != nil {
			t.Fatal(err)
		}
		r := Result{Thresholds: checkRun(&profiles.Profile{Spec: profiles.Spec{Thresholds: []profiles.Threshold{threshold}}}, run)}
		if held := len(r.brokenChecks()) == 0; held != want {
			t.Errorf("%s: held is %t", limits, held)
		}
	}
}

func TestALoadWhoseObjectsPileUpDoesNotHold(t *testing.T) {
	never := func(r *result.Run) { r.Lifecycle = []result.Lifecycle{{Expected: 10, Unfinished: 10}} }
	for _, spoil := range []func(*result.Run){piledUp, never} {
		s, err := FindLimit(t.Context(), SearchOptions{Start: 1, Max: 8, Precision: 5, Run: model(2, spoil)})
		if err != nil || s.Best < 0 || s.Steps[s.Best].Scale != 2 || s.GaveWay != LimitBacklog {
			t.Errorf("got %+v, %v", s, err)
		}
	}
}

func TestASearchStopsAboveALoadThatSendsNothing(t *testing.T) {
	s, err := FindLimit(t.Context(), SearchOptions{Start: 1, Max: 4, Precision: 5, Run: func(ctx context.Context, scale float64) (*Result, error) {
		if scale < 0.2 {
			return &Result{Runs: []result.Run{{Status: result.Invalid, Warnings: []result.Warning{{Code: result.WarnNothingSucceeded}}}}}, nil
		}
		return model(0, piledUp)(ctx, scale)
	}})
	if err != nil || s.Best >= 0 || !strings.Contains(s.Reason, "the backlog grew") {
		t.Errorf("got %+v, %v", s, err)
	}
}
