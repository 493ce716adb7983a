package stats

import (
	"cmp"
	"math"
	"slices"

	moremath "github.com/aclements/go-moremath/stats"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// pairsPerOutlier is how many pairs it takes for one more to be set aside at each end.
const pairsPerOutlier = 8

// Looks says that a test may be read after any number of pairs from First to Most, and that reading may stop on what it says.
type Looks struct{ First, Most int }

// anyLook returns the chance that some look gives a p-value this small. It is that of a Brownian motion that is watched
// without a break (Siegmund, Sequential Analysis, chapter 4), and so holds however often the test is read.
func (l Looks) anyLook(p float64) float64 {
	z := max(math.Sqrt2*math.Erfcinv(2*max(p, 1e-15)), 1)
	// One look more makes up for a spread that is itself estimated, from few pairs.
	crossings := z * moremath.StdNormal.PDF(z) * math.Log(float64(l.Most+1)/float64(l.First)) / 2
	return min(p+crossings, p*float64(l.Most-l.First+1), 1)
}

// Paired is the mean of the differences within pairs, without the most extreme, by Tukey and McLaughlin's trimmed t.
type Paired struct {
	// Kept holds the indexes of the pairs that are in the Mean.
	Kept                []int
	Mean, StandardError float64
}

// NewPaired needs at least two differences.
func NewPaired(differences []float64) Paired {
	order := make([]int, len(differences))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(differences[a], differences[b]) })
	aside := len(order) / pairsPerOutlier
	p := Paired{Kept: order[aside : len(order)-aside]}
	p.Mean = p.MeanOf(differences)
	// Those that are set aside still count towards the spread, as the nearest that is kept.
	lowest, highest := differences[p.Kept[0]], differences[p.Kept[len(p.Kept)-1]]
	winsorized := centre(Pair{Xs: fold.Map(differences, func(d float64) float64 { return min(max(d, lowest), highest) })})
	p.StandardError = math.Sqrt(winsorized.squares / float64(len(p.Kept)*(len(p.Kept)-1)))
	return p
}

// MeanOf takes a value of each pair, and returns the mean of those that are kept.
func (p Paired) MeanOf(values []float64) float64 {
	return meanOf(fold.Map(p.Kept, func(i int) float64 { return values[i] }))
}

// Chance returns the p-value of a Mean that lies this far beyond a limit, allowing for the looks.
func (p Paired) Chance(beyond float64, looks Looks) float64 {
	return looks.anyLook(tailOfT(beyond/max(p.StandardError, leastSpread/math.Sqrt(float64(len(p.Kept)))), len(p.Kept)))
}

// Critical returns how many standard errors the Mean of so many pairs must lie beyond a limit for its Chance to be alpha.
func (l Looks) Critical(pairs int, alpha float64) float64 {
	kept, low, high := pairs-2*(pairs/pairsPerOutlier), 0.1, 1e9
	for high > low*1.0001 {
		if t := math.Sqrt(low * high); l.anyLook(tailOfT(t, kept)) > alpha {
			low = t
		} else {
			high = t
		}
	}
	return high
}

func tailOfT(t float64, values int) float64 { return moremath.TDist{V: float64(values - 1)}.CDF(-t) }
