// Package cache mirrors a store, for reads and watches.
//
// It guarantees that a snapshot is a resource exactly as it was at the
// snapshot's revision, and that a watcher gets every event that concerns it,
// in order, or an [ExpiredError]: never a gap. Readers take no lock, and no
// watcher can hold up the feed.
//
// Store keys are "resource/namespace/name" or "resource/name". Resources need
// no registration. History and watchers are sharded by namespace; objects are not.
//
// A watcher that falls behind its history has its stream closed, and gets the 410 when it resumes. So does a watch that
// starts before the last event that its history dropped. A history that is empty and unwatched is removed, and since a new
// one may be replacing it, that gives a 410 for anything before the last event that a removed one dropped. An event wakes
// only the watchers that it concerns, so an idle watcher never falls behind.
//
// Past MaxBytes the oldest events of any history go. The snapshots of paged lists may hold as much again in old versions.
// Current objects are not counted, and one that has been read as JSON keeps that JSON until it changes.
package cache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// ErrStopped means that the cache no longer follows its store.
var ErrStopped = errors.New("the watch cache has stopped")

// ExpiredError means that history no longer reaches back to a revision.
type ExpiredError struct {
	Revision int64 // what was asked for
	Floor    int64 // the oldest that can be served
}

// Error uses the words of kube-apiserver.
func (e *ExpiredError) Error() string {
	return fmt.Sprintf("too old resource version: %d (%d)", e.Revision, e.Floor)
}

// Options bound the history.
type Options struct {
	Sharded  bool                  // keep a ring for each namespace too
	Events   int                   // capacity of each ring
	MaxBytes int64                 // the cost of the events of all rings; the pins may cost as much again
	TTL      time.Duration         // how long an event stays in a ring
	Now      func() time.Time      // the clock that ages events and pins
	Metrics  prometheus.Registerer // may be nil
}

// Decoder turns a stored entry into an object, which is then shared and never changed.
type Decoder[T any] func(resource string, entry store.Entry) (T, error)

// Cache holds objects of type T. Only its feed, as a store.Follower, writes to it.
type Cache[T any] struct {
	options Options
	decode  Decoder[T]
	stopped chan struct{}
	failure error // set before stopped is closed
	dropped *prometheus.CounterVec

	// revision is stored under mu, after all that it covers has been published.
	revision  atomic.Int64
	resources sync.Map // name to *resource[T]; changed under mu

	mu       sync.RWMutex // guards every ring and watcher, and the fields below
	base     int64        // revision of the last Reset or Expire: nothing older is known
	reaped   int64        // the highest floor of any resource that is gone
	history  history[T]
	advanced chan struct{} // closed when revision next rises; nil while nobody waits

	pins pins[T]
}

// New returns a cache that is empty until Run feeds it.
func New[T any](options Options, decode Decoder[T]) *Cache[T] {
	dropped := promauto.With(options.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "apiserver_terminated_watchers_total", Help: "Watchers that were closed for falling behind their history.",
	}, []string{"group", "resource"})
	return &Cache[T]{options: options, decode: decode, stopped: make(chan struct{}), dropped: dropped}
}

// Run follows s and sweeps the history until ctx ends or the feed fails.
// It may be called once.
func (c *Cache[T]) Run(ctx context.Context, s store.Store) error {
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	defer close(c.stopped)
	sweeper.Go(func() {
		tick := time.NewTicker(min(max(c.options.TTL/10, time.Millisecond), 10*time.Second))
		defer tick.Stop()
		for {
			select {
			case <-c.stopped:
				return
			case <-tick.C:
				c.sweep()
			}
		}
	})
	c.failure = s.Follow(ctx, c)
	return c.failure
}

// Err returns why the cache no longer follows its store, which is an ErrStopped, or nil while it does.
func (c *Cache[T]) Err() error {
	select {
	case <-c.stopped:
		return fmt.Errorf("%w: %w", ErrStopped, c.failure)
	default:
		return nil
	}
}

// Revision is how far the cache has followed the store.
func (c *Cache[T]) Revision() int64 { return c.revision.Load() }

