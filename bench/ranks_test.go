package bench

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// byEnumeration tries every way to deal the values into two sides of these sizes.
func byEnumeration(xs, ys []float64) float64 {
	all := slices.Concat(xs, ys)
	wins := func(side uint) (u float64) {
		for i, x := range all {
			for j, y := range all {
				switch {
				case side>>i&1 == 0 || side>>j&1 == 1:
				case x > y:
					u++
				case x == y:
					u += 0.5
				}
			}
		}
		return u
	}
	observed := wins(1<<len(xs) - 1)
	var asHigh, deals float64
	for side := range uint(1) << len(all) {
		if bits.OnesCount(side) == len(xs) {
			if deals++; wins(side) >= observed {
				asHigh++
			}
		}
	}
	return asHigh / deals
}

func TestRankTestIsExactWithTies(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() []float64 {
		values := make([]float64, 1+random.IntN(6))
		for i := range values {
			values[i] = float64(random.IntN(6))
		}
		return values
	}
	for range 200 {
		xs, ys := draw(), draw()
		if got, want := pGreater(xs, ys), byEnumeration(xs, ys); math.Abs(got-want) > 1e-12 {
			t.Fatalf("%v against %v: got p = %v, want %v", xs, ys, got, want)
		}
	}
}

func TestTheApproximationMeetsTheExactTest(t *testing.T) {
	scores := make([]int, exactRuns)
	for i := range scores {
		scores[i] = 2 * i
	}
	exact, approximate := upperTail(scores, 50), normalTail(scores, 50)
	for sum := 4950; sum < 5700; sum += 50 {
		if got, want := approximate(sum), exact(sum); math.Abs(got-want) > 0.001 {
			t.Errorf("a sum of %d: got %v, want %v", sum, got, want)
		}
	}
}

func TestHolm(t *testing.T) {
	got, want := holm([]float64{0.04, 0.01, 0.03, 0.6}), []float64{0.09, 0.04, 0.09, 0.6}
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Without a shift, every way to deal ten values into two sides is equally likely.
func TestTheIntervalCoversTheTrueShift(t *testing.T) {
	covered := 0
	for side := range uint(1 << 10) {
		var sides [2][]float64
		for i := range 10 {
			sides[side>>i&1] = append(sides[side>>i&1], float64(i))
		}
		if len(sides[0]) != 5 {
			continue
		}
		if low, high, _ := newShift(sides[0], sides[1]).bounds(alpha); low < 0 && 0 < high {
			covered++
		}
	}
	// 90.5% is as near to 90% as five runs a side can come from above.
	if covered != 228 {
		t.Errorf("the interval covered the shift in %d of 252 deals, want 228", covered)
	}
}
