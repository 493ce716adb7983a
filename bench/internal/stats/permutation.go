package stats

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

const (
	// mostRelabellings is how many are tried. Where there are more, that many are drawn.
	mostRelabellings = 2000
	// leastSpread keeps a figure that happened not to vary from counting as infinitely certain.
	leastSpread = 0.005
)

// Pair is one figure of each run of two sides. All the pairs of a test have the same runs, in the same order.
type Pair struct{ Xs, Ys []float64 }

// Test is the evidence that a pair's Xs lie above its Ys.
type Test struct {
	// P allows for all the pairs that were tested together.
	P float64
	// Margin is about how far above they would have had to lie, at this noise, for P to reach alpha.
	Margin float64
}

// centred is a pair's values, Xs first, less their mean.
type centred struct {
	values  []float64
	squares float64
}

func centre(p Pair) centred {
	c := centred{values: slices.Concat(p.Xs, p.Ys)}
	mean := meanOf(c.values)
	for i := range c.values {
		c.values[i] -= mean
		c.squares += c.values[i] * c.values[i]
	}
	return c
}

func meanOf(values []float64) (mean float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	return mean
}

// student returns the t statistic of the chosen runs against the others, and its standard error.
func (c centred) student(chosen []int) (t, standardError float64) {
	var sum float64
	for _, i := range chosen {
		sum += c.values[i]
	}
	weight := 1/float64(len(chosen)) + 1/float64(len(c.values)-len(chosen))
	difference := sum * weight
	variance := (c.squares - sum*difference) / float64(len(c.values)-2)
	standardError = math.Sqrt(max(variance, leastSpread*leastSpread) * weight)
	return difference / standardError, standardError
}

// PermutationMax tests many figures at once, by Westfall and Young's step-down method. It deals whole runs
// to the sides in every way, and asks how often the largest t statistic of any figure reaches the one that
// was seen. Figures that move together therefore cost no more power than one does.
func PermutationMax(pairs []Pair, alpha float64) []Test {
	if len(pairs) == 0 {
		return nil
	}
	deals := deal(len(pairs[0].Xs), len(pairs[0].Ys))
	figures, seen, weakestFirst := fold.Map(pairs, centre), make([]float64, len(pairs)), make([]int, len(pairs))
	for i, f := range figures {
		seen[i], _ = f.student(deals[0])
		weakestFirst[i] = i
	}
	slices.SortFunc(weakestFirst, func(a, b int) int { return cmp.Compare(seen[a], seen[b]) })

	// A figure competes only with those that are weaker: a stronger one has had its verdict already.
	reached, largest := make([]int, len(pairs)), make([]float64, len(deals))
	for d, chosen := range deals {
		largest[d] = math.Inf(-1)
		for _, i := range weakestFirst {
			t, _ := figures[i].student(chosen)
			if largest[d] = max(largest[d], t); largest[d] >= seen[i]-1e-9 {
				reached[i]++
			}
		}
	}
	slices.Sort(largest)
	critical := largest[len(deals)-1-int(alpha*float64(len(deals)))]

	tests, p := make([]Test, len(pairs)), 0.0
	for _, i := range slices.Backward(weakestFirst) {
		p = max(p, float64(reached[i])/float64(len(deals)))
		_, standardError := figures[i].student(deals[0])
		tests[i] = Test{P: p, Margin: max(critical, 0) * standardError}
	}
	return tests
}

// deal returns ways to choose m of m+n runs. The first is the first m.
func deal(m, n int) (deals [][]int) {
	chosen := make([]int, m)
	for i := range chosen {
		chosen[i] = i
	}
	if Relabellings(m, n) > mostRelabellings {
		random := rand.New(rand.NewPCG(1, 1)) // the same runs always get the same verdict
		for deals = append(deals, chosen); len(deals) < mostRelabellings; {
			deals = append(deals, random.Perm(m + n)[:m])
		}
		return deals
	}
	for {
		deals = append(deals, slices.Clone(chosen))
		i := m - 1
		for i >= 0 && chosen[i] == n+i {
			i--
		}
		if i < 0 {
			return deals
		}
		for chosen[i]++; i+1 < m; i++ {
			chosen[i+1] = chosen[i] + 1
		}
	}
}
