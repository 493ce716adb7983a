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
		{reading(result.Histogram{}, 0), "-"},
		{reading(result.NewHistogram(0), 0), "0"},
		{achieved(result.Stats{Succeeded: 30, SucceededLate: 10}, 2), "10.0/s"},
		{achieved(result.Stats{Succeeded: 30}, 0), "-"},
		{over(bench.Milliseconds, 1000, 1000.4), "1000.4ms"},
		{over(bench.Percent, 1, 1.002), "1.002%"},
		{over(bench.Percent, 95, 94.999), "94.999%"},
		{over(bench.Bytes, 1<<30, 1<<30+1), "1073741825 B"},
		{observed(bench.Check{Unit: bench.Milliseconds, Observed: 500, Samples: 9, Unbounded: true}), ">500ms"},
		{over(bench.Count, 0, 3), "3"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
