package result

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/internal/check"
)

func TestOneSlowSampleInSixtyIsTheP99(t *testing.T) {
	h := NewHistogram(append(slices.Repeat([]time.Duration{10 * time.Microsecond}, 59), time.Second)...)
	if h.Count != 60 || h.P90Ms != 0.01 || h.P99Ms < 1000 || h.P99Ms > 1001 {
		t.Errorf("got %+v", h)
	}
}

func TestPercentilesMatchTheSortedSamples(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 99, 100, 325, 1000, 1001, 7919} {
		samples := make([]time.Duration, n)
		for i := range samples {
			samples[i] = time.Duration(random.Int64N(1<<random.IntN(31))) * time.Microsecond
		}
		cut := random.IntN(n + 1)
		h := MergeHistograms(NewHistogram(samples[:cut]...), Histogram{}, NewHistogram(samples[cut:]...))
		if whole := NewHistogram(samples...); h != whole {
			t.Fatalf("%d samples: merged %+v, whole %+v", n, h, whole)
		}
		slices.Sort(samples)
		for _, perMille := range []int{500, 900, 990, 999, 1000} {
			want := samples[(n*perMille+999)/1000-1]
			if got := h.Percentiles(float64(perMille) / 10)[0]; got < want || got > want+want/1000 {
				t.Errorf("%d samples, %d per mille: got %v, want %v", n, perMille, got, want)
			}
		}
	}
}

func TestHistogramSurvivesJSON(t *testing.T) {
	for _, h := range []Histogram{{}, NewHistogram(0, 0), NewHistogram(time.Millisecond, 100*time.Hour)} {
		data, err := json.Marshal(h)
		var back Histogram
		if err != nil || json.Unmarshal(data, &back) != nil || back != h || !strings.Contains(string(data), `"hdr":"HIST`) {
			t.Errorf("%+v came back as %+v from %s (%v)", h, back, data, err)
		}
	}
	for _, damaged := range []string{`{"count":3,"hdr":"HISTF"}`, `{"count":3,"hdr":"` + NewHistogram(1).HDR + `"}`} {
		if json.Unmarshal([]byte(damaged), new(Histogram)) == nil {
			t.Errorf("%s was accepted", damaged)
		}
	}
}

// The input is the encoding before it is compressed, so that a change to it gets past zlib's checksum.
func FuzzHistograms(f *testing.F) {
	const header = 8 // a cookie, and the compressed length
	seed, err := base64.StdEncoding.DecodeString(NewHistogram(0, time.Millisecond, time.Millisecond, time.Hour).HDR)
	check.Must(f, err)
	inflated, err := zlib.NewReader(bytes.NewReader(seed[header:]))
	check.Must(f, err)
	plain, err := io.ReadAll(inflated)
	check.Must(f, err)
	f.Add(plain, int64(4))
	f.Fuzz(func(t *testing.T, plain []byte, count int64) {
		var packed bytes.Buffer
		w := zlib.NewWriter(&packed)
		_, err := w.Write(plain)
		check.Must(t, errors.Join(err, w.Close()))
		encoded := append(binary.BigEndian.AppendUint32(slices.Clone(seed[:4]), uint32(packed.Len())), packed.Bytes()...)
		var h Histogram
		if json.Unmarshal(fmt.Appendf(nil, `{"count":%d,"hdr":%q}`, count, base64.StdEncoding.EncodeToString(encoded)), &h) != nil {
			return
		}
		if h.Count != count || count < 0 || !slices.IsSorted([]float64{0, h.P50Ms, h.P90Ms, h.P99Ms, h.P999Ms, h.MaxMs}) || !(h.MeanMs >= 0 && h.MeanMs <= h.MaxMs) {
			t.Fatalf("a count of %d was read as %+v", count, h)
		}
		check.Equal(t, "the count with one more sample", MergeHistograms(h, NewHistogram(time.Second)).Count, count+1)
	})
}
