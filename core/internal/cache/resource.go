package cache

import (
	"sync/atomic"
	"time"
)

// resource is the objects, history and watchers of one resource.
// All but published is guarded by Cache.mu.
type resource[T any] struct {
	name      string
	options   Options
	objects   *objects[T]
	published atomic.Pointer[Snapshot[T]]

	// wide serves cluster-wide watches. Merging shards could not: a reaped
	// shard leaves no trace of the events that it held.
	wide   *shard[T]
	shards map[string]*shard[T]
	// reaped is the highest floor of any shard that is gone. A new shard starts
	// there, because it may be the successor of that one.
	reaped int64
}

// shard is the history and the watchers of one namespace, or of all.
// Without Options.Sharded a namespace's ring stays empty.
type shard[T any] struct {
	ring     ring[T]
	watchers map[*Watcher[T]]struct{}
}

func newShard[T any](floor int64) *shard[T] {
	return &shard[T]{ring: ring[T]{floor: floor}, watchers: map[*Watcher[T]]struct{}{}}
}

// shard returns the shard of a namespace, creating it, or the wide one for "".
func (r *resource[T]) shard(namespace string) *shard[T] {
	if namespace == "" {
		return r.wide
	}
	s := r.shards[namespace]
	if s == nil {
		s = newShard[T](r.reaped)
		r.shards[namespace] = s
	}
	return s
}

func (r *resource[T]) reset(objects *objects[T], revision int64) {
	if r.wide != nil {
		r.wide.abandon(revision)
	}
	for _, s := range r.shards {
		s.abandon(revision)
	}
	r.objects, r.wide, r.shards, r.reaped = objects, newShard[T](revision), map[string]*shard[T]{}, revision
	r.publish(revision)
}

func (r *resource[T]) publish(revision int64) {
	r.published.Store(&Snapshot[T]{Revision: revision, resource: r.name, objects: r.objects.clone()})
}

func (r *resource[T]) apply(event *Event[T]) {
	var previous item[T]
	previous, event.existed = r.objects.set(event.key, event.Object, event.size, event.exists)
	event.Previous, event.previousSize = previous.object, previous.size
	event.cache.history.add(event)

	r.wide.ring.push(event, r.options.Events)
	r.wide.wake(event)
	if event.namespace == "" {
		return
	}
	if r.options.Sharded {
		r.shard(event.namespace).ring.push(event, r.options.Events)
	}
	if s := r.shards[event.namespace]; s != nil {
		s.wake(event)
	}
}

// sweep expires the events up to cutoff, and reaps the shards left empty and unwatched.
func (r *resource[T]) sweep(cutoff time.Time) {
	r.wide.ring.expire(cutoff)
	for namespace, s := range r.shards {
		s.ring.expire(cutoff)
		if len(s.ring.events) == 0 && len(s.watchers) == 0 {
			r.reaped = max(r.reaped, s.ring.floor)
			delete(r.shards, namespace)
		}
	}
}

// unused reports whether nothing is left of the resource but its floor.
func (r *resource[T]) unused() bool {
	return r.objects.tree.Len() == 0 && len(r.shards) == 0 && len(r.wide.ring.events) == 0 && len(r.wide.watchers) == 0
}

// wake points each idle watcher that the event concerns at it.
func (s *shard[T]) wake(event *Event[T]) {
	// Many watchers have the same selector, so the last verdict is often the next.
	key, t := "", unseen
	for w := range s.watchers {
		if w.due != 0 || event.Revision <= w.start {
			continue
		}
		if w.filter.Key == "" || w.filter.Key != key {
			key, t = w.filter.Key, w.sees(event)
		}
		if t != unseen {
			w.setDue(event.Revision, event.key, t)
		}
	}
}

// abandon expires every watcher of a shard that is being replaced.
func (s *shard[T]) abandon(revision int64) {
	s.ring.restart(revision)
	for w := range s.watchers {
		w.setDue(revision, "", unseen)
	}
}
