package cache

// eventOverhead is roughly the memory of an event itself, and of a shard that exists only for it.
const eventOverhead = 512

// history is a list of every event that some ring holds, and what they cost. Cache.mu guards it.
//
// An event costs the version of the object that it replaced, and its own encodings. The
// version that it wrote costs nothing: that is either current, or a later event's to pay for.
type history[T any] struct {
	oldest, newest *Event[T]
	bytes          int64
}

func (h *history[T]) add(event *Event[T]) {
	if event.older = h.newest; h.newest != nil {
		h.newest.newer = event
	} else {
		h.oldest = event
	}
	h.newest = event
	h.charge(event, eventOverhead+event.previousSize)
}

func (h *history[T]) charge(event *Event[T], bytes int) {
	event.cost += int64(bytes)
	h.bytes += int64(bytes)
}

func (h *history[T]) remove(event *Event[T]) {
	if event.older != nil {
		event.older.newer = event.newer
	} else {
		h.oldest = event.newer
	}
	if event.newer != nil {
		event.newer.older = event.older
	} else {
		h.newest = event.older
	}
	event.older, event.newer = nil, nil
	h.bytes -= event.cost
}

// trim drops the oldest events until the rest fit. It keeps the newest, which its watchers may not have had yet.
func (h *history[T]) trim(limit int64) {
	for h.bytes > limit && h.oldest != h.newest {
		// The oldest of all events is the first of each ring that holds it.
		for _, r := range h.oldest.rings {
			if r != nil {
				r.evict()
			}
		}
	}
}
