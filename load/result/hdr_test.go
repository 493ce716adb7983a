package result

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

func TestTheEncodingAndTheFiguresAreTheLibrarys(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{0, 1, 2, 50, 5000} {
		theirs, samples := hdr.New(1, histogramMax, histogramDigits), make([]time.Duration, n)
		for i := range samples {
			samples[i] = time.Duration(min(random.Int64N(1<<random.IntN(35)), histogramMax)) * time.Microsecond
			_ = theirs.RecordValue(samples[i].Microseconds())
		}
		text, _ := theirs.Encode(hdr.V2CompressedEncodingCookieBase)
		read, err := decodeHDR(string(text))
		if err != nil || encodeHDR(read) != string(text) {
			t.Fatalf("%d samples: the library's %s came back as %s, %v", n, text, encodeHDR(read), err)
		}
		ours := NewHistogram(samples...)
		if n > 0 && (ours.HDR != string(text) || ours.MeanMs != math.Round(theirs.Mean())/1000 || ours.MaxMs != float64(theirs.Max())/1000) {
			t.Errorf("%d samples: got %+v, with the library's mean %v and maximum %v", n, ours, theirs.Mean(), theirs.Max())
		}
	}
}
