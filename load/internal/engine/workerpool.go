package engine

import (
	"sync"
	"sync/atomic"
)

// maxIdleWorkers bounds the goroutines that a workerPool keeps after a burst.
const maxIdleWorkers = 128

// workerPool runs each call at once, on an idle goroutine if it has one. A new one for
// every call would spend a tenth of the call's CPU time on growing its stack.
type workerPool struct {
	running *sync.WaitGroup
	next    chan *call // closed by the owner, after the last call
	idle    atomic.Int64
}

func (w *workerPool) start(c *call) {
	select {
	case w.next <- c:
	default:
		w.running.Go(func() {
			for ; c != nil; c = w.await() {
				c.run()
			}
		})
	}
}

// await returns nil when this goroutine is no longer wanted.
func (w *workerPool) await() *call {
	defer w.idle.Add(-1)
	if w.idle.Add(1) > maxIdleWorkers {
		return nil
	}
	return <-w.next
}
