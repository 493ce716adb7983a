package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// machine is noise that lasts: each half second is much like the one before, and now and then a neighbour halves its speed for seconds.
type machine struct {
	*rand.Rand
	drift float64
	busy  bool
}

func (m *machine) slowness() float64 {
	m.drift = 0.9*m.drift + 0.05*m.NormFloat64()
	if m.IntN(6) == 0 {
		m.busy = !m.busy
	}
	if m.busy {
		return m.drift + math.Ln2
	}
	return m.drift
}

// pair returns the logarithm of each side's slowness over nine seconds of load, sent in turns or as whole runs.
func (m *machine) pair(inTurns bool) (sides [2]float64) {
	const turns = 18
	first := m.IntN(2)
	for i := range 2 * turns {
		turn := i / turns
		if inTurns {
			turn = i
		}
		sides[(first+turn)%2] += m.slowness() / turns
	}
	return sides
}

// simulateAB reads the verdict after every pair, as ab does. The totals are slower by one factor, and the first of three series
// by another. The figures of a run share its machine, and have noise of their own.
func simulateAB(t *testing.T, m *machine, inTurns bool, pairing Pairing, totals, series float64) *Comparison {
	type track struct {
		of            Subject
		metric        measure.Metric
		slower, noise float64
		sides         [2][]float64
	}
	var tracks []*track
	for i, slower := range []float64{totals, series, totals, totals} {
		of, noise := Subject{Clients: strings.Repeat("c", i)}, 0.02*float64(min(i+1, 2))
		tracks = append(tracks,
			&track{of: of, metric: measure.Find(profiles.P50), slower: slower, noise: noise},
			&track{of: of, metric: measure.Find(profiles.P99), slower: slower, noise: 2 * noise})
	}
	for pairs := 1; ; pairs++ {
		slowness := m.pair(inTurns)
		figures := fold.Map(tracks, func(k *track) *figureSeries {
			for side, factor := range []float64{1, k.slower} {
				k.sides[side] = append(k.sides[side], factor*math.Exp(slowness[side]+k.noise*m.NormFloat64()))
			}
			return &figureSeries{
				Subject: k.of, metric: &k.metric, values: slices.Concat(k.sides[:]...),
				samples: slices.Repeat([]int64{1}, 2*pairs), needs: 1, required: k.of == Subject{},
			}
		})
		if pairs < pairing.First {
			continue
		}
		all, err := DefaultRule().test(figures, pairs, pairs, &pairing)
		if err != nil {
			t.Fatal(err)
		}
		c := &Comparison{Gates: fold.Map(all, func(t *gateTest) Gate { return t.Gate }), Verdict: overall(all, nil)}
		if _, goesOn := c.Undecided(); !goesOn || pairs == pairing.Most {
			return c
		}
	}
}

func TestABInSimulation(t *testing.T) {
	const trials = 400
	fails := func(c *Comparison) bool { return c.Verdict == Regressed || c.leaning() != "" }
	within := func(c *Comparison) bool { return c.Verdict == WithinTolerance }
	failsAtOnce := func(c *Comparison) bool { return c.Verdict == Regressed && len(c.Gates[0].BaseRuns) == 5 }
	for _, c := range []struct {
		name           string
		inTurns        bool
		totals, series float64
		counts         func(*Comparison) bool
		least, most    int // in a hundred
	}{
		{"false alarms at the tolerance, in turns", true, 1.1, 1.1, fails, 0, 5},
		{"false alarms at the tolerance, in whole runs", false, 1.1, 1.1, fails, 0, 5},
		{"within tolerance just beyond it, in turns", true, 1.101, 1.101, within, 0, 5},
		{"within tolerance just beyond it, in whole runs", false, 1.101, 1.101, within, 0, 5},
		{"identical code is within tolerance, in turns", true, 1, 1, within, 90, 100},
		{"one series 30% slower fails, in turns", true, 1, 1.3, fails, 85, 100},
		{"thrice as slow fails at the first look, in whole runs", false, 3, 3, failsAtOnce, 97, 100},
	} {
		m, got := &machine{Rand: rand.New(rand.NewPCG(11, 11))}, 0
		for range trials {
			if c.counts(simulateAB(t, m, c.inTurns, Pairing{First: 5, Most: 15}, c.totals, c.series)) {
				got++
			}
		}
		t.Logf("%s: %d of %d", c.name, got, trials)
		if 100*got < c.least*trials || 100*got > c.most*trials {
			t.Errorf("%s: %d of %d, want %d to %d in a hundred", c.name, got, trials, c.least, c.most)
		}
	}
}

