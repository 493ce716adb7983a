package cache

import (
	"slices"
	"sort"
	"time"
)

// ring is a bounded history. It holds every event of its scope whose revision
// is above floor, oldest first.
type ring[T any] struct {
	// A slice that is appended to and cut from the front, so that a quiet
	// namespace pays only for the events that it has.
	events []*Event[T]
	floor  int64
}

func (r *ring[T]) push(event *Event[T], capacity int) {
	if len(r.events) >= capacity {
		r.evict()
	}
	r.events = append(r.events, event)
	event.rings[slices.Index(event.rings[:], nil)] = r
}

func (r *ring[T]) expire(cutoff time.Time) {
	for len(r.events) > 0 && !r.events[0].at.After(cutoff) {
		r.evict()
	}
}

func (r *ring[T]) evict() {
	event := r.events[0]
	r.floor, r.events[0] = event.Revision, nil
	r.events = r.events[1:]
	if event.rings[slices.Index(event.rings[:], r)] = nil; !event.held() {
		event.cache.history.remove(event)
	}
}

// restart drops every event, and all knowledge of the revisions up to floor.
func (r *ring[T]) restart(floor int64) {
	for len(r.events) > 0 {
		r.evict()
	}
	*r = ring[T]{floor: floor}
}

// after returns the events above revision, or an ExpiredError if any may be
// gone. The slice is valid only while Cache.mu is held.
func (r *ring[T]) after(revision int64) ([]*Event[T], error) {
	if revision < r.floor {
		return nil, &ExpiredError{Revision: revision, Floor: r.floor}
	}
	first := sort.Search(len(r.events), func(i int) bool { return r.events[i].Revision > revision })
	return r.events[first:], nil
}
