package load

import (
	"sync"
	"sync/atomic"
)

// maxIdleCrew bounds the goroutines that a crew keeps after a burst.
const maxIdleCrew = 128

// crew runs each call at once, on an idle goroutine if it has one. A new one for
// every call would spend a tenth of the call's CPU time on growing its stack.
type crew struct {
	members *sync.WaitGroup
	next    chan *call // closed by the owner, after the last call
	idle    atomic.Int64
}

func (w *crew) start(c *call) {
	select {
	case w.next <- c:
	default:
		w.members.Go(func() { w.work(c) })
	}
}

func (w *crew) work(c *call) {
	for c != nil {
		c.run()
		c.group.outstanding.Add(-1)
		if c = nil; w.idle.Add(1) <= maxIdleCrew {
			c = <-w.next
		}
		w.idle.Add(-1)
	}
}
