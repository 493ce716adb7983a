package actor

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

// firstTick is a moment within one interval of the start, the same for the same seed and stream.
func firstTick(env *Env, stream int, interval time.Duration) time.Time {
	return env.Start.Add(time.Duration(rand.New(rand.NewPCG(env.Seed, uint64(stream))).Int64N(int64(interval))))
}

// everyTick calls do by the clock, one call at a time, and times it from when it was due. Ticks that pass meanwhile
// are not made up for: they share its fate, each from its own time. The last call has the drain to end in.
func everyTick(ctx context.Context, env *Env, timing string, due time.Time, interval time.Duration, do func(measured bool) bool) {
	for pause.Until(ctx, due) {
		succeeded := do(env.Measured(due))
		for first, end := due, time.Now(); !due.After(end); due = due.Add(interval) {
			if !env.Measured(due) {
				continue
			}
			if due.After(first) {
				env.Count("skipped", 1)
			}
			if succeeded {
				env.Time(timing, end.Sub(due))
			} else {
				env.Unfinished(timing, 1)
			}
		}
	}
}
