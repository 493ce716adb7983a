// Package pause holds the ways to wait that a context can cut short.
package pause

import (
	"context"
	"time"
)

// For waits for d, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Until is For, up to a moment.
func Until(ctx context.Context, moment time.Time) bool { return For(ctx, time.Until(moment)) }

// While asks at each interval, and returns when the condition no longer holds or ctx has ended.
func While(ctx context.Context, interval time.Duration, condition func() bool) {
	for condition() {
		if !For(ctx, interval) {
			return
		}
	}
}

// Backoff returns how long to wait after the nth failure in a row, counted from zero.
func Backoff(n int) time.Duration {
	return min(100*time.Millisecond<<min(n, 6), 5*time.Second)
}

// Outlasting returns a context that ends grace after ctx does.
func Outlasting(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		For(longer, grace)
		cancel()
	})
	return longer, func() {
		stop()
		cancel()
	}
}
