package registry

import (
	"context"
	"sync"
)

// watchGeneration is what the open watches belong to: they end when it does.
type watchGeneration struct {
	mu   sync.Mutex
	life context.Context
	end  context.CancelFunc
}

// join has cancel called at the end of the generation, unless leave is called first.
func (g *watchGeneration) join(cancel func()) (leave func() bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life == nil {
		g.life, g.end = context.WithCancel(context.Background())
	}
	return context.AfterFunc(g.life, cancel)
}

// CloseWatches ends every open watch, with no error.
func (r *Registry) CloseWatches() {
	r.watches.mu.Lock()
	defer r.watches.mu.Unlock()
	if r.watches.life != nil {
		r.watches.end()
		r.watches.life = nil
	}
}

// ExpireHistory makes every past revision too old to resume from.
func (r *Registry) ExpireHistory() { r.cache.Expire() }
