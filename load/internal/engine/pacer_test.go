package engine

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/profiles"
)

func flat(d time.Duration, scale float64) profiles.Stage {
	return profiles.Stage{Duration: d, Scale: scale, Measure: true}
}

func ramp(d time.Duration, from, to float64) profiles.Stage {
	return profiles.Stage{Duration: d, Scale: from, RampTo: &to, Measure: true}
}

func dueTimes(p *pacer) (times []time.Duration, perStage []int) {
	perStage = make([]int, len(p.stages))
	for {
		due, stage, ok := p.next()
		if !ok {
			return times, perStage
		}
		times = append(times, due)
		perStage[stage]++
	}
}

func TestEvenArrivals(t *testing.T) {
	const s, ms = time.Second, time.Millisecond
	for name, c := range map[string]struct {
		stages   []profiles.Stage
		rate     float64
		perStage []int
		at       map[int]time.Duration
	}{
		"flat":          {[]profiles.Stage{flat(2*s, 1)}, 100, []int{200}, map[int]time.Duration{0: 0, 1: 10 * ms, 199: 1990 * ms}},
		"inexact":       {[]profiles.Stage{flat(100*ms, 1), flat(300*ms, 1), flat(700*ms, 3)}, 30, []int{3, 9, 63}, map[int]time.Duration{3: 100 * ms}},
		"slow":          {[]profiles.Stage{flat(3*s, 1), flat(3*s, 1)}, 0.5, []int{2, 1}, map[int]time.Duration{2: 4 * s}},
		"pause":         {[]profiles.Stage{flat(s, 1), flat(s, 0), flat(s, 2)}, 10, []int{10, 0, 20}, map[int]time.Duration{10: 2 * s, 11: 2050 * ms}},
		"up from zero":  {[]profiles.Stage{ramp(10*s, 0, 2)}, 10, []int{100}, map[int]time.Duration{1: s, 25: 5 * s, 81: 9 * s}},
		"down to zero":  {[]profiles.Stage{ramp(10*s, 2, 0)}, 10, []int{100}, map[int]time.Duration{75: 5 * s, 99: 9 * s}},
		"ramp and peak": {[]profiles.Stage{ramp(30*s, 1, 3), flat(60*s, 3)}, 100, []int{6000, 18000}, map[int]time.Duration{6000: 30 * s}},
	} {
		times, perStage := dueTimes(newPacer(schedule.New(c.stages), c.rate, profiles.Uniform, 1))
		if !slices.Equal(perStage, c.perStage) || !slices.IsSorted(times) {
			t.Errorf("%s: %v arrivals in the stages, want %v, in order", name, perStage, c.perStage)
			continue
		}
		for n, want := range c.at {
			if (times[n] - want).Abs() > time.Microsecond {
				t.Errorf("%s: arrival %d is due at %v, want %v", name, n, times[n], want)
			}
		}
	}
}

func TestPoissonArrivals(t *testing.T) {
	stages := schedule.New([]profiles.Stage{flat(100*time.Second, 1)})
	draw := func(seed uint64) []time.Duration {
		times, _ := dueTimes(newPacer(stages, 100, profiles.Poisson, seed))
		return times
	}
	times := draw(1)
	if !slices.Equal(times, draw(1)) || slices.Equal(times, draw(2)) {
		t.Error("due times must follow the seed, and only the seed")
	}
	if math.Abs(float64(len(times))-10000) > 400 {
		t.Errorf("%d arrivals are four deviations from 10,000", len(times))
	}
	longer := 0
	for i := 1; i < len(times); i++ {
		if times[i]-times[i-1] > 10*time.Millisecond {
			longer++
		}
	}
	if got := float64(longer) / float64(len(times)); math.Abs(got-1/math.E) > 0.02 {
		t.Errorf("%.3f of the gaps are above the mean, want 1/e", got)
	}
}

func TestSlotsFollowTheLevel(t *testing.T) {
	const s = time.Second
	stages := schedule.New([]profiles.Stage{flat(s, 1), ramp(2*s, 1, 3), flat(s, 0), flat(s, 2)})
	for _, c := range []struct {
		from  time.Duration
		level float64
		want  time.Duration
		ok    bool
	}{{0, 1, 0, true}, {0, 2, 2 * s, true}, {2500 * time.Millisecond, 2, 2500 * time.Millisecond, true}, {3 * s, 0.5, 4 * s, true}, {3 * s, 2.5, 0, false}, {5 * s, 0.1, 0, false}} {
		if got, _, ok := stages.NextAtLevel(c.from, c.level); got != c.want || ok != c.ok {
			t.Errorf("level %v from %v: got %v %v, want %v %v", c.level, c.from, got, ok, c.want, c.ok)
		}
	}
}

func TestMixKeepsItsWeightsForEveryClient(t *testing.T) {
	m := newMixer([]profiles.Request{{Weight: 6}, {Weight: 1}, {Weight: 3}}, 7)
	var counts [10][3]float64
	for n := range uint64(10_000) {
		request, _ := m.deal(n)
		counts[n%10][request]++
	}
	for client, got := range counts {
		for i, want := range []float64{600, 100, 300} {
			if math.Abs(got[i]-want) > 10 {
				t.Errorf("client %d sent %v, want about 600, 100 and 300", client, got)
			}
		}
	}
}
