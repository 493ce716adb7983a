package stats

import (
	"slices"
	"testing"
)

// Without a shift, every way to deal the values into two sides is equally likely.
func TestTheIntervalIsTheNarrowestThatCoversTheTrueShift(t *testing.T) {
	// From tables of the Mann-Whitney test: how many deals lie in each tail at 5%.
	for _, c := range []struct{ m, n, inTail int }{{3, 3, 1}, {4, 4, 2}, {5, 5, 12}, {3, 7, 4}, {2, 8, 2}} {
		shift, missed := NewShifts(c.m, c.n, 0.05), 0
		for _, chosen := range deal(c.m, c.n) {
			var xs, ys []float64
			for i := range c.m + c.n {
				if slices.Contains(chosen, i) {
					xs = append(xs, float64(i))
				} else {
					ys = append(ys, float64(i))
				}
			}
			if s := shift(xs, ys); s.Low > 0 || s.High < 0 {
				missed++
			}
		}
		if missed != 2*c.inTail {
			t.Errorf("%d and %d runs: the interval missed in %d deals, want %d", c.m, c.n, missed, 2*c.inTail)
		}
	}
	if NewShifts(2, 2, 0.05)([]float64{3, 4}, []float64{1, 2}).Bounded {
		t.Error("two runs a side gave an interval")
	}
}

func TestTheApproximationMeetsTheExactCount(t *testing.T) {
	for _, m := range []int{10, 30, 50} {
		if exact, near := sparedPairs(m, exactRuns-m, 0.05), approximatelySpared(m, exactRuns-m, 0.05); max(exact-near, near-exact) > 1 {
			t.Errorf("%d of %d runs: %d pairs, and %d by the approximation", m, exactRuns, exact, near)
		}
	}
}
