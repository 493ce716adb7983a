package actor

import (
	"context"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/profiles"
)

// staleVersion is older than any object of a run, so an update from it always meets a conflict.
const staleVersion = "1"

func controller(g profiles.Group) Behaviour {
	spec := *g.Controller
	// The clients share the objects out, so together they are one follower.
	var reconciled *follower
	return Behaviour{
		Kind: "controller", Watches: g.Count, Caches: wholeCaches(g, spec.Objects),
		Uses:   []Use{{Objects: spec.Objects, Verbs: []string{"list", "watch", "update"}, WriteRate: math.Inf(1)}},
		Drains: true,
		Follow: func(env *Env) (*Ledger, error) {
			ledger := newLedger(env, spec.Objects, "reconcile", 1, func(o objects.Object) bool {
				return !o.Pooled && o.N >= spec.Failing && env.Clients[o.N%env.Size] != nil
			})
			reconciled = ledger.follow(0, "")
			return ledger, nil
		},
		Run: func(ctx context.Context, env *Env) error {
			for _, name := range []string{"changes", "reconciles", "retries", "pending"} {
				env.Count(name, 0)
			}
			env.Peak("queueDepth", 0)
			owed := &backlog{env: env, failing: spec.Failing, reconciled: reconciled, objects: map[int]*progress{}}
			working, stop := context.WithCancel(env.Draining)
			defer stop()
			context.AfterFunc(ctx, func() {
				env.Ledger.seal()
				env.drain(env.Ledger.owes)
				stop()
			})
			defer env.Ledger.close()
			defer owed.close()
			return runLoops(working, env, g.Name, spec.Objects, spec.Workers, func(client int, loop *workLoop) reconciler {
				return &recordingController{loop, spec, client, owed}
			})
		},
	}
}

// recordingController reconciles an object by writing in it the ID of its last change.
type recordingController struct {
	*workLoop
	spec  profiles.Controller
	shard int
	owed  *backlog
}

func (c *recordingController) observe(n int, obj apiObject) {
	if n%c.env.Size != c.shard {
		return
	}
	if fresh := c.owed.note(n, c.changeIn(obj)); fresh {
		c.queue.Add(n)
		c.noteDepth()
	}
}

func (c *recordingController) changeIn(obj apiObject) seenChange {
	return seenChange{c.env.Clock.Parse(obj.GetAnnotations()[wire.StampAnnotation]), obj.GetResourceVersion()}
}

func (c *recordingController) noteDepth() {
	if c.env.Measuring() {
		c.env.Peak("queueDepth", int64(c.queue.Len()))
	}
}

func (c *recordingController) reconcile(ctx context.Context, n int, obj apiObject) {
	change, version := c.changeIn(obj), obj.GetResourceVersion()
	id := strconv.FormatUint(change.ID, 10)
	switch {
	case n < c.spec.Failing:
		version = staleVersion
	case change.ID == 0 || obj.GetAnnotations()[c.annotation] == id || c.owed.covers(n, change):
		// The record can be there unacknowledged, if the answer to its write was lost.
		c.owed.settle(n, change)
		c.queue.Forget(n)
		return
	}
	if !pause.For(ctx, c.spec.Work) {
		return
	}
	measured := c.env.Measuring()
	err := c.update(obj, id, version).Do(ctx).Error()
	if cutShort(err) {
		return
	}
	if measured {
		c.env.Count("reconciles", 1)
	}
	if err == nil {
		c.owed.settle(n, change)
		c.queue.Forget(n)
		return
	}
	if measured {
		c.env.Count("retries", 1)
	}
	if c.spec.Retry == profiles.RetryTight {
		c.queue.Add(n)
	} else {
		c.queue.AddRateLimited(n)
	}
	c.noteDepth()
}

// backlog holds the measured changes that a group has seen and not yet reconciled.
type backlog struct {
	env     *Env
	failing int
	// reconciled times the changes, those that no informer saw included.
	reconciled *follower

	mu      sync.Mutex
	objects map[int]*progress
}

// seenChange is the last of the run's writes in a version of an object; its ID is 0 for one as set-up made it.
// Versions give the order: writes need not land in that of their IDs.
type seenChange struct {
	objects.Stamp
	version string
}

func (c seenChange) includes(other seenChange) bool {
	return c.ID == other.ID || older(other.version, c.version)
}

// progress is one object's.
type progress struct {
	noted   bool
	seen    uint64
	settled seenChange
	waiting []seenChange
}

func (b *backlog) of(n int) *progress {
	if b.objects[n] == nil {
		b.objects[n] = &progress{}
	}
	return b.objects[n]
}

// note reports whether the change is news, and not the echo of another write.
func (b *backlog) note(n int, change seenChange) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.of(n)
	if p.noted && p.seen == change.ID {
		return false
	}
	p.noted, p.seen = true, change.ID
	if change.Measured {
		b.env.Count("changes", 1)
		if !p.settled.includes(change) { // a worker reads the cache, which is ahead of the handler
			p.waiting = append(p.waiting, change)
		}
	}
	// An object as set-up made it needs nothing.
	return change.ID != 0 || n < b.failing
}

func (b *backlog) covers(n int, change seenChange) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.of(n).settled.ID == change.ID
}

// settle ends the wait of a change, and of those that were folded into it.
func (b *backlog) settle(n int, upTo seenChange) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.of(n)
	if p.settled.ID == upTo.ID {
		return
	}
	p.settled, p.waiting = upTo, slices.DeleteFunc(p.waiting, upTo.includes)
	b.reconciled.saw(objects.Object{N: n}, upTo.ID, wire.Revision(upTo.version))
}

func (b *backlog) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.objects {
		b.env.Count("pending", int64(len(p.waiting)))
	}
}
