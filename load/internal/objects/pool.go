package objects

import (
	"context"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Pool holds the objects that creates and deletes work on, so that they never
// disturb the standing ones. Upkeep keeps it between a quarter full and full. It
// makes or deletes at most one object, with its parts, for each measured request.
type Pool struct {
	set      *Set
	capacity int
	upkeep   Upkeep
	// part numbers the objects, so that each process has its own.
	part shard.Part

	mu    sync.Mutex
	ready []int // oldest first
	next  int   // how many objects it has named
	// incoming and outgoing count upkeep's creates and deletes under way.
	incoming, outgoing int
	// waiting counts the deletes that have found the pool empty.
	waiting int
	// changed is closed and replaced whenever a waiter might go on.
	changed          chan struct{}
	created, deleted int64
}

// MinPool is the least capacity that a pool is given when the profile names none.
const MinPool = 100

// UpkeepLimit is how many creates, and how many deletes, upkeep may have under way.
func UpkeepLimit(capacity int) int { return max(capacity, MinPool) }

// Upkeep makes a pool's unmeasured writes in the background, and calls done with how each went.
type Upkeep interface {
	Create(o Object, done func(error))
	Delete(o Object, done func(error))
}

// NewPool returns this process's part of a set's pool. Set-up must make its Seeds.
func NewPool(set *Set, upkeep Upkeep, part shard.Part) *Pool {
	divide := func(n int) int { return (n + part.Count - 1) / part.Count }
	p := &Pool{set: set, capacity: divide(set.Pool), upkeep: upkeep, part: part, changed: make(chan struct{})}
	for range divide(set.PoolSeed()) {
		p.ready = append(p.ready, p.name().N)
	}
	return p
}

// Seeds returns the objects that the pool starts with. A nil Pool has none.
func (p *Pool) Seeds() []Object {
	if p == nil {
		return nil
	}
	return fold.Map(p.ready, func(n int) Object { return Object{N: n, Pooled: true} })
}

// Fresh names an object to create. It waits only while upkeep is a whole pool
// behind with its deletes, which bounds what the run can store.
func (p *Pool) Fresh(ctx context.Context, waited *time.Duration) (Object, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.outgoing >= UpkeepLimit(p.capacity) {
		if !p.wait(ctx, waited) {
			return Object{}, false
		}
	}
	return p.name(), true
}

// Take removes an object to delete.
func (p *Pool) Take(ctx context.Context, waited *time.Duration) (Object, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.ready)+p.incoming-p.waiting <= p.capacity/4 {
		p.refill()
	}
	p.waiting++
	defer func() { p.waiting-- }()
	for len(p.ready) == 0 {
		if !p.wait(ctx, waited) {
			return Object{}, false
		}
	}
	return p.pop(), true
}

// Put adds an object that is known to exist.
func (p *Pool) Put(o Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ready = append(p.ready, o.N)
	if len(p.ready)-p.waiting > p.capacity {
		p.remove(p.pop())
	}
	p.signal()
}

// Discard gets rid of an object that may or may not exist.
func (p *Pool) Discard(o Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(o)
}

// Stats counts upkeep so far.
func (p *Pool) Stats() result.PoolStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	var parts []string
	for _, part := range p.set.Parts {
		parts = append(parts, part.Type.String())
	}
	return result.PoolStats{Objects: p.set.Name, Capacity: p.capacity, Created: p.created, Deleted: p.deleted, Parts: parts}
}

// The methods below need p.mu.

func (p *Pool) name() Object {
	p.next++
	return Object{N: p.part.Nth(p.next - 1), Pooled: true}
}

func (p *Pool) pop() Object {
	n := p.ready[0]
	p.ready = p.ready[1:]
	return Object{N: n, Pooled: true}
}

func (p *Pool) refill() {
	if p.incoming >= UpkeepLimit(p.capacity) {
		return
	}
	o := p.name()
	p.incoming++
	p.upkeep.Create(o, func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.incoming--
		if err == nil {
			p.created++
			p.ready = append(p.ready, o.N)
			p.signal()
		}
	})
}

func (p *Pool) remove(o Object) {
	p.outgoing++
	p.upkeep.Delete(o, func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		// An object that cannot be deleted keeps its place, so that creates stop before they pile up.
		if err == nil {
			p.outgoing--
			p.deleted++
			p.signal()
		}
	})
}

func (p *Pool) signal() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Pool) wait(ctx context.Context, waited *time.Duration) bool {
	changed, began := p.changed, time.Now()
	p.mu.Unlock()
	defer func() {
		*waited += time.Since(began)
		p.mu.Lock()
	}()
	select {
	case <-changed:
		return true
	case <-ctx.Done():
		return false
	}
}
