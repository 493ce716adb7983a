package runner

import (
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

func TestAPairIsBegunOnlyIfTheBudgetHoldsIt(t *testing.T) {
	for _, c := range []struct {
		pairs, most   int
		spent, budget time.Duration
		want          bool
	}{
		{5, 15, 5 * time.Minute, 0, true},
		{5, 20, 5 * time.Minute, 7 * time.Minute, true},
		{5, 20, 5 * time.Minute, 330 * time.Second, false},
		{15, 15, 5 * time.Minute, time.Hour, false},
	} {
		side := bench.Side{Result: &bench.Result{Runs: make([]result.Run, c.pairs)}}
		a := ab{sides: [2]bench.Side{side, side}, pairing: bench.Pairing{First: 5, Most: c.most}, budget: c.budget, began: time.Now().Add(-c.spent)}
		if got := a.hasTimeForAPair(); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
