package stats

import (
	"math"
	"slices"

	moremath "github.com/aclements/go-moremath/stats"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// shortestStretch is how many values it takes to make a new level. One alone is an outlier.
const shortestStretch = 2

// Stretch is a part of a history in which a figure kept one level.
type Stretch struct {
	// From is the index of its first value.
	From  int
	Level float64
	count float64 // without its outliers
}

// History is the values of one figure, oldest first, as levels and the noise around them.
type History struct {
	Stretches []Stretch
	// spread is the standard deviation within all the stretches, with this many degrees of freedom.
	spread, freedom float64
}

// NewHistory finds where at least three values changed their level by more than leastShift, with a chance of about
// alpha that it finds any change in plain noise. The noise is taken to be at least leastNoise.
//
// It cuts the values wherever E-divisive sees any hint of a change, and then joins the stretches
// again, the most alike first, until a t-test tells each from the next.
func NewHistory(values []float64, leastShift, leastNoise, alpha float64) History {
	starts := append([]int{0}, divide(values, 0)...)
	for {
		h := fit(values, starts, leastNoise)
		weakest, highestP := 0, 0.0
		for i := 1; i < len(starts); i++ {
			a, b := h.Stretches[i-1], h.Stretches[i]
			shift := math.Abs(a.Level - b.Level)
			// A cut was chosen as the best of all places, in either direction.
			p := 2 * float64(len(values)) * h.tail(shift/(h.spread*math.Sqrt(1/a.count+1/b.count)))
			if shift <= leastShift {
				p += alpha
			}
			if p > highestP {
				weakest, highestP = i, p
			}
		}
		if highestP < alpha {
			return h
		}
		starts = slices.Delete(starts, weakest, weakest+1)
	}
}

// tail is the chance of a t statistic this high.
func (h History) tail(t float64) float64 { return 1 - moremath.TDist{V: h.freedom}.CDF(t) }

// Level is that of the last stretch.
func (h History) Level() float64 { return h.Stretches[len(h.Stretches)-1].Level }

func (h History) standardError() float64 {
	return h.spread * math.Sqrt(1+1/h.Stretches[len(h.Stretches)-1].count)
}

// Chance returns how likely the next value is to lie at least this far above the Level.
func (h History) Chance(above float64) float64 { return h.tail(above / h.standardError()) }

// Margin returns how far above the Level the next value lies with the given chance.
func (h History) Margin(chance float64) float64 {
	return moremath.InvCDF(moremath.TDist{V: h.freedom})(1-chance) * h.standardError()
}

// fit sets aside up to one value in ten that is an outlier itself, so that one bad night does not hide the next.
// A figure that leaps more often than that is a noisy one.
func fit(values []float64, starts []int, leastNoise float64) History {
	aside := map[int]bool{}
	h, furthest := fitWithout(values, starts, aside, leastNoise)
	for len(aside) < max(len(values)/10, 1) && h.freedom > 3 {
		aside[furthest] = true
		without, next := fitWithout(values, starts, aside, leastNoise)
		own, _ := slices.BinarySearch(starts, furthest+1)
		s := without.Stretches[own-1]
		const rarely = 0.002
		if s.count < shortestStretch || 2*float64(len(values))*without.tail(math.Abs(values[furthest]-s.Level)/(without.spread*math.Sqrt(1+1/s.count))) > rarely {
			break
		}
		h, furthest = without, next
	}
	return h
}

// fitWithout also returns the index of the value that lies furthest from its level.
func fitWithout(values []float64, starts []int, aside map[int]bool, leastNoise float64) (h History, furthest int) {
	var squares, most float64
	ends := append(slices.Clone(starts[1:]), len(values))
	for i, from := range starts {
		var kept []int
		for j := from; j < ends[i]; j++ {
			if !aside[j] {
				kept = append(kept, j)
			}
		}
		level := meanOf(fold.Map(kept, func(j int) float64 { return values[j] }))
		for _, j := range kept {
			square := (values[j] - level) * (values[j] - level)
			if squares += square; square >= most {
				furthest, most = j, square
			}
		}
		h.Stretches, h.freedom = append(h.Stretches, Stretch{from, level, float64(len(kept))}), h.freedom+float64(len(kept)-1)
	}
	h.spread = max(math.Sqrt(squares/h.freedom), leastNoise)
	return h, furthest
}

// divide returns, in order, the indexes at which E-divisive cuts values, which begin at offset.
func divide(values []float64, offset int) []int {
	if len(values) < 2*shortestStretch {
		return nil
	}
	// These are the sums of the distances between the values on the left of a cut, on its right, and across it.
	var left, right, across, most float64
	for i, v := range values {
		right += distances(v, values[:i])
	}
	best := 0
	for cut := 1; cut <= len(values)-shortestStretch; cut++ {
		toLeft, toRight := distances(values[cut-1], values[:cut-1]), distances(values[cut-1], values[cut:])
		left, right, across = left+toLeft, right-toRight, across+toRight-toLeft
		m, n := float64(cut), float64(len(values)-cut)
		if energy := 2 * m * n / (m + n) * (across/(m*n) - left/(m*(m-1)) - right/(n*(n-1))); cut >= shortestStretch && energy > most {
			best, most = cut, energy
		}
	}
	// Noise alone gives an energy near the mean distance between the values.
	if pairs := float64(len(values)*(len(values)-1)) / 2; best == 0 || most < 1.5*(left+right+across)/pairs {
		return nil
	}
	return slices.Concat(divide(values[:best], offset), []int{offset + best}, divide(values[best:], offset+best))
}

func distances(from float64, values []float64) (sum float64) {
	for _, v := range values {
		sum += math.Abs(v - from)
	}
	return sum
}
