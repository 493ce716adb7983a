package registry

import (
	"context"
	"time"
)

// signal wakes one of the registry's own controllers. It is made with a capacity of 1.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// repeat calls pass now and after each signal, until ctx ends. While pass reports that it is not done, it also calls it every purgeRetry.
func (s signal) repeat(ctx context.Context, pass func(context.Context) (done bool)) {
	for {
		var again <-chan time.Time
		if !pass(ctx) {
			again = time.After(purgeRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-s:
		case <-again:
		}
	}
}
