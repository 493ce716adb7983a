// Package stats tells a change from noise. Its unit is the run: the requests within one are correlated.
package stats

import (
	"math"
	"slices"
)

// exactRuns is the most runs, on both sides together, for which ranks are counted exactly.
// Beyond it the normal approximation is as good.
const exactRuns = 100

// Median needs at least one value.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Relabellings returns in how many ways m+n runs can be dealt to sides of m and n.
func Relabellings(m, n int) float64 {
	ways := 1.0
	for i := 1; i <= m; i++ {
		ways = ways * float64(n+i) / float64(i)
	}
	return ways
}

// AtMost allows for rounding, as 3 runs a side give a p-value of exactly 1/20.
func AtMost(p, alpha float64) bool { return p <= alpha*(1+1e-9) }

// Shift estimates how far one side lies above another, by Hodges and Lehmann.
type Shift struct {
	Estimate float64
	// Low and High are the shifts that a one-sided rank test rules out on each side, if Bounded.
	Low, High float64
	Bounded   bool
}

// NewShifts returns a function that estimates the shift of m values above n, with bounds at alpha on each side.
func NewShifts(m, n int, alpha float64) func(xs, ys []float64) Shift {
	spared := sparedPairs(m, n, alpha)
	return func(xs, ys []float64) Shift {
		var differences []float64
		for _, x := range xs {
			for _, y := range ys {
				differences = append(differences, x-y)
			}
		}
		slices.Sort(differences)
		s := Shift{Estimate: Median(differences), Bounded: spared >= 0}
		if s.Bounded {
			s.Low, s.High = differences[spared], differences[len(differences)-1-spared]
		}
		return s
	}
}

// sparedPairs returns how many of the m×n pairs of runs may lie the wrong way round
// while the Mann-Whitney test still rejects at alpha, or -1 if it never does.
func sparedPairs(m, n int, alpha float64) int {
	if m+n > exactRuns {
		return approximatelySpared(m, n, alpha)
	}
	// ways[u] counts the orderings with u such pairs. They are the coefficients of a Gaussian binomial.
	ways := make([]float64, m*n+1)
	ways[0] = 1
	for i := 1; i <= m; i++ {
		for u := m * n; u >= n+i; u-- {
			ways[u] -= ways[u-n-i]
		}
		for u := i; u <= m*n; u++ {
			ways[u] += ways[u-i]
		}
	}
	spared, all := -1, Relabellings(m, n)
	for sum := ways[0]; AtMost(sum/all, alpha); sum += ways[spared+1] {
		spared++
	}
	return spared
}

func approximatelySpared(m, n int, alpha float64) int {
	pairs := float64(m * n)
	z := math.Sqrt2 * math.Erfcinv(2*alpha)
	return max(int(math.Floor(pairs/2-0.5-z*math.Sqrt(pairs*float64(m+n+1)/12))), -1)
}
