package cache

import (
	"sync"
	"time"
)

// Event is one write, shared by every ring and watcher that it concerns.
type Event[T any] struct {
	Revision int64
	Object   T // after the write; zero for a deletion
	Previous T // before the write; zero for a creation

	resource, namespace, key string
	exists, existed          bool
	at                       time.Time

	mu        sync.Mutex
	encodings []encoding
}

type encoding struct {
	format string
	data   []byte
}

// Encoded returns the event in the named format, calling encode only for the
// first watcher that asks. Nobody may change the bytes.
func (e *Event[T]) Encoded(format string, encode func() ([]byte, error)) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, known := range e.encodings {
		if known.format == format {
			return known.data, nil
		}
	}
	data, err := encode()
	if err == nil {
		e.encodings = append(e.encodings, encoding{format, data})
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
