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
// history. It lasts pinTTL from the last call, or until newer ones push it out, by their number or their cost.
func (c *Cache[T]) Pin(snapshot Snapshot[T]) {
	c.pins.add(snapshot, c.options.Now().Add(pinTTL), c.options.MaxBytes)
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

func (p *pins[T]) add(snapshot Snapshot[T], expires time.Time, maxBytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byKey == nil {
		p.byKey = map[pinKey]pin[T]{}
	}
	key := pinKey{snapshot.Revision, snapshot.resource}
	i := slices.Index(p.order, key)
	if i >= 0 {
		p.order = slices.Delete(p.order, i, i+1)
	}
	p.byKey[key] = pin[T]{snapshot, expires}
	p.order = append(p.order, key)
	for i < 0 && (len(p.order) > maxPins || p.cost() > maxBytes) {
		p.dropOldest()
	}
}

// cost is at least the size of what the pins keep beyond the newest pin of each resource.
// They keep no more than was replaced between them, and no more than each of them holds.
func (p *pins[T]) cost() (total int64) {
	type span struct {
		oldest, newest *objects[T]
		held           int64
	}
	spans := map[string]span{}
	for key, pinned := range p.byKey {
		state := pinned.snapshot.objects
		if state == nil {
			continue
		}
		s := spans[key.resource]
		if s.oldest == nil || state.replaced < s.oldest.replaced {
			s.oldest = state
		}
		if s.newest == nil || state.replaced > s.newest.replaced {
			s.newest = state
		}
		s.held += state.bytes
		spans[key.resource] = s
	}
	for _, s := range spans {
		total += min(s.newest.replaced-s.oldest.replaced, s.held-s.newest.bytes)
	}
	return total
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
