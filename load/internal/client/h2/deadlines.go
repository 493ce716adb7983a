package h2

import (
	"container/heap"
	"time"
)

// deadlines serves all of a client's deadlines with one timer. The timer is left running when a request ends in time, so
// with a timeout of 30 s it is set about once in 30 s, whatever the rate.
type deadlines struct {
	onDue   func() // runs on its own goroutine when a deadline may have passed, and must call due until that gives nil
	streams byDeadline
	timer   *time.Timer
	setFor  time.Time // zero if the timer is not running
}

func (d *deadlines) add(s *stream) {
	if at := s.req.Deadline; !at.IsZero() {
		heap.Push(&d.streams, s)
		if d.setFor.IsZero() || at.Before(d.setFor) {
			d.set(at)
		}
	}
}

func (d *deadlines) remove(s *stream) {
	if !s.req.Deadline.IsZero() {
		heap.Remove(&d.streams, s.deadlineIndex)
	}
}

// due returns a stream whose deadline has passed. If there is none, it sets the timer for the next.
func (d *deadlines) due(now time.Time) *stream {
	if len(d.streams) == 0 {
		d.stop()
		return nil
	}
	if first := d.streams[0]; first.req.Deadline.After(now) {
		d.set(first.req.Deadline)
		return nil
	}
	return d.streams[0]
}

func (d *deadlines) set(at time.Time) {
	d.setFor = at
	if d.timer == nil {
		d.timer = time.AfterFunc(time.Until(at), d.onDue)
	} else {
		d.timer.Reset(time.Until(at))
	}
}

func (d *deadlines) stop() {
	d.setFor = time.Time{}
	if d.timer != nil {
		d.timer.Stop()
	}
}

// byDeadline implements heap.Interface.
type byDeadline []*stream

func (h byDeadline) Len() int           { return len(h) }
func (h byDeadline) Less(i, j int) bool { return h[i].req.Deadline.Before(h[j].req.Deadline) }

func (h byDeadline) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].deadlineIndex, h[j].deadlineIndex = i, j
}

func (h *byDeadline) Push(x any) {
	s := x.(*stream)
	s.deadlineIndex = len(*h)
	*h = append(*h, s)
}

func (h *byDeadline) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	*h = (*h)[:last]
	return s
}
