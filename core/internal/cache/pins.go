package cache

import (
	"slices"
	"sync"
	"time"
)

const (
	pinTTL  = 5 * time.Minute // kube-apiserver's compaction interval, which ends its continue tokens
	maxPins = 1024
)

// Pin keeps a snapshot for SnapshotAt, so that a paged list can outlast the
// history. It lasts pinTTL from the last call, or until maxPins newer ones push it out.
func (c *Cache[T]) Pin(snapshot Snapshot[T]) {
	c.pins.add(snapshot, c.options.Now().Add(pinTTL))
}

type pinKey struct {
	revision int64
	resource string
}

type pin[T any] struct {
	snapshot Snapshot[T]
	expires  time.Time
}

type pins[T any] struct {
	mu    sync.Mutex
	byKey map[pinKey]pin[T]
	order []pinKey // the keys of byKey, soonest to expire first
}

func (p *pins[T]) add(snapshot Snapshot[T], expires time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byKey == nil {
		p.byKey = map[pinKey]pin[T]{}
	}
	key := pinKey{snapshot.Revision, snapshot.resource}
	if i := slices.Index(p.order, key); i >= 0 {
		p.order = slices.Delete(p.order, i, i+1)
	} else if len(p.order) == maxPins {
		p.dropOldest()
	}
	p.byKey[key] = pin[T]{snapshot, expires}
	p.order = append(p.order, key)
}

func (p *pins[T]) find(key pinKey) (Snapshot[T], bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, ok := p.byKey[key]
	return found.snapshot, ok
}

func (p *pins[T]) expire(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.order) > 0 && !p.byKey[p.order[0]].expires.After(now) {
		p.dropOldest()
	}
}

func (p *pins[T]) dropOldest() {
	delete(p.byKey, p.order[0])
	p.order = p.order[1:]
}
