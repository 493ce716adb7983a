package bench

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

var quickSamples = sync.OnceValue(func() result.Histogram { return samples(1000, time.Millisecond) })

// model is a run of 1,000 requests at a scale, which spoil may change once the scale is above the limit.
func model(limit float64, spoil func(*result.Run)) func(context.Context, float64) (*Result, error) {
	return func(_ context.Context, scale float64) (*Result, error) {
		quick := quickSamples()
		run := result.Run{Status: result.Complete, MeasuredSeconds: 10, Totals: series("g", profiles.Get, quick, result.Histogram{}).Stats}
		run.Totals.Latency.Server = quick
		if scale > limit {
			spoil(&run)
		}
		run.Series = []result.Series{{Clients: "g", Stats: run.Totals}}
		return &Result{Runs: []result.Run{run}}, nil
	}
}

func rejecting(r *result.Run) {
	r.Totals.Succeeded, r.Totals.Failed, r.Totals.Rejections = 900, 100, result.Rejections{result.CauseAPF: 100}
}

func fallingBehind(r *result.Run) {
	r.Status, r.Warnings = result.Invalid, []result.Warning{{Code: result.WarnFellBehind}}
}

func TestSearchFindsTheLimitAndWhatGaveWay(t *testing.T) {
	for want, spoil := range map[Limit]func(*result.Run){
		LimitRejections: rejecting,
		LimitGenerator:  fallingBehind,
		LimitBacklog:    func(r *result.Run) { r.Totals.SucceededLate, r.Totals.Latency.Server = 200, samples(1000, time.Second) },
		LimitClients: func(r *result.Run) {
			r.Totals.SucceededLate, r.Totals.Latency.Throttle = 200, samples(1000, time.Second)
		},
	} {
		for _, limit := range []float64{0.07, 1, 5.3, 39} {
			s, err := FindLimit(t.Context(), SearchOptions{Start: 1, Max: 40, Precision: 5, Run: model(limit, spoil)})
			if err != nil || s.Best < 0 {
				t.Fatalf("%s at %v: %+v, %v", want, limit, s, err)
			}
			if best := s.Steps[s.Best].Scale; best > limit || best < limit/1.05 || !s.Confirmed || s.GaveWay != want {
				t.Errorf("%s at %v: found %v, confirmed %v, blaming %s", want, limit, best, s.Confirmed, s.GaveWay)
			}
			if slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Scale > 40 }) {
				t.Errorf("%s at %v: the ceiling was passed", want, limit)
			}
		}
	}
}

func TestSearchAtItsEnds(t *testing.T) {
	s, _ := FindLimit(t.Context(), SearchOptions{Start: 9, Max: 3, Precision: 5, Run: model(100, rejecting)})
	if s.GaveWay != LimitCeiling || s.Steps[s.Best].Scale != 3 || len(s.Steps) != 2 {
		t.Errorf("below the limit: %+v", s)
	}
	s, _ = FindLimit(t.Context(), SearchOptions{Start: 1, Max: 3, Precision: 5, Run: model(0, rejecting)})
	if s.Best != -1 || s.GaveWay != LimitRejections || s.Interrupted {
		t.Errorf("when nothing holds: %+v", s)
	}
}

func TestALoadThatHoldsOnlyOnceIsNotTheAnswer(t *testing.T) {
	lucky := true
	s, _ := FindLimit(t.Context(), SearchOptions{Start: 1, Max: 64, Precision: 5, Run: func(ctx context.Context, scale float64) (*Result, error) {
		if scale == 4 && lucky {
			lucky, scale = false, 1
		}
		return model(3, rejecting)(ctx, scale)
	}})
	if best := s.Steps[s.Best].Scale; best > 3 || best < 3/1.05 {
		t.Errorf("found %v, want just under 3", best)
	}
}

func TestAnInterruptedSearchKeepsItsSteps(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s, err := FindLimit(ctx, SearchOptions{Start: 1, Max: 64, Precision: 5, Run: model(3, func(r *result.Run) {
		r.Status = result.Interrupted
		cancel()
	})})
	if !errors.Is(err, context.Canceled) || !s.Interrupted || len(s.Steps) != 3 || s.Best != 1 || s.Confirmed || s.GaveWay != "" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestASearchOfWholeNumbersFindsTheExactLimit(t *testing.T) {
	for _, limit := range []float64{1, 2, 3, 7, 19} {
		s, err := FindLimit(t.Context(), SearchOptions{Param: "count", Whole: true, Start: 5, Max: 99.5, Precision: 0.1, Run: model(limit, rejecting)})
		if err != nil || s.Param != "count" || s.Steps[s.Best].Scale != limit || !s.Confirmed {
			t.Errorf("a limit of %v: got %+v, %v", limit, s, err)
		}
		if slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Scale != math.Trunc(step.Scale) || step.Scale < 1 }) {
			t.Errorf("a limit of %v: the steps were %+v", limit, s.Steps)
		}
	}
	if s, _ := FindLimit(t.Context(), SearchOptions{Whole: true, Start: 5, Max: 9, Precision: 5, Run: model(0, rejecting)}); len(s.Steps) != 3 || s.Best >= 0 {
		t.Errorf("when nothing holds, want the steps 5, 2 and 1: %+v", s.Steps)
	}
}

