package h2

// queue is a list of streams that is linked through the streams themselves. Unlike container/list, it never allocates.
type queue struct {
	front, back *stream
	len         int
}

func (q *queue) pushFront(s *stream) { q.insert(s, nil, q.front) }
func (q *queue) pushBack(s *stream)  { q.insert(s, q.back, nil) }

func (q *queue) insert(s, prev, next *stream) {
	s.queue = q
	q.link(prev, s)
	q.link(s, next)
	q.len++
}

// link makes b follow a. A nil stands for that end of the queue.
func (q *queue) link(a, b *stream) {
	if a == nil {
		q.front = b
	} else {
		a.next = b
	}
	if b == nil {
		q.back = a
	} else {
		b.prev = a
	}
}

func (s *stream) leaveQueue() {
	if q := s.queue; q != nil {
		q.link(s.prev, s.next)
		q.len--
		s.queue, s.prev, s.next = nil, nil, nil
	}
}
