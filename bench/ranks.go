package bench

import (
	"cmp"
	"math"
	"slices"
)

// exactRuns is the most runs, on both sides together, for which the rank test is
// counted exactly. Beyond it the normal approximation is as good.
const exactRuns = 100

// pGreater is the one-sided Mann-Whitney test: the chance that xs would rank
// this far above ys, or further, if both came from one distribution.
func pGreater(xs, ys []float64) float64 {
	all := slices.Sorted(slices.Values(slices.Concat(xs, ys)))
	// Doubling keeps the shared rank of ties a whole number.
	doubledRank := func(v float64) int {
		first, _ := slices.BinarySearch(all, v)
		last := first
		for last+1 < len(all) && all[last+1] == v {
			last++
		}
		return first + last
	}
	scores, observed := make([]int, len(all)), 0
	for i, v := range all {
		scores[i] = doubledRank(v)
	}
	for _, v := range xs {
		observed += doubledRank(v)
	}
	return upperTail(scores, len(xs))(observed)
}

// upperTail returns the chance that k of the scores, drawn at random, add up to at least a given sum.
func upperTail(scores []int, k int) func(sum int) float64 {
	if len(scores) > exactRuns {
		return normalTail(scores, k)
	}
	most := k * slices.Max(scores)
	ways := make([][]float64, k+1) // by how many are drawn, then by their sum
	for drawn := range ways {
		ways[drawn] = make([]float64, most+2)
	}
	ways[0][0] = 1
	for _, score := range scores {
		for drawn := k; drawn > 0; drawn-- {
			for sum := score; sum <= most; sum++ {
				ways[drawn][sum] += ways[drawn-1][sum-score]
			}
		}
	}
	atLeast := ways[k]
	for sum := most; sum >= 0; sum-- {
		atLeast[sum] += atLeast[sum+1]
	}
	return func(sum int) float64 { return atLeast[min(max(sum, 0), most+1)] / atLeast[0] }
}

func normalTail(scores []int, k int) func(sum int) float64 {
	n, drawn := float64(len(scores)), float64(k)
	var mean, variance float64
	for _, score := range scores {
		mean += float64(score) / n
	}
	for _, score := range scores {
		variance += (float64(score) - mean) * (float64(score) - mean) / n
	}
	spread := math.Sqrt(2 * drawn * variance * (n - drawn) / (n - 1))
	return func(sum int) float64 {
		if spread < 1e-6 {
			return 1
		}
		return math.Erfc((float64(sum)-1-drawn*mean)/spread) / 2
	}
}

// smallestP is the p-value when every one of m runs is above every one of n: 1/C(m+n, m).
func smallestP(m, n int) float64 {
	p := 1.0
	for i := 1; i <= m; i++ {
		p *= float64(i) / float64(n+i)
	}
	return p
}

// atMost allows for rounding, as 3 runs a side give exactly 1/20.
func atMost(p, alpha float64) bool { return p <= alpha*(1+1e-9) }

// shift estimates how far one side lies above another, by Hodges and Lehmann.
type shift struct {
	differences []float64 // of every pair of runs, sorted
	m, n        int
}

func newShift(xs, ys []float64) shift {
	s := shift{m: len(xs), n: len(ys)}
	for _, x := range xs {
		for _, y := range ys {
			s.differences = append(s.differences, x-y)
		}
	}
	slices.Sort(s.differences)
	return s
}

func (s shift) estimate() float64 { return median(s.differences) }

// bounds returns the shifts that the one-sided test at alpha rules out on each side, and false if it rules out none.
func (s shift) bounds(alpha float64) (low, high float64, ok bool) {
	scores := make([]int, s.m+s.n)
	for i := range scores {
		scores[i] = 2 * i
	}
	tail, pairs := upperTail(scores, s.m), len(s.differences)
	// With `spared` pairs the wrong way round, the rank sum falls short of its highest by twice that.
	highest, spared := s.m*(s.m-1)+2*pairs, -1
	for spared+1 < pairs && atMost(tail(highest-2*(spared+1)), alpha) {
		spared++
	}
	if spared < 0 {
		return 0, 0, false
	}
	return s.differences[spared], s.differences[pairs-1-spared], true
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// holm adjusts p-values so that the chance of any false alarm among them stays at the level that each is held to.
func holm(ps []float64) []float64 {
	order := make([]int, len(ps))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(ps[a], ps[b]) })
	adjusted, highest := make([]float64, len(ps)), 0.0
	for rank, i := range order {
		highest = max(highest, min(ps[i]*float64(len(ps)-rank), 1))
		adjusted[i] = highest
	}
	return adjusted
}
