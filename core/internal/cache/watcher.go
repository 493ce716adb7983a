package cache

import "strings"

// Filter selects the objects of a watch.
type Filter[T any] struct {
	Namespace string       // "" for all
	Match     func(T) bool // nil for all; the feed calls it too, so it must be quick
	// Key, unless empty, is the same only for filters with the same Match. The feed then calls one of them for all.
	Key string
}

// Watcher is a cursor into a ring: replay and live delivery are the same read.
// One goroutine may use it at a time.
type Watcher[T any] struct {
	cache  *Cache[T]
	name   string // of its resource
	filter Filter[T]
	shard  *shard[T] // where it is registered
	ring   *ring[T]  // what it reads
	start  int64     // it wants only revisions above this, which may lie ahead of the cache
	ready  chan struct{}

	// due is the oldest revision that it may still need, or 0 if it has had all
	// that concerns it. So the events of others can pass through the ring, and
	// out of it, without waking or expiring an idle watcher.
	due int64
	// dueType is what the event of dueKey at due is to it. One deletion of many keys in etcd gives them all one revision.
	dueKey  string
	dueType Type
}

// Watch opens a watcher for the events above revision, or returns an
// ExpiredError. The caller must Stop it.
func (c *Cache[T]) Watch(resource string, filter Filter[T], revision int64) (*Watcher[T], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.resource(resource)
	w := &Watcher[T]{cache: c, name: resource, filter: filter, start: revision, ready: make(chan struct{}, 1)}
	w.shard, w.ring = r.shard(filter.Namespace), &r.wide.ring
	if c.options.Sharded {
		w.ring = &w.shard.ring
	}
	backlog, err := w.ring.after(revision)
	if err != nil {
		return nil, err
	}
	for _, event := range backlog {
		if t := w.sees(event); t != unseen {
			w.setDue(event.Revision, event.key, t)
			break
		}
	}
	w.shard.watchers[w] = struct{}{}
	return w, nil
}

// Ready signals that Drain may have something new to say.
func (w *Watcher[T]) Ready() <-chan struct{} { return w.ready }

// Drain appends the waiting events to buffer, without blocking. With them the
// watcher has had everything up to head, which is therefore a safe bookmark.
// A watcher that fell behind its ring gets an ExpiredError, now and from then on.
func (w *Watcher[T]) Drain(buffer []Delivery[T]) (deliveries []Delivery[T], head int64, err error) {
	// The read lock is enough to write due: only the feed shares it, under the write lock.
	w.cache.mu.RLock()
	defer w.cache.mu.RUnlock()
	if w.due != 0 {
		events, err := w.ring.after(w.due - 1)
		if err != nil {
			resource, group, _ := strings.Cut(w.name, ".")
			w.cache.dropped.WithLabelValues(group, resource).Inc()
			return buffer, 0, err
		}
		for _, event := range events {
			t := w.dueType
			if event.Revision != w.due || event.key != w.dueKey {
				t = w.sees(event)
			}
			if t != unseen {
				buffer = append(buffer, Delivery[T]{t, event})
			}
		}
		w.due = 0
	}
	return buffer, max(w.cache.Revision(), w.start), nil
}

// Stop releases the watcher, which may not be used again.
func (w *Watcher[T]) Stop() {
	w.cache.mu.Lock()
	defer w.cache.mu.Unlock()
	delete(w.shard.watchers, w)
}

// Wake signals Ready. Any goroutine may call it, at any time.
func (w *Watcher[T]) Wake() {
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

func (w *Watcher[T]) setDue(revision int64, key string, t Type) {
	w.due, w.dueKey, w.dueType = revision, key, t
	w.Wake()
}

func (w *Watcher[T]) sees(event *Event[T]) Type {
	if w.filter.Namespace != "" && w.filter.Namespace != event.namespace {
		return unseen
	}
	match := w.filter.Match
	is := event.exists && (match == nil || match(event.Object))
	was := event.existed && (match == nil || match(event.Previous))
	switch {
	case is && was:
		return Modified
	case is:
		return Added
	case was:
		return Deleted
	default:
		return unseen
	}
}
