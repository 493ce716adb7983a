package core

import (
	"context"
	"time"

	"github.com/cpload/kubectl-cpload/core/internal/aggregate"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// extensionWait is how long an extension server that does not answer may hold up the start.
const extensionWait = 2 * time.Second

// aggregate starts serving APIServices. The function that it returns waits for the first check of those stored.
func (s *Server) aggregate(objects *registry.Registry) (settle func(context.Context)) {
	aggregator := aggregate.New(objects, s.handler.Delegate)
	// It stops after the listener, so that proxied watches end as the others do.
	s.storage.run("aggregator", aggregator.Run)
	return func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, extensionWait)
		defer cancel()
		aggregator.Settle(ctx)
	}
}
