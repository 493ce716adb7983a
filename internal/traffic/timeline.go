package traffic

import (
	"math"
	"slices"
	"time"
)

// Times are microseconds since 1970, the precision of an audit log.
const (
	second = int64(time.Second / time.Microsecond)
	// Never is later than any time.
	Never = int64(1) << 60
)

// span runs from the earliest to the latest time that it was given.
type span struct {
	from, to int64
	any      bool
}

func (s *span) cover(t int64) {
	if !s.any {
		*s = span{t, t, true}
	}
	s.from, s.to = min(s.from, t), max(s.to, t)
}

func (s span) length() int64 { return s.to - s.from }

const binCount = 512

// bins counts requests by time. Bin number n is at n modulo binCount.
type bins [binCount]uint32

func (b *bins) at(n int64) *uint32 { return &b[n&(binCount-1)] }

// timeline keeps all its rows' bins just wide enough to cover its span.
type timeline struct {
	span
	shift uint // a bin is 1<<shift microseconds wide
	rows  []*bins
}

func (t *timeline) widen(to int64) {
	before, shift := t.span, t.shift
	for t.cover(to); t.to>>t.shift-t.from>>t.shift >= binCount; {
		t.shift++
	}
	if shift == t.shift {
		return
	}
	for _, row := range t.rows {
		var wider bins
		for n := before.from >> shift; n <= before.to>>shift; n++ {
			*wider.at(n >> (t.shift - shift)) += *row.at(n)
		}
		*row = wider
	}
}

func (t *timeline) add(row *bins, at int64) {
	t.widen(at)
	*row.at(at >> t.shift)++
}

// edge is when the ith bin of the span starts.
func (t *timeline) edge(i int) int64 {
	return min(max((t.from>>t.shift+int64(i))<<t.shift, t.from), t.to)
}

func (t *timeline) size() int { return int(t.to>>t.shift-t.from>>t.shift) + 1 }

func (t *timeline) sum(row *bins, from, to int) (n float64) {
	for i := from; i < to; i++ {
		n += float64(*row.at(t.from>>t.shift + int64(i)))
	}
	return n
}

// stageBounds divides the bins into at most the given number of stretches of steady rate, and returns
// their bounds. It maximises the likelihood of Poisson arrivals, less a price for each stretch.
func (t *timeline) stageBounds(rows []*bins, most int) []int {
	size := t.size()
	before := make([]float64, size+1)
	for i := range size {
		before[i+1] = before[i]
		for _, row := range rows {
			before[i+1] += t.sum(row, i, i+1)
		}
	}
	// The first term is more than chance gains. The second is what a step of about 13% gains.
	price := 12 + 0.002*before[size]
	shortest := min(max(second, t.length()/50), t.length())
	type division struct {
		score float64
		cuts  []int
	}
	best := make([]division, size+1) // of the first i bins
	best[0].cuts = []int{0}
	for range most {
		for to := size; to > 0; to-- {
			for from := range to {
				length := t.edge(to) - t.edge(from)
				if best[from].cuts == nil || length < shortest {
					continue
				}
				score := best[from].score - price
				if n := before[to] - before[from]; n > 0 {
					score += n * math.Log(n/float64(length))
				}
				if best[to].cuts == nil || score > best[to].score {
					best[to] = division{score, append(slices.Clone(best[from].cuts), to)}
				}
			}
		}
	}
	return best[size].cuts
}

const maxClusters = 100

// timeSketch holds any number of times, as clusters of neighbours.
type timeSketch struct {
	shift    uint
	clusters map[int64]cluster
}

type cluster struct{ n, mean float64 }

func (m *timeSketch) merge(key int64, c cluster) {
	into := m.clusters[key]
	into.n += c.n
	into.mean += (c.mean - into.mean) * (c.n / into.n)
	m.clusters[key] = into
}

func (m *timeSketch) add(t int64) {
	if m.clusters == nil {
		m.clusters = map[int64]cluster{}
	}
	for m.merge(t>>m.shift, cluster{1, float64(t)}); len(m.clusters) > maxClusters; m.shift++ {
		finer := m.clusters
		m.clusters = map[int64]cluster{}
		for key, c := range finer {
			m.merge(key>>1, c)
		}
	}
}

// passed is how many of the times had passed, on average over a span.
func (m *timeSketch) passed(s span) (n float64) {
	for _, c := range m.clusters {
		n += c.n * min(max((float64(s.to)-c.mean)/float64(s.length()), 0), 1)
	}
	return n
}
