package h2

import (
	"time"

	"github.com/cpload/kubectl-cpload/internal/ranked"
)

// deadlines serves all of a client's deadlines with one timer. The timer is left running when a request ends in time, so
// with a timeout of 30 s it is set about once in 30 s, whatever the rate.
type deadlines struct {
	onDue   func() // runs on its own goroutine when a deadline may have passed, and must call due until that gives nil
	streams ranked.Heap[*stream]
	timer   *time.Timer
	setFor  time.Time // zero if the timer is not running
}

func (d *deadlines) add(s *stream) {
	if at := s.req.Deadline; !at.IsZero() {
		d.streams.Add(s)
		if d.setFor.IsZero() || at.Before(d.setFor) {
			d.set(at)
		}
	}
}

func (d *deadlines) remove(s *stream) {
	if !s.req.Deadline.IsZero() {
		d.streams.Remove(s)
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

func (s *stream) Before(other *stream) bool { return s.req.Deadline.Before(other.req.Deadline) }
func (s *stream) Place() *int               { return &s.deadlineIndex }
