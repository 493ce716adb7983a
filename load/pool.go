package load

import (
	"context"
	"sync"
	"time"
)

// pool holds the objects that creates and deletes work on, so that they never
// disturb the standing ones. Upkeep keeps it between a quarter full and full. It
// sends at most one unmeasured request for each measured one, so it can never
// more than double the load.
type pool struct {
	set      *objectSet
	capacity int
	upkeep   *upkeep
	// part numbers the objects, so that each process has its own.
	part part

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

// upkeepLimit is how many creates, and how many deletes, upkeep may have under way.
func upkeepLimit(capacity int) int { return max(capacity, minPool) }

func newPool(set *objectSet, u *upkeep, share part) *pool {
	divide := func(n int) int { return (n + share.count - 1) / share.count }
	p := &pool{set: set, capacity: divide(set.Pool), upkeep: u, part: share, changed: make(chan struct{})}
	for range divide(set.poolSeed()) {
		p.ready = append(p.ready, p.name().n)
	}
	return p
}

// fresh names an object to create. It waits only while upkeep is a whole pool
// behind with its deletes, which bounds what the run can store.
func (p *pool) fresh(ctx context.Context, waited *time.Duration) (object, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.outgoing >= upkeepLimit(p.capacity) {
		if !p.wait(ctx, waited) {
			return object{}, false
		}
	}
	return p.name(), true
}

// take removes an object to delete.
func (p *pool) take(ctx context.Context, waited *time.Duration) (object, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.ready)+p.incoming-p.waiting <= p.capacity/4 {
		p.refill()
	}
	p.waiting++
	defer func() { p.waiting-- }()
	for len(p.ready) == 0 {
		if !p.wait(ctx, waited) {
			return object{}, false
		}
	}
	return p.pop(), true
}

// put adds an object that is known to exist.
func (p *pool) put(o object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ready = append(p.ready, o.n)
	if len(p.ready)-p.waiting > p.capacity {
		p.remove(p.pop())
	}
	p.signal()
}

// discard gets rid of an object that may or may not exist.
func (p *pool) discard(o object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(o)
}

func (p *pool) stats() PoolStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return PoolStats{Objects: p.set.Name, Capacity: p.capacity, Created: p.created, Deleted: p.deleted}
}

// The methods below need p.mu.

func (p *pool) name() object {
	p.next++
	return object{n: p.part.nth(p.next - 1), pooled: true}
}

func (p *pool) pop() object {
	n := p.ready[0]
	p.ready = p.ready[1:]
	return object{n: n, pooled: true}
}

func (p *pool) refill() {
	if p.incoming >= upkeepLimit(p.capacity) {
		return
	}
	o := p.name()
	p.incoming++
	p.upkeep.start(func(ctx context.Context, a *admin) {
		body := p.set.manifest(o).withAnnotation(stampAnnotation, p.upkeep.stamp().String()).json()
		_, err := a.create(ctx, p.set.collection(o), p.set.name(o), body)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.incoming--
		if err == nil {
			p.created++
			p.ready = append(p.ready, o.n)
			p.signal()
		}
	})
}

func (p *pool) remove(o object) {
	p.outgoing++
	p.upkeep.start(func(ctx context.Context, a *admin) {
		p.set.ledger.deleting(o, p.upkeep.stamp())
		err := a.delete(ctx, p.set.path(o), "")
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

func (p *pool) signal() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *pool) wait(ctx context.Context, waited *time.Duration) bool {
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

// upkeep runs the unmeasured requests that are needed while the load is on.
type upkeep struct {
	admin *admin
	stamp func() stamp
	// ctx ends a little after stop is called, so that a create is not cut off and left to land after clean-up.
	ctx     context.Context
	stop    context.CancelFunc
	release context.CancelFunc
	jobs    sync.WaitGroup
}

func newUpkeep(a *admin, clock *clock) *upkeep {
	u := &upkeep{admin: a, stamp: func() stamp { return clock.stamp(false) }}
	var running context.Context
	running, u.stop = context.WithCancel(context.Background())
	u.ctx, u.release = withGrace(running)
	return u
}

func (u *upkeep) start(job func(context.Context, *admin)) {
	u.jobs.Go(func() { job(u.ctx, u.admin) })
}

// finish may be called once nothing can start a job.
func (u *upkeep) finish() {
	u.stop()
	u.jobs.Wait()
	u.release()
}
