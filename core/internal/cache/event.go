package cache

import "time"

// Event is one write, shared by every ring and watcher that it concerns.
type Event[T any] struct {
	Revision int64
	Object   T // after the write; zero for a deletion
	Previous T // before the write; zero for a creation

	cache                    *Cache[T]
	resource, namespace, key string
	exists, existed          bool
	size, previousSize       int // as stored
	at                       time.Time
	encodings                Encodings

	// Cache.mu guards the rest. The event is in the history for as long as a ring holds it.
	rings        [2]*ring[T] // that of the resource, and that of the namespace
	older, newer *Event[T]
	cost         int64
}

func (e *Event[T]) held() bool { return e.rings != [2]*ring[T]{} }

// Encoded is [Encodings.Encoded], with the bytes counted against Options.MaxBytes.
func (e *Event[T]) Encoded(format Format, encode func() ([]byte, error)) ([]byte, error) {
	fresh := false
	data, err := e.encodings.Encoded(format, func() ([]byte, error) {
		fresh = true
		return encode()
	})
	if c := e.cache; fresh && err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if e.held() {
			c.history.charge(e, cap(data))
			c.history.trim(c.options.MaxBytes)
		}
	}
	return data, err
}

// Type is what an event is to one watcher. An object that starts or stops
// matching the watcher's filter is Added or Deleted.
type Type string

// The values are those of the Kubernetes watch protocol.
const (
	Added    Type = "ADDED"
	Modified Type = "MODIFIED"
	Deleted  Type = "DELETED"
	unseen   Type = ""
)

// Delivery is an event as one watcher sees it. Deleted speaks of Previous, the others of Object.
type Delivery[T any] struct {
	Type Type
	*Event[T]
}
