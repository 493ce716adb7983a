package registry

import (
	"context"
	"time"
)

// retryDelay is the time between passes while a deletion waits, for a finalizer or after a failed write.
const retryDelay = 200 * time.Millisecond

// signal wakes one of the registry's own controllers. It is made with a capacity of 1.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// repeat calls pass after each signal, until ctx ends. While pass reports that it is not done, it also calls it every retryDelay.
// A signal comes before the cache has its cause, so pass must begin with Registry.sync.
func (s signal) repeat(ctx context.Context, pass func(context.Context) (done bool)) {
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s:
		case <-again:
		}
		again = nil
		if !pass(ctx) {
			again = time.After(retryDelay)
		}
	}
}
