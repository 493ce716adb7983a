package result

import (
	"encoding/json"
	"fmt"
	"math"
	"sync"
	"time"
)

// Histogram is an immutable HDR histogram of durations, exact to three digits,
// with its usual figures read out. The zero value is an empty one.
type Histogram struct {
	Count  int64   `json:"count"`
	MeanMs float64 `json:"meanMs"`
	P50Ms  float64 `json:"p50Ms"`
	P90Ms  float64 `json:"p90Ms"`
	P99Ms  float64 `json:"p99Ms"`
	P999Ms float64 `json:"p999Ms"`
	MaxMs  float64 `json:"maxMs"`
	// HDR is the V2 compressed encoding, in base64, of the values in microseconds.
	HDR string `json:"hdr"`
}

// NewHistogram returns the histogram of the given samples.
func NewHistogram(samples ...time.Duration) Histogram {
	var sum Accumulator
	for _, d := range samples {
		sum.Record(d)
	}
	return sum.Histogram()
}

// MergeHistograms returns the histogram of all the samples in parts.
func MergeHistograms(parts ...Histogram) Histogram {
	var sum Accumulator
	for _, part := range parts {
		sum.AddHistogram(part)
	}
	return sum.Histogram()
}

// Percentiles returns the value at each of ps, which rise from 0 to 100. Ranks
// round up, so that one slow sample in sixty is the p99.
func (h Histogram) Percentiles(ps ...float64) []time.Duration {
	out := make([]time.Duration, len(ps))
	if h.Count == 0 {
		return out
	}
	for i, v := range percentiles(h.values(), ps) {
		out[i] = time.Duration(v) * time.Microsecond
	}
	return out
}

// MarshalJSON gives an empty histogram a real encoding, so that readers need no special case.
func (h Histogram) MarshalJSON() ([]byte, error) {
	type plain Histogram
	if h.Count == 0 {
		h.HDR = emptyEncoding()
	}
	return json.Marshal(plain(h))
}

// UnmarshalJSON refuses a histogram whose encoding is damaged or disagrees with its count.
func (h *Histogram) UnmarshalJSON(data []byte) error {
	type plain Histogram
	var read plain
	if err := json.Unmarshal(data, &read); err != nil {
		return err
	}
	if read.Count == 0 && (read.HDR == "" || read.HDR == emptyEncoding()) {
		*h = Histogram{}
		return nil
	}
	values, err := decodeHDR(read.HDR)
	if err != nil {
		return fmt.Errorf("a histogram's hdr field is damaged: %w", err)
	}
	if held := samplesIn(values); held != read.Count {
		return fmt.Errorf("a histogram's count is %d but its hdr field holds %d samples", read.Count, held)
	}
	*h = figures(values)
	h.HDR = read.HDR
	return nil
}

// values decodes h. Only a Histogram that was filled in by hand can fail to.
func (h Histogram) values() []bucket {
	values, err := decodeHDR(h.HDR)
	if err != nil {
		panic("result: Histogram.HDR was not made by this package: " + err.Error())
	}
	return values
}

var emptyEncoding = sync.OnceValue(func() string { return encodeHDR(nil) })

func samplesIn(values []bucket) (n int64) {
	for _, b := range values {
		n += b.count
	}
	return n
}

func figures(values []bucket) Histogram {
	n := samplesIn(values)
	if n == 0 {
		return Histogram{}
	}
	var mean float64
	for _, b := range values {
		lowest, width := b.span()
		mean += float64(b.count) * float64(lowest+width/2) / float64(n)
	}
	at := percentiles(values, []float64{50, 90, 99, 99.9, 100})
	ms := func(i int) float64 { return float64(at[i]) / 1000 }
	return Histogram{Count: n, MeanMs: math.Round(mean) / 1000, P50Ms: ms(0), P90Ms: ms(1), P99Ms: ms(2), P999Ms: ms(3), MaxMs: ms(4)}
}

// percentiles rounds each rank up, so that the slowest sample is not hidden, and gives the top of its bucket.
func percentiles(values []bucket, ps []float64) []int64 {
	n := float64(samplesIn(values))
	out := make([]int64, len(ps))
	for i, p := range ps {
		// Without the allowance, 99.9% of 1,000 would be rank 999.0000000000001.
		rank := math.Ceil(p / 100 * n * (1 - 1e-12))
		var seen int64
		for _, b := range values {
			lowest, width := b.span()
			out[i], seen = lowest+width-1, seen+b.count
			if float64(seen) >= rank {
				break
			}
		}
	}
	return out
}
