package cache

import (
	"iter"
	"slices"
	"strings"

	"github.com/google/btree"
)

type item[T any] struct {
	key       string // "namespace/name" or "name"
	object    T
	encodings *Encodings
}

type tree[T any] = btree.BTreeG[item[T]]

func newTree[T any]() *tree[T] {
	// A low degree, because each write copies one node of every level.
	return btree.NewG(8, func(a, b item[T]) bool { return a.key < b.key })
}

// set stores or removes the object at key, and returns what was there.
func set[T any](objects *tree[T], key string, object T, exists bool) (item[T], bool) {
	if exists {
		return objects.ReplaceOrInsert(item[T]{key, object, new(Encodings)})
	}
	return objects.Delete(item[T]{key: key})
}

// Snapshot is one resource at one revision. It never changes.
type Snapshot[T any] struct {
	Revision int64
	resource string
	objects  *tree[T] // nil if there are none
}

// Snapshot returns the newest state of a resource, without taking a lock.
func (c *Cache[T]) Snapshot(resource string) Snapshot[T] {
	// The revision is loaded first: a tree published earlier than that revision
	// and still current afterwards has not changed in between.
	revision := c.Revision()
	r := c.lookup(resource)
	if r == nil {
		return Snapshot[T]{Revision: revision, resource: resource}
	}
	snapshot := *r.published.Load()
	snapshot.Revision = max(snapshot.Revision, revision)
	return snapshot
}

// SnapshotAt returns a resource as it was at a revision that the cache has
// reached: from a pin, or else by undoing history. Failing both it returns an ExpiredError.
func (c *Cache[T]) SnapshotAt(resource string, revision int64) (Snapshot[T], error) {
	if snapshot, ok := c.pins.find(pinKey{revision, resource}); ok {
		return snapshot, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.resource(resource)
	later, err := r.wide.ring.after(revision)
	if err != nil {
		return Snapshot[T]{}, err
	}
	objects := r.objects.Clone()
	for _, event := range slices.Backward(later) {
		set(objects, event.key, event.Previous, event.existed)
	}
	return Snapshot[T]{Revision: revision, resource: resource, objects: objects}, nil
}

// Len is the number of objects.
func (s Snapshot[T]) Len() int {
	if s.objects == nil {
		return 0
	}
	return s.objects.Len()
}

// Get returns the object at a key, "namespace/name" or "name".
func (s Snapshot[T]) Get(key string) (object T, ok bool) {
	object, encodings := s.Lookup(key)
	return object, encodings != nil
}

// Lookup returns the object at a key, and encodings that last as long as that
// version of it does. They are nil if there is no such object.
func (s Snapshot[T]) Lookup(key string) (object T, encodings *Encodings) {
	if s.objects == nil {
		return object, nil
	}
	found, _ := s.objects.Get(item[T]{key: key})
	return found.object, found.encodings
}

// Range yields, in order, the keys that have the prefix and are not below from, with their objects.
func (s Snapshot[T]) Range(prefix, from string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		if s.objects == nil {
			return
		}
		s.objects.AscendGreaterOrEqual(item[T]{key: max(prefix, from)}, func(it item[T]) bool {
			return strings.HasPrefix(it.key, prefix) && yield(it.key, it.object)
		})
	}
}
