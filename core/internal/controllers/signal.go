package controllers

import (
	"context"
	"time"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// signal wakes a controller. It is made with a capacity of 1.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// repeat calls pass after each signal, until ctx ends. While pass reports that it is not done, it also calls it every registry.RetryDelay.
// A signal comes before the cache has its cause, so pass must begin with Registry.Sync.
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
			again = time.After(registry.RetryDelay)
		}
	}
}
