package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestOneLookIsStudentsTest(t *testing.T) {
	p := NewPaired([]float64{1, 2, 3, 4, 5})
	if critical := (Looks{5, 5}).Critical(5, 0.05); math.Abs(critical-2.132) > 0.001 || p.Mean != 3 || math.Abs(p.StandardError-math.Sqrt(0.5)) > 1e-9 {
		t.Errorf("got %+v, and a critical value of %v", p, critical)
	}
}

// One figure with no true change is the worst case: no other gate shares its alpha.
func TestReadingAfterEveryPairKeepsAlpha(t *testing.T) {
	const trials = 4000
	normal := (*rand.Rand).NormFloat64
	spiky := func(r *rand.Rand) float64 { return r.NormFloat64() * []float64{1, 1, 1, 1, 1, 1, 1, 8}[r.IntN(8)] }
	for _, c := range []struct {
		looks Looks
		noise func(*rand.Rand) float64
	}{{Looks{5, 6}, normal}, {Looks{5, 15}, normal}, {Looks{5, 15}, spiky}, {Looks{5, 25}, normal}} {
		random, wrong, critical := rand.New(rand.NewPCG(1, 2)), 0, map[int]float64{}
		for n := c.looks.First; n <= c.looks.Most; n++ {
			critical[n] = c.looks.Critical(n, 0.05)
		}
		for range trials {
			var differences []float64
			for n := 1; n <= c.looks.Most; n++ {
				if differences = append(differences, c.noise(random)); n < c.looks.First {
					continue
				}
				if p := NewPaired(differences); p.Mean > critical[n]*p.StandardError {
					wrong++
					break
				}
			}
		}
		t.Logf("%+v: %d of %d", c.looks, wrong, trials)
		if wrong > trials/20 || wrong < trials/100 {
			t.Errorf("%+v: %d of %d were wrong, want 1 to 5 in a hundred", c.looks, wrong, trials)
		}
	}
}
