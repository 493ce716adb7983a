package bench

import (
	"math"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/stats"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

// design is how the runs of two sides relate, which decides how a change is estimated and tested.
type design interface {
	// estimate sets a gate's shift, and the two figures whose ratio or difference that is.
	estimate(t *gateTest)
	// test returns, for each gate, the evidence that it is beyond the tolerance in that direction, allowing for all the gates.
	test(gates []*gateTest, way direction) []stats.Test
}

// direction is the sign of a difference of scores.
type direction float64

const (
	worsened direction = 1
	improved direction = -1
)

func newDesign(baseRuns, candidateRuns int, pairing *Pairing) design {
	apart := unpaired{stats.NewShifts(candidateRuns, baseRuns, alpha)}
	if pairing == nil || baseRuns != candidateRuns || baseRuns < 2 {
		return apart
	}
	looks := stats.Looks{First: min(max(pairing.First, 2), baseRuns), Most: max(pairing.Most, baseRuns)}
	oneLook := stats.Looks{First: baseRuns, Most: baseRuns}
	return paired{apart, baseRuns, looks, looks.Critical(baseRuns, alpha), oneLook.Critical(baseRuns, alpha)}
}

// unpaired takes each side's runs as a sample of its own. The change is that between their medians, its interval is
// Mann and Whitney's, and the test deals the runs to the sides in every way.
type unpaired struct {
	shift func(xs, ys []float64) stats.Shift
}

func (u unpaired) estimate(t *gateTest) {
	s := u.shift(t.candidate, t.base)
	s.Estimate = t.scale.score(t.Candidate) - t.scale.score(t.Base)
	s.Low, s.High = min(s.Low, s.Estimate), max(s.High, s.Estimate)
	s.Bounded = s.Bounded && min(len(t.base), len(t.candidate)) > 1
	t.shift, t.least = s, s.Low
}

func (unpaired) test(gates []*gateTest, way direction) []stats.Test {
	tests := stats.PermutationMax(fold.Map(gates, func(t *gateTest) stats.Pair {
		xs, ys := t.candidate, t.base
		if way == improved {
			xs, ys = ys, xs
		}
		return stats.Pair{Xs: fold.Map(xs, t.stabilized), Ys: fold.Map(ys, func(y float64) float64 { return t.stabilized(y + t.allowed) })}
	}), alpha)
	for i, t := range gates {
		if t.Unit == Percent {
			tests[i].Margin = (1 + t.Base + t.allowed) * math.Expm1(tests[i].Margin)
		}
	}
	return tests
}

// stabilized takes the logarithm of a share too. Shares of 5, 20 and 80% are far from zero, though they are further from each other.
func (t *gateTest) stabilized(v float64) float64 {
	if t.Unit == Percent {
		return math.Log1p(v)
	}
	return v
}

// paired judges the differences within pairs, from which whatever both runs of a pair met has dropped out.
type paired struct {
	unpaired
	pairs int
	looks stats.Looks
	// An interval reaches so many standard errors each way: allowing for all the looks, and for this one alone.
	reach, reachOfOneLook float64
}

// unpairedShare is the part of alpha that goes to the unpaired test at the first look. A few pairs say little of their own
// spread, so that test finds a plain regression sooner. With this share it can still do so with four runs a side.
const unpairedShare = 0.6

func (p paired) estimate(t *gateTest) {
	differences := make([]float64, p.pairs)
	for i := range differences {
		differences[i] = t.candidate[i] - t.base[i]
	}
	d := stats.NewPaired(differences)
	t.Base, t.Candidate = t.scale.value(d.MeanOf(t.base)), t.scale.value(d.MeanOf(t.candidate))
	t.shift = stats.Shift{Estimate: d.Mean, Low: d.Mean - p.reach*d.StandardError, High: d.Mean + p.reach*d.StandardError, Bounded: true}
	t.pairs, t.least = d, d.Mean-p.reachOfOneLook*d.StandardError
}

func (p paired) test(gates []*gateTest, way direction) []stats.Test {
	// A figure that is the same on both sides of every pair, as most shares are, cannot raise a false alarm.
	varying := slices.DeleteFunc(slices.Clone(gates), func(t *gateTest) bool { return slices.Equal(t.base, t.candidate) })
	correction := float64(max(len(varying), 1)) / (1 - unpairedShare)
	critical := p.looks.Critical(p.pairs, alpha/correction)
	tests := fold.Map(gates, func(t *gateTest) stats.Test {
		chance := t.pairs.Chance(float64(way)*t.pairs.Mean-t.allowed, p.looks)
		return stats.Test{P: min(chance*correction, 1), Margin: critical * t.pairs.StandardError}
	})
	if p.pairs == p.looks.First {
		for i, apart := range p.unpaired.test(gates, way) {
			tests[i] = stats.Test{P: min(tests[i].P, apart.P/unpairedShare), Margin: min(tests[i].Margin, apart.Margin)}
		}
	}
	return tests
}