// A tenth of a second for each unit of the parameter, and nothing queues unless backlog says so.
func TestAParameterThatSlowsEachRequestMakesNoBacklog(t *testing.T) {
	for backlog, want := range map[int64]Limit{0: LimitCeiling, 100: LimitBacklog} {
		s, err := FindLimit(t.Context(), SearchOptions{Param: "size", Whole: true, Start: 1, Max: 8, Precision: 5, Run: func(_ context.Context, size float64) (*Result, error) {
			each := samples(1000, time.Duration(size)*100*time.Millisecond)
			lists := series("g", profiles.List, each, result.Histogram{})
			lists.Latency.Server, lists.SucceededLate = each, int64(10*size)+backlog*int64(size/8)
			return &Result{Runs: []result.Run{{Status: result.Complete, MeasuredSeconds: 10, Totals: lists.Stats, Series: []result.Series{lists}}}}, nil
		}})
		if err != nil || s.GaveWay != want {
			t.Errorf("with a backlog of %d: %s (%s), %v", backlog, s.GaveWay, s.Reason, err)
		}
	}
}

func TestLostRacesDoNotBreakALoadUnlessNobodyWins(t *testing.T) {
	for won, want := range map[int]Limit{500: "", 0: LimitRejections} {
		updates := series("g", profiles.Update, samples(won, time.Millisecond), samples(500, time.Millisecond))
		updates.Rejections = result.Rejections{result.CauseConflict: 500}
		r := &Result{Runs: []result.Run{{Status: result.Complete, MeasuredSeconds: 10, Totals: updates.Stats, Series: []result.Series{updates}}}}
		r.Profile.Spec.Clients = []profiles.Group{{Name: "g", Requests: []profiles.Request{{Verb: profiles.Update, Conditional: true}}}}
		if got, why := whatGaveWay(r, 0); got != want {
			t.Errorf("with %d winners: %s (%s)", won, got, why)
		}
	}
}

func TestMemoryFromBeforeALoadIsNotBlamedOnIt(t *testing.T) {
	r := new(Result)
	r.Profile.Spec.Thresholds = []profiles.Threshold{{ServerPeakMemory: new(profiles.Bytes(1 << 30))}}
	r.Add(result.Run{
		Status: result.Complete, Stages: []result.StageSpan{{Name: "main", Measured: true}},
		Server: []result.ServerStage{{Stage: "main", StartMemoryBytes: new(int64(2 << 30)), PeakMemoryBytes: new(int64(2 << 30))}},
	})
	if got, why := whatGaveWay(r, 0); got != LimitMemory || !strings.Contains(why, "already used 2.00 GiB") {
		t.Errorf("got %s (%s)", got, why)
	}
}

// offering is model with the rate that it offers: 100 a second for each unit of scale.
func offering(ctx context.Context, scale float64, holds bool) (*Result, error) {
	limit := 0.0
	if holds {
		limit = scale
	}
	r, err := model(limit, rejecting)(ctx, scale)
	r.Runs[0].MeasuredSeconds /= scale
	return r, err
}

func TestOneNoisyStepDoesNotSettleASearch(t *testing.T) {
	for unlucky := range 12 {
		step := 0
		s, _ := FindLimit(t.Context(), SearchOptions{Start: 1, Max: 64, Precision: 5, Run: func(ctx context.Context, scale float64) (*Result, error) {
			step++
			return offering(ctx, scale, (scale <= 21) != (step-1 == unlucky))
		}})
		if s.Low == nil || s.High == nil || *s.Low > 2100 || *s.High < 2100 || *s.Low < 2100/1.11 {
			t.Errorf("with step %d the wrong way: %v to %v, in %d steps", unlucky+1, *s.Low, s.High, len(s.Steps))
		}
	}
}

// Each run meets a capacity of its own, which varies by a tenth about 2,100 a second.
func TestTheRangesOfANoisyTargetHoldItsCapacity(t *testing.T) {
	const trials = 100
	random, holding := rand.New(rand.NewPCG(1, 1)), 0
	for range trials {
		s, _ := FindLimit(t.Context(), SearchOptions{Start: 1, Max: 64, Precision: 5, Run: func(ctx context.Context, scale float64) (*Result, error) {
			return offering(ctx, scale, scale <= 21*math.Exp(0.1*random.NormFloat64()))
		}})
		if *s.Low <= 2100 && 2100 <= *s.High {
			holding++
		}
	}
	t.Logf("%d of %d ranges held the capacity", holding, trials)
	if holding < trials*85/100 {
		t.Errorf("only %d of %d ranges held the capacity", holding, trials)
	}
}
