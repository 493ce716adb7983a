package cache

import "time"

// Event is one write, shared by every ring and watcher that it concerns.
type Event[T any] struct {
	Revision int64
	Object   T // after the write; zero for a deletion
	Previous T // before the write; zero for a creation

	resource, namespace, key string
	exists, existed          bool
	at                       time.Time

	Encodings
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