// WaitFor returns once the cache has reached revision.
func (c *Cache[T]) WaitFor(ctx context.Context, revision int64) error {
	for c.Revision() < revision {
		c.mu.Lock()
		if c.advanced == nil {
			c.advanced = make(chan struct{})
		}
		advanced, reached := c.advanced, c.Revision() >= revision
		c.mu.Unlock()
		if reached {
			break
		}
		select {
		case <-advanced:
		case <-c.stopped:
			return c.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Reset implements store.Follower. What happened since the last change is
// unknown, so all history goes and every open watcher expires.
func (c *Cache[T]) Reset(entries []store.Entry, revision int64) error {
	trees := map[string]*objects[T]{}
	for _, entry := range entries {
		event, err := c.event(store.Change{Entry: entry})
		if err != nil {
			return err
		}
		if trees[event.resource] == nil {
			trees[event.resource] = newObjects[T]()
		}
		trees[event.resource].set(event.key, event.Object, event.size, true)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// A new resource is published empty, and readers take no lock, so it must be made while base is still the old one.
	for name := range trees {
		c.resource(name)
	}
	c.base = revision
	c.eachResource(func(r *resource[T]) {
		objects := trees[r.name]
		if objects == nil {
			objects = newObjects[T]()
		}
		r.reset(objects, revision)
	})
	c.advance(revision)
	return nil
}

// Apply implements store.Follower.
func (c *Cache[T]) Apply(changes []store.Change, revision int64) error {
	events := make([]*Event[T], len(changes))
	for i, change := range changes {
		var err error
		if events[i], err = c.event(change); err != nil {
			return err
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	changed := map[*resource[T]]struct{}{}
	for _, event := range events {
		r := c.resource(event.resource)
		r.apply(event)
		changed[r] = struct{}{}
	}
	c.history.trim(c.options.MaxBytes)
	for r := range changed {
		r.publish(revision)
	}
	c.advance(revision)
	return nil
}

func (c *Cache[T]) event(change store.Change) (*Event[T], error) {
	event := &Event[T]{Revision: change.Revision, cache: c, exists: !change.Deleted, at: c.options.Now()}
	event.resource, event.key, _ = strings.Cut(change.Key, "/")
	if namespace, _, ok := strings.Cut(event.key, "/"); ok {
		event.namespace = namespace
	}
	if event.exists {
		event.size = len(change.Value)
		var err error
		if event.Object, err = c.decode(event.resource, change.Entry); err != nil {
			return nil, fmt.Errorf("the key %q under the core's prefix holds no object of the core's (%w); remove it, and start the core again", change.Key, err)
		}
	}
	return event, nil
}

// advance needs mu.
func (c *Cache[T]) advance(revision int64) {
	c.revision.Store(revision)
	if c.advanced != nil {
		close(c.advanced)
		c.advanced = nil
	}
}

// sweep drops the events and pins that have outlived their time, and the resources of which nothing is left. Objects stay.
func (c *Cache[T]) sweep() {
	now := c.options.Now()
	c.pins.expire(now)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eachResource(func(r *resource[T]) {
		if r.sweep(now.Add(-c.options.TTL)); r.unused() {
			c.reaped = max(c.reaped, r.wide.ring.floor)
			c.resources.Delete(r.name)
			resource, group, _ := strings.Cut(r.name, ".")
			c.dropped.DeleteLabelValues(group, resource)
		}
	})
}

// Expire drops all history and pins, as a compaction would. Watchers that have had all their events stay.
func (c *Cache[T]) Expire() {
	c.pins.expire(c.options.Now().Add(pinTTL))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.base = c.Revision()
	c.eachResource(func(r *resource[T]) {
		r.reaped = c.base
		r.wide.ring.restart(c.base)
		for _, s := range r.shards {
			s.ring.restart(c.base)
		}
	})
}

// lookup returns nil for a resource that has no object, event or watcher.
func (c *Cache[T]) lookup(name string) *resource[T] {
	value, _ := c.resources.Load(name)
	r, _ := value.(*resource[T])
	return r
}

// resource needs mu. A resource that it must create may be the successor of one that was reaped.
func (c *Cache[T]) resource(name string) *resource[T] {
	r := c.lookup(name)
	if r == nil {
		r = &resource[T]{name: name, options: c.options}
		r.reset(newObjects[T](), max(c.base, c.reaped))
		c.resources.Store(name, r)
	}
	return r
}

func (c *Cache[T]) eachResource(visit func(*resource[T])) {
	for _, value := range c.resources.Range {
		if r, ok := value.(*resource[T]); ok {
			visit(r)
		}
	}
}
