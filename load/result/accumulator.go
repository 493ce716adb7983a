package result

import (
	"cmp"
	"slices"
	"time"
)

// Accumulator collects samples for a Histogram. It keeps only the buckets that are in
// use, where a whole HDR histogram takes 188 KB. The zero value is empty. It is not safe
// for concurrent use.
type Accumulator struct {
	// zeros stands apart because most parts of a latency are zero in most series.
	zeros int64
	// counts is keyed by each bucket's index.
	counts map[int64]int64
	// encoded is kept as it came until something is added to it, since one part often is the whole sum.
	encoded Histogram
}

// Record adds a sample.
func (a *Accumulator) Record(d time.Duration) {
	a.add(bucket{bucketOf(min(max(d.Microseconds(), 0), histogramMax)), 1})
}

func (a *Accumulator) add(buckets ...bucket) {
	for _, b := range buckets {
		switch {
		case b.index == 0:
			a.zeros += b.count
		case a.counts == nil:
			a.counts = map[int64]int64{b.index: b.count}
		default:
			a.counts[b.index] += b.count
		}
	}
}

// Add adds all of other's samples.
func (a *Accumulator) Add(other *Accumulator) {
	a.zeros += other.zeros
	for index, n := range other.counts {
		a.add(bucket{index, n})
	}
	a.AddHistogram(other.encoded)
}

// AddHistogram adds all of h's samples.
func (a *Accumulator) AddHistogram(h Histogram) {
	switch {
	case h.Count == 0:
	case a.encoded.Count == 0:
		a.encoded = h
	default:
		a.add(h.values()...)
	}
}

// values returns the buckets that have samples, in rising order.
func (a *Accumulator) values() []bucket {
	if a.encoded.Count > 0 {
		a.add(a.encoded.values()...)
		a.encoded = Histogram{}
	}
	values := make([]bucket, 0, len(a.counts)+1)
	if a.zeros > 0 {
		values = append(values, bucket{0, a.zeros})
	}
	for index, n := range a.counts {
		values = append(values, bucket{index, n})
	}
	slices.SortFunc(values, func(x, y bucket) int { return cmp.Compare(x.index, y.index) })
	return values
}

// Histogram returns the samples so far.
func (a *Accumulator) Histogram() Histogram {
	if a.zeros == 0 && len(a.counts) == 0 {
		return a.encoded
	}
	values := a.values()
	h := figures(values)
	h.HDR = encodeHDR(values)
	return h
}

// Percentile is that of Histogram, without the cost of encoding one. It is zero with no samples.
func (a *Accumulator) Percentile(p float64) time.Duration {
	return time.Duration(percentiles(a.values(), []float64{p})[0]) * time.Microsecond
}
