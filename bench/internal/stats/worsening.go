package stats

import (
	"cmp"
	"math"
	"slices"

	moremath "github.com/aclements/go-moremath/stats"
)

const (
	// shortestDrift is how many values must lie on a slope.
	shortestDrift = 3
	// likely is the chance at which evidence that was once strong still counts, so that a verdict does not flicker.
	likely = 0.05
	// unconfirmed is for how many values a step may be too short for a History to call it a level.
	unconfirmed = 4
)

// Worsening is a rise from which a history has not come back.
type Worsening struct {
	// Before is the level that it left.
	Before float64
	// Since is the index of the first value at the present level. In a drift that is the last.
	Since int
}

// Noise says what it takes for a history to have risen.
type Noise struct {
	// Allowed is the rise that does not count, and Least the smallest standard deviation that is believed.
	Allowed, Least float64
	// Chance is how often noise alone may be taken for a rise.
	Chance float64
}

// History finds the levels of at least three values. A false shift would also move the usual level, so it takes stronger evidence than a verdict.
func (n Noise) History(values []float64) History {
	return NewHistory(values, n.Allowed, n.Least, n.Chance/5)
}

// Lasting reports whether at least four values have stepped or drifted up from their best level, and the last is still above it.
func (n Noise) Lasting(values []float64) (Worsening, bool) {
	h, last := n.History(values), len(values)-1
	best := slices.MinFunc(h.Stretches, func(a, b Stretch) int { return cmp.Compare(a.Level, b.Level) })
	w, found := n.drift(values[best.From:])
	w.Since = last
	now := h.Stretches[len(h.Stretches)-1]
	if h.tail((now.Level-best.Level-n.Allowed)/(h.spread*math.Sqrt(1/best.count+1/now.count))) <= likely {
		w, found = Worsening{best.Level, now.From}, true
	}
	// A value that was an outlier stays one while all that follow are as bad.
	for from := last - 1; !found && from >= max(last-unconfirmed, 3) && values[from] > slices.Min(values[:from])+n.Allowed; from-- {
		before := n.History(values[:from])
		level := before.Level()
		found = before.Chance(values[from]-level-n.Allowed) <= n.Chance && before.Chance(slices.Min(values[from:])-level-n.Allowed) <= likely
		w = Worsening{level, from}
	}
	return w, found && values[last] > w.Before+n.Allowed
}

// drift fits a level that turns into a slope. One that was ever clear counts for as long as it is likely.
func (n Noise) drift(values []float64) (Worsening, bool) {
	level, p := n.fitDrift(values)
	if p > likely {
		return Worsening{}, false
	}
	for end := len(values); end > shortestDrift; end-- {
		// The turn is the best of many places, but neighbouring ones give nearly the same fit.
		if _, p := n.fitDrift(values[:end]); p*math.Log(float64(end)) <= n.Chance {
			return Worsening{Before: level}, true
		}
	}
	return Worsening{}, false
}

// fitDrift returns the level before the turn that fits best, and the chance of a rise as far beyond the allowed one by the last value.
func (n Noise) fitDrift(values []float64) (level, p float64) {
	if len(values) <= shortestDrift {
		return 0, 1
	}
	count, mean := float64(len(values)), meanOf(values)
	var squares float64
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	// x is how far a value lies past the turn. The turn moves back from the end, which adds one to each x.
	var sumY, sumXY, sumX, sumXX float64
	explained, t := 0.0, math.Inf(-1)
	for length := 1.0; length < count; length++ {
		sumY += values[len(values)-int(length)] - mean
		sumXY, sumX, sumXX = sumXY+sumY, sumX+length, sumXX+length*length
		spreadX := sumXX - sumX*sumX/count
		if slope := sumXY / spreadX; length >= shortestDrift && slope > 0 && slope*sumXY > explained {
			explained, level = slope*sumXY, mean-slope*sumX/count
			noise := max(math.Sqrt(max(squares-explained, 0)/(count-2)), n.Least)
			t = (slope - n.Allowed/length) * math.Sqrt(spreadX) / noise
		}
	}
	if t <= 0 {
		return level, 1
	}
	return level, 1 - moremath.TDist{V: count - 2}.CDF(t)
}
