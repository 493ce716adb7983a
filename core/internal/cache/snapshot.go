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
	size      int // as stored
	encodings *Encodings
}

// objects is the state of one resource.
type objects[T any] struct {
	tree *btree.BTreeG[item[T]]
	// bytes is the stored size of all items, and replaced that of all the versions that have left the tree.
	bytes, replaced int64
}

func newObjects[T any]() *objects[T] {
	// A low degree, because each write copies one node of every level.
	return &objects[T]{tree: btree.NewG(8, func(a, b item[T]) bool { return a.key < b.key })}
}

func (o *objects[T]) clone() *objects[T] { return &objects[T]{o.tree.Clone(), o.bytes, o.replaced} }

// set stores or removes the object at key, and returns what was there.
func (o *objects[T]) set(key string, object T, size int, exists bool) (previous item[T], existed bool) {
	if exists {
		previous, existed = o.tree.ReplaceOrInsert(item[T]{key, object, size, new(Encodings)})
	} else {
		previous, existed = o.tree.Delete(item[T]{key: key})
	}
	o.bytes += int64(size - previous.size)
	o.replaced += int64(previous.size)
	return previous, existed
}

// Snapshot is one resource at one revision. It never changes.
type Snapshot[T any] struct {
	Revision int64
	resource string
	objects  *objects[T] // nil if there are none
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
	objects := r.objects.clone()
	for _, event := range slices.Backward(later) {
		replaced := objects.replaced - int64(event.previousSize)
		objects.set(event.key, event.Previous, event.previousSize, event.existed)
		objects.replaced = replaced
	}
	return Snapshot[T]{Revision: revision, resource: resource, objects: objects}, nil
}

// Len is the number of objects.
func (s Snapshot[T]) Len() int {
	if s.objects == nil {
		return 0
	}
	return s.objects.tree.Len()
}

// Bytes is the stored size of all the objects.
func (s Snapshot[T]) Bytes() int64 {
	if s.objects == nil {
		return 0
	}
	return s.objects.bytes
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
	found, _ := s.objects.tree.Get(item[T]{key: key})
	return found.object, found.encodings
}

// Range yields, in order, the keys that have the prefix and are not below from, with their objects.
func (s Snapshot[T]) Range(prefix, from string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		if s.objects == nil {
			return
		}
		s.objects.tree.AscendGreaterOrEqual(item[T]{key: max(prefix, from)}, func(it item[T]) bool {
			return strings.HasPrefix(it.key, prefix) && yield(it.key, it.object)
		})
	}
}
