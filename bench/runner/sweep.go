package runner

import (
	"context"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Point is one set-up of a sweep, and its value for each thing that is varied.
type Point struct {
	Values []string
	Setup
}

// Sweep runs each point in turn. varied names what differs between them. A load that a threshold has stopped ends the sweep.
func (r *Runner) Sweep(ctx context.Context, varied []string, points []Point) (*bench.Sweep, error) {
	plans, err := r.plan(ctx, fold.Map(points, func(p Point) Setup { return p.Setup })...)
	sweep, inTurn := bench.NewSweep(varied), sequence{Runner: r}
	sweep.Interrupted = true // in any file that is saved before the end
	for i := 0; i < len(points) && err == nil; i++ {
		r.say("Point %d of %d: %s.", i+1, len(points), points[i].Label)
		point := bench.Point{Values: points[i].Values, Result: plans[i].newResult()}
		err = inTurn.repeat(ctx, plans[i], point.Result, func(bool) error {
			sweep.Points = append(sweep.Points[:i], point)
			return r.save(sweep, false)
		})
		if slices.ContainsFunc(point.Result.Runs, func(run result.Run) bool { return run.Aborted != nil }) {
			r.say("A threshold stopped the load, so no more points are run.")
			break
		}
	}
	if len(sweep.Points) == 0 {
		return nil, err
	}
	sweep.Interrupted = err != nil
	return sweep, err
}
