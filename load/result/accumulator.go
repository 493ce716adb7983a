package result

import (
	"math/bits"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// significantBits is how many of a value's leading bits a histogram of three digits tells apart.
const significantBits = 11

// Accumulator collects samples for a Histogram. It keeps only the buckets that are in
// use, where a whole HDR histogram takes 188 KB. The zero value is empty. It is not safe
// for concurrent use.
type Accumulator struct {
	// zeros stands apart because most parts of a latency are zero in most series.
	zeros int64
	// counts is keyed by each bucket's lowest value, in microseconds.
	counts map[int64]int64
	// encoded is kept as it came until something is added to it, since one part often is the whole sum.
	encoded Histogram
}

// Record adds a sample.
func (a *Accumulator) Record(d time.Duration) { a.add(int64(d/time.Microsecond), 1) }

func (a *Accumulator) add(us, n int64) {
	if us <= 0 {
		a.zeros += n
		return
	}
	if a.counts == nil {
		a.counts = map[int64]int64{}
	}
	us = min(us, histogramMax)
	dropped := max(bits.Len64(uint64(us))-significantBits, 0)
	a.counts[us>>dropped<<dropped] += n
}

// Add adds all of other's samples.
func (a *Accumulator) Add(other *Accumulator) {
	a.zeros += other.zeros
	for us, n := range other.counts {
		a.add(us, n)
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
		a.addValues(h.values())
	}
}

func (a *Accumulator) addValues(values *hdr.Histogram) {
	// The first 2048 buckets are one wide. Each 1024 after them are twice as wide as those before.
	const half = 1 << (significantBits - 1)
	for i, n := range values.Export().Counts {
		if doublings := max(i/half-1, 0); n > 0 {
			a.add(int64(i-doublings*half)<<doublings, n)
		}
	}
}

var scratch = sync.Pool{New: func() any { return newHDR() }}

// withValues lends read a whole histogram of the samples.
func (a *Accumulator) withValues(read func(*hdr.Histogram)) {
	if a.encoded.Count > 0 {
		a.addValues(a.encoded.values())
		a.encoded = Histogram{}
	}
	values := scratch.Get().(*hdr.Histogram)
	defer scratch.Put(values)
	values.Reset()
	_ = values.RecordValues(0, a.zeros) // add keeps every value in range
	for us, n := range a.counts {
		_ = values.RecordValues(us, n)
	}
	read(values)
}

// Histogram returns the samples so far.
func (a *Accumulator) Histogram() (h Histogram) {
	if a.zeros == 0 && len(a.counts) == 0 {
		return a.encoded
	}
	a.withValues(func(values *hdr.Histogram) { h = summarize(values) })
	return h
}

// Percentile is that of Histogram, without the cost of encoding one. It is zero with no samples.
func (a *Accumulator) Percentile(p float64) (d time.Duration) {
	a.withValues(func(values *hdr.Histogram) {
		if values.TotalCount() > 0 {
			d = time.Duration(percentiles(values, []float64{p})[0]) * time.Microsecond
		}
	})
	return d
}
