package registry

import (
	"context"
	"sync"
)

// era is what the open watches belong to: they end when it does.
type era struct {
	mu   sync.Mutex
	life context.Context
	end  context.CancelFunc
}

// join has cancel called at the end of the era, unless leave is called first.
func (e *era) join(cancel func()) (leave func() bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life == nil {
		e.life, e.end = context.WithCancel(context.Background())
	}
	return context.AfterFunc(e.life, cancel)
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
