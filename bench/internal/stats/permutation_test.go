package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	moremath "github.com/aclements/go-moremath/stats"
)

func noise(random *rand.Rand, n int, mean, spread float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = mean + spread*random.NormFloat64()
	}
	return values
}

func TestOneFigureAgreesWithStudentsTest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, sizes := range [][2]int{{7, 7}, {20, 30}} { // the first are all dealt, and the second drawn
		for range 10 {
			xs, ys := noise(random, sizes[0], 0.4, 1), noise(random, sizes[1], 0, 1)
			want, err := moremath.TwoSampleTTest(moremath.Sample{Xs: xs}, moremath.Sample{Xs: ys}, moremath.LocationGreater)
			if got := PermutationMax([]Pair{{xs, ys}}, 0.05)[0].P; err != nil || math.Abs(got-want.P) > 0.03 {
				t.Errorf("%v runs: got p = %v, want %v (%v)", sizes, got, want.P, err)
			}
		}
	}
}

func TestCopiesOfAFigureCostNoPower(t *testing.T) {
	apart := Pair{[]float64{6, 7, 8, 9, 10}, []float64{1, 2, 3, 4, 5}}
	for _, test := range PermutationMax(slices.Repeat([]Pair{apart}, 100), 0.05) {
		if test.P != 1.0/252 {
			t.Fatalf("got p = %v, want 1/252", test.P)
		}
	}
}

func TestAlphaBoundsAnyFalseAlarm(t *testing.T) {
	const trials = 2000
	random, alarms := rand.New(rand.NewPCG(2, 2)), 0
	for range trials {
		pairs := make([]Pair, 10)
		for i := range pairs {
			pairs[i] = Pair{noise(random, 5, 0, 1), noise(random, 5, 0, 1)}
		}
		if slices.ContainsFunc(PermutationMax(pairs, 0.05), func(test Test) bool { return AtMost(test.P, 0.05) }) {
			alarms++
		}
	}
	// 12 of the 252 deals reject, which is 95 of the trials give or take 10.
	if alarms < 65 || alarms > 125 {
		t.Errorf("%d false alarms in %d trials", alarms, trials)
	}
}
