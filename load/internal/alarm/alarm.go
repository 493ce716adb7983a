// Package alarm sleeps until a given time, more precisely than time.Sleep.
//
// On Linux an idle Go process waits for its timers in whole milliseconds, so time.Sleep wakes about 0.6 ms late. A load
// generator that times each request from when it was due would add that to every latency.
//
// It does not work inside a testing/synctest bubble.
package alarm

import (
	"context"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

// Sleep returns true at the given time, and never earlier. It returns false if ctx ends first, or has already ended.
// Any number of goroutines may sleep at once.
func Sleep(ctx context.Context, until time.Time) bool {
	for ctx.Err() == nil {
		// A wait can fall short if until has no monotonic reading and the wall clock is set back.
		d := time.Until(until)
		if d <= 0 {
			return true
		}
		wait(ctx, d)
	}
	return false
}

// waitOnRuntime waits on an ordinary timer until d has passed or ctx has ended.
func waitOnRuntime(ctx context.Context, d time.Duration) { pause.For(ctx, d) }
