package report

import (
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
)

func TestAnUndecidedComparisonSaysWhatItShowed(t *testing.T) {
	for _, c := range []struct {
		factors []float64
		pairing *bench.Pairing
		says    []string
	}{
		{[]float64{0.8, 1.2, 0.9, 1.15, 1}, &bench.Pairing{First: 5, Most: 5, Seconds: 100},
			[]string{"At worst the change is +", "in overall p50", "where +10.0% is allowed", "pairs of runs: try ab --budget"}},
		{[]float64{0.9, 0.9, 9, 0.9, 0.9}, nil, []string{"Run 3 of the candidate stands apart", "runs a side"}},
		{[]float64{9, 1, 9, 1, 9}, nil, []string{"looks far worse than the base", "which is a failure"}},
	} {
		same := comparisonOf(t, 5, 10*time.Millisecond, false)
		for i, factor := range c.factors {
			same.Candidate.Result.Runs[i].Totals.Latency.Total.P50Ms = factor * same.Base.Result.Runs[i].Totals.Latency.Total.P50Ms
		}
		got, err := bench.CompareSetups(same.Base, same.Candidate, c.pairing, bench.DefaultRule())
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range c.says {
			if v := comparisonVerdict(got); v.Word.Raw != "INCONCLUSIVE" || !strings.Contains(v.Text, want) {
				t.Errorf("%v: %s %s\nlacks %q", c.factors, v.Word.Raw, v.Text, want)
			}
		}
	}
}
