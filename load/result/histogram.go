package result

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

const (
	histogramDigits = 3
	// histogramMax is in microseconds. It is above the longest timeout that a profile may set.
	histogramMax = int64(2 * time.Hour / time.Microsecond)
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
	if values.TotalCount() != read.Count {
		return fmt.Errorf("a histogram's count is %d but its hdr field holds %d samples", read.Count, values.TotalCount())
	}
	*h = figures(values)
	h.HDR = read.HDR
	return nil
}

// values decodes h. Only a Histogram that was filled in by hand can fail to.
func (h Histogram) values() *hdr.Histogram {
	values, err := decodeHDR(h.HDR)
	if err != nil {
		panic("result: Histogram.HDR was not made by this package: " + err.Error())
	}
	return values
}

func decodeHDR(text string) (*hdr.Histogram, error) {
	values, err := hdr.Decode([]byte(text))
	if err != nil {
		return nil, err
	}
	if values.HighestTrackableValue() != histogramMax || values.SignificantFigures() != histogramDigits ||
		values.LowestTrackableValue() != 1 {
		return nil, errors.New("its range is not the one that cpload writes")
	}
	return values, nil
}

func newHDR() *hdr.Histogram { return hdr.New(1, histogramMax, histogramDigits) }

var emptyEncoding = sync.OnceValue(func() string { return encodeHDR(newHDR()) })

func encodeHDR(values *hdr.Histogram) string {
	// Encode fails only on an unknown version or a failing writer, and writes to memory.
	text, _ := values.Encode(hdr.V2CompressedEncodingCookieBase)
	return string(text)
}

func summarize(values *hdr.Histogram) Histogram {
	h := figures(values)
	if h.Count > 0 {
		h.HDR = encodeHDR(values)
	}
	return h
}

func figures(values *hdr.Histogram) Histogram {
	if values.TotalCount() == 0 {
		return Histogram{}
	}
	at := percentiles(values, []float64{50, 90, 99, 99.9, 100})
	ms := func(i int) float64 { return float64(at[i]) / 1000 }
	return Histogram{
		Count: values.TotalCount(), MeanMs: math.Round(values.Mean()) / 1000,
		P50Ms: ms(0), P90Ms: ms(1), P99Ms: ms(2), P999Ms: ms(3), MaxMs: ms(4),
	}
}

// percentiles rounds each rank up. The library rounds to nearest, which can hide
// the slowest sample, so it is asked for the percentile that lands on our rank.
func percentiles(values *hdr.Histogram, ps []float64) []int64 {
	n := float64(values.TotalCount())
	out := make([]int64, len(ps))
	for i, p := range ps {
		// Without the allowance, 99.9% of 1,000 would be rank 999.0000000000001.
		rank := min(max(math.Ceil(p/100*n*(1-1e-12)), 1), n)
		out[i] = values.ValueAtPercentile(rank / n * 100)
	}
	return out
}