// slowRuns has a run for each factor on a p50 of 10 ms.
func slowRuns(factors ...float64) Side {
	r := &Result{}
	for _, f := range factors {
		run := runWith(10*f, 40*f, 0)
		run.ID = strconv.Itoa(rand.Int())
		r.Runs = append(r.Runs, run)
	}
	return Side{Result: r}
}

func TestLeaningToALargeRegressionFails(t *testing.T) {
	steady := []float64{1, 1.02, 0.97, 1.04, 0.99}
	for _, c := range []struct {
		base, candidate []float64
		want            Outcome
	}{
		{steady, []float64{9, 1, 9.2, 0.98, 8.8}, Unproven},
		{steady, []float64{1, 1, 9, 0.98, 1.03}, Passed},
		{[]float64{9, 1, 9.2, 0.98, 8.8}, steady, Passed},
		{steady, []float64{1.3, 1, 1.3, 0.98, 1.3}, Passed},
	} {
		for _, pairing := range []*Pairing{nil, {First: 5, Most: 15}} {
			got, err := CompareSetups(slowRuns(c.base...), slowRuns(c.candidate...), pairing, DefaultRule())
			if err != nil || got.Outcome() != c.want {
				t.Errorf("%v, paired %t: got %+v, %v", c, pairing != nil, got.Gates[0], err)
			}
		}
	}
}

func TestPairingRemovesWhatBothRunsMet(t *testing.T) {
	base, candidate := slowRuns(1, 2, 4, 1.5, 3), slowRuns(1.01, 1.98, 4.02, 1.5, 3.03)
	for pairing, want := range map[*Pairing]Verdict{nil: Inconclusive, {First: 5, Most: 15}: WithinTolerance} {
		if c, err := CompareSetups(base, candidate, pairing, DefaultRule()); err != nil || c.Verdict != want {
			t.Errorf("paired %t: got %s, %v", pairing != nil, c.Verdict, err)
		}
	}
}

func TestAChangeIsThatOfTheFiguresBesideIt(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 12))
	for runs := 4; runs < 20; runs++ {
		for _, pairing := range []*Pairing{nil, {First: 4, Most: 20}} {
			gates, _, _ := DefaultRule().judge(noisyRuns(random, runs, 1, 0.5, 0), noisyRuns(random, runs, 1, 0.5, 0), pairing)
			if g := gates[0]; math.Abs(*g.Change-g.Candidate/g.Base) > 1e-9 || !slices.IsSorted([]float64{*g.Low, *g.Change, *g.High}) {
				t.Errorf("%v to %v is shown as %v (%s)", g.Base, g.Candidate, *g.Change, g.Interval())
			}
		}
	}
}

func TestTheMemoryOfASharedProcessIsNeitherJudgedNorShown(t *testing.T) {
	side := func(process float64, mib int64) Side {
		s := slowRuns(1, 1, 1, 1, 1)
		s.Result.Profile.Spec.Thresholds = []profiles.Threshold{{ServerPeakMemory: new(profiles.Bytes(500 << 20))}}
		for i := range s.Result.Runs {
			s.Result.Runs[i].Stages = []result.StageSpan{{Measured: true}}
			s.Result.Runs[i].Server = []result.ServerStage{{ProcessStart: process, PeakMemoryBytes: new(mib << 20)}}
		}
		return s
	}
	for process, shared := range map[float64]bool{1: true, 2: false} {
		base, candidate := side(1, 250), side(process, 640)
		c, err := Compare(base, candidate, DefaultRule())
		judged := slices.ContainsFunc(c.Gates, func(g Gate) bool { return g.Unit == Bytes })
		if err != nil || judged == shared || c.Failed() == shared || slices.Contains(c.Warnings, sharedMemory) != shared {
			t.Errorf("shared %t: got %+v, %v", shared, c.Gates, err)
		}
		sweep := Shown(&Sweep{Points: []Point{{Result: base.Result}, {Result: candidate.Result}}}).(*Sweep)
		for _, r := range []*Result{Shown(c).(*Comparison).Base.Result, sweep.Points[1].Result} {
			if hidden := r.Runs[0].Server[0].PeakMemoryBytes == nil; hidden != shared || base.Result.Runs[0].Server[0].PeakMemoryBytes == nil {
				t.Errorf("shared %t: hidden is %t, or the saved figure is gone", shared, hidden)
			}
		}
	}
}
