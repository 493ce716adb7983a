package bench

import (
	"cmp"
	"math"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// repeats is how often each end of a search's range must come out the same way. Near its capacity a target holds a load
// only some of the time, so a single step says little.
const repeats = 3

// tried is all the steps at one scale that count.
type tried struct {
	scale        float64
	held, failed []int // indexes of steps
}

// counts reports whether a failed step is held against its load. The first time
// that the generator is late at a load, the machine may only have hiccuped.
func (s *Search) counts(i int) bool {
	step := s.Steps[i]
	return !step.Held && step.GaveWay != NotJudged && (step.GaveWay != LimitGenerator || slices.ContainsFunc(s.Steps[:i], func(earlier Step) bool {
		return earlier.Scale == step.Scale && earlier.GaveWay == LimitGenerator
	}))
}

// loads returns what has been tried, lowest first.
func (s *Search) loads() (all []tried) {
	for i, step := range s.Steps {
		if !step.Held && !s.counts(i) {
			continue
		}
		at, known := slices.BinarySearchFunc(all, step.Scale, func(t tried, scale float64) int { return cmp.Compare(t.scale, scale) })
		if !known {
			all = slices.Insert(all, at, tried{scale: step.Scale})
		}
		if step.Held {
			all[at].held = append(all[at].held, i)
		} else {
			all[at].failed = append(all[at].failed, i)
		}
	}
	return all
}

// ends returns, as indexes in loads, the highest that has always held, or -1, and the lowest
// above all that ever held, or len(loads). Those between them went both ways.
func ends(loads []tried) (low, high int) {
	low = -1
	for i, t := range loads {
		if len(t.held) > 0 {
			high = i + 1
		}
		if len(t.failed) == 0 {
			low = i
		}
	}
	return low, high
}

// next doubles or halves until it has both ends, brings each close to its neighbour, and then repeats them.
// An end that goes the other way when it is repeated gives its place to the next load outward.
func (s *Search) next(o SearchOptions) (scale float64, more bool) {
	last := len(s.Steps) - 1
	if last < 0 {
		return min(o.Start, o.Max), true
	}
	if !s.Steps[last].Held && !s.counts(last) {
		return s.Steps[last].Scale, true
	}
	loads := s.loads()
	low, high := ends(loads)
	top := loads[len(loads)-1].scale
	switch {
	case high == len(loads) && top < o.Max:
		return min(2*top, o.Max), true
	case low < 0:
		scale = o.round(loads[0].scale / 2)
		return scale, scale >= s.Steps[0].Scale*lowestScale
	}
	for _, below := range []int{low, high - 1} {
		if below+1 == len(loads) {
			continue
		}
		if scale, apart := o.between(loads[below].scale, loads[below+1].scale); apart {
			return scale, true
		}
	}
	switch {
	case high < len(loads) && len(loads[high].failed) < min(len(loads[low].held)+1, repeats):
		return loads[high].scale, true
	case high == len(loads) && low == high-1: // the ceiling is only a lower bound, and needs no third run
		return loads[low].scale, len(loads[low].held) < 2
	}
	return loads[low].scale, len(loads[low].held) < repeats
}

func (o SearchOptions) round(scale float64) float64 {
	if o.Whole {
		return math.Floor(scale)
	}
	return scale
}

// between returns the load halfway between two, unless they are within the precision.
func (o SearchOptions) between(below, above float64) (float64, bool) {
	scale := o.round(math.Sqrt(below * above))
	if scale == below { // only whole numbers can be this close
		scale++
	}
	return scale, above > below*(1+o.Precision/100) && scale < above
}

// conclude brings the search's answer up to date with its steps.
func (s *Search) conclude() {
	loads := s.loads()
	low, high := ends(loads)
	s.Best, s.Confirmed, s.Low, s.High, s.GaveWay, s.Reason = -1, false, nil, nil, "", ""
	if low >= 0 {
		held := loads[low].held
		s.Best, s.Confirmed = held[len(held)-1], len(held) > 1
		// A load can hold with a little of it left over, so only what was achieved is sure.
		s.Low = new(slices.Min(fold.Map(held, func(i int) float64 { return s.amount(s.Steps[i], s.Steps[i].Achieved) })))
	}
	if low+1 == len(loads) {
		return
	}
	first := s.Steps[loads[min(high, len(loads)-1)].failed[0]]
	s.GaveWay, s.Reason = first.GaveWay, first.Reason
	if s.Low != nil && high < len(loads) && first.GaveWay != LimitGenerator {
		s.High = new(*s.Low)
		// A closed loop's rate may fall as its load rises, so this looks at those that went both ways too.
		for _, t := range loads[low : high+1] {
			for _, i := range slices.Concat(t.held, t.failed) {
				*s.High = max(*s.High, s.amount(s.Steps[i], s.Steps[i].Offered))
			}
		}
	}
}

// amount is a step's rate or, in a search of a parameter, its value.
func (s *Search) amount(step Step, rate float64) float64 {
	if s.Param != "" {
		return step.Scale
	}
	return rate
}
