package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

func TestAHistoryFindsItsLevels(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	level := func(n int, mean float64) []float64 { return noise(random, n, mean, 0.04) }
	for name, c := range map[string]struct {
		values []float64
		starts []int
		last   float64
	}{
		"steady":              {level(30, 0), []int{0}, 0},
		"all alike":           {make([]float64, 9), []int{0}, 0},
		"three values":        {level(3, 0), []int{0}, 0},
		"a step":              {slices.Concat(level(5, 0), level(4, 0.7)), []int{0, 5}, 0.7},
		"a recent step":       {slices.Concat(level(12, 0), level(2, 0.7)), []int{0, 12}, 0.7},
		"up, and down again":  {slices.Concat(level(10, 0), level(6, 0.7), level(10, 0)), []int{0, 10, 16}, 0},
		"a tolerated step":    {slices.Concat(level(90, 0), level(90, 0.06)), []int{0}, 0.03},
		"one bad night":       {slices.Concat(level(9, 0), level(1, 0.7)), []int{0}, 0},
		"a step, and a spike": {slices.Concat(level(4, 0), level(1, 1.2), level(4, 0), level(8, 0.7)), []int{0, 9}, 0.7},
	} {
		h := NewHistory(c.values, 0.095, 0.01, 0.05/40)
		if starts := fold.Map(h.Stretches, func(s Stretch) int { return s.From }); !slices.Equal(starts, c.starts) || math.Abs(h.Level()-c.last) > 0.07 {
			t.Errorf("%s: got %+v", name, h)
		}
	}
}

func TestTheNextValueStaysWithinItsMargin(t *testing.T) {
	const trials = 2000
	random, beyond := rand.New(rand.NewPCG(4, 4)), 0
	for range trials {
		values := noise(random, 9, 0, 0.15)
		h := NewHistory(values[:8], 0.095, 0.01, 0.05/40)
		if h.Chance(values[8]-h.Level()) < 0.05 {
			beyond++
		}
	}
	if h := NewHistory(noise(random, 8, 0, 0.15), 0.095, 0.01, 0.05); math.Abs(h.Chance(h.Margin(0.001))-0.001) > 1e-6 {
		t.Errorf("the margin at 0.001 has the chance %v", h.Chance(h.Margin(0.001)))
	}
	if beyond < 70 || beyond > 130 {
		t.Errorf("%d of %d values lay beyond what 5%% should", beyond, trials)
	}
}
