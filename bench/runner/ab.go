package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
)

// abRuns is how many runs a side makes, unless it says otherwise: one more than the default gates need.
const abRuns = 5

var (
	sideNames     = [2]string{"base", "candidate"}
	errUnfinished = errors.New("the comparison was stopped before all its runs were made")
)

// AB runs two set-ups interleaved, as often as the base's Repeat says, and judges the candidate against the base. A run
// in which the generator fell behind says nothing of its side, and is made again: in all, at most as often as a side runs.
func (r *Runner) AB(ctx context.Context, base, candidate Setup, rule bench.Rule) (*bench.Comparison, error) {
	runs := cmp.Or(base.Repeat, abRuns)
	if err := rule.Check(runs, runs); err != nil {
		return nil, optionsError{err}
	}
	base.Repeat, candidate.Repeat = runs, runs
	plans, err := r.plan(ctx, base, candidate)
	if err != nil {
		return nil, err
	}
	sides := [2]bench.Side{{Label: base.Label, Result: plans[0].newResult()}, {Label: candidate.Label, Result: plans[1].newResult()}}
	unjudged := func(why error) *bench.Comparison { return bench.Unjudged(sides[0], sides[1], rule, why) }

	var remade [2]int
	inTurn := sequence{Runner: r}
	order, usable := interleave(runs, base.Profile.Spec.Seed), true
	for n := 0; n < len(order) && usable && err == nil; err = cmp.Or(err, ctx.Err()) {
		i := order[n]
		r.say("Run %d of %d: the %s, %s.", n+1, len(order), sideNames[i], sides[i].Label)
		err = inTurn.runOnce(ctx, plans[i], func(run result.Run) error {
			if why, _ := run.WhyInvalid(); why.Code == result.WarnFellBehind && !alarming(run) && ctx.Err() == nil && remade[0]+remade[1] < runs {
				r.say("The generator fell behind, so that run is made again.")
				remade[i]++
				return nil
			}
			sides[i].Result.Add(run)
			n, usable = n+1, run.Status == result.Complete && !alarming(run)
			return r.save(unjudged(errUnfinished), false)
		})
	}
	switch {
	case len(sides[0].Result.Runs)+len(sides[1].Result.Runs) == 0:
		return nil, err
	case err != nil || !usable:
		return unjudged(errUnfinished), err
	}
	comparison, err := bench.CompareSetups(sides[0], sides[1], nil, rule)
	if err != nil {
		return unjudged(err), optionsError{err}
	}
	for i, n := range remade {
		if n > 0 {
			comparison.Warnings = append(comparison.Warnings, result.Warning{Code: "runs-remade", Message: fmt.Sprintf(
				"the generator fell behind in %s of the %s, and another took the place of each", figure.Counted(n, "run"), sideNames[i])})
		}
	}
	return comparison, nil
}

// alarming reports whether a run shows that the target should get no more load.
func alarming(run result.Run) bool { return run.Aborted != nil || run.Consistency.Violated() > 0 }

// interleave returns the side of each run. The runs come in pairs, each in random
// order, so that drift falls on both sides alike.
func interleave(runs int, seed int64) (order []int) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for range runs {
		first := random.IntN(2)
		order = append(order, first, 1-first)
	}
	return order
}
