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

// everyTick calls do by the clock, one call at a time, and times those that
// succeed from when they were due. Ticks that pass meanwhile are counted, not made up for.
func everyTick(ctx context.Context, env *Env, timing string, due time.Time, interval time.Duration, do func(measured bool) bool) {
	for pause.Until(ctx, due) {
		measured := env.Measuring()
		succeeded := do(measured)
		took := time.Since(due)
		missed := took / interval
		if measured {
			env.Count("skipped", int64(missed))
			if succeeded {
				env.Time(timing, took)
			} else if ctx.Err() == nil || missed > 0 {
				env.Unfinished(timing, 1)
			}
		}
		due = due.Add((missed + 1) * interval)
	}
}
