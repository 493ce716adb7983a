package report

import (
	"testing"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

func TestFigures(t *testing.T) {
	over := func(unit bench.Unit, limit, value float64) string {
		return observed(bench.Check{Unit: unit, Limit: limit, Observed: value, Samples: 1})
	}
	for _, c := range [][2]string{
		{share(0, 5), "0%"},
		{share(1, 1e9), "<0.1%"},
		{share(1e9-1, 1e9), ">99.9%"},
		{share(5, 5), "100%"},
		{share(0, 0), "-"},
		{bar(0.0001, 4), "▏"},
		{bar(0.9999, 4), "███"},
		{bar(1, 4), "████"},
		{millis(0.42), "420µs"},
		{millis(0.9996), "1.00ms"},
		{millis(99.96), "100ms"},
		{millis(999.6), "1.00s"},
		{reading(result.Histogram{}, 0), "-"},
		{reading(result.NewHistogram(0), 0), "0"},
		{rate(0.001), "<0.01/s"},
		{rate(199.6), "199.6/s"},
		{rate(12345.6), "12,346/s"},
		{achieved(result.Stats{Succeeded: 30, SucceededLate: 10}, 2), "10.0/s"},
		{achieved(result.Stats{Succeeded: 30}, 0), "-"},
		{count(1234567), "1,234,567"},
		{size(1536), "1.50 KiB"},
		{over(bench.Milliseconds, 1000, 1000.4), "1000.4ms"},
		{over(bench.Percent, 1, 1.002), "1.002%"},
		{over(bench.Count, 0, 3), "3"},
		{shorten("controllers-east-12", 9), "cont…t-12"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
