package engine

import (
	"context"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

const (
	supervisionInterval = 100 * time.Millisecond
	// leastPause is how late a tick must be to show that the whole process stood still.
	leastPause = 250 * time.Millisecond
)

// supervise does the run's housekeeping, and notices when this process is not running. A closed
// loop or a watcher is never late by its own account, and would book such a pause to the server.
func (e *Engine) supervise(running context.Context) {
	for alive := true; alive; {
		due := time.Now().Add(supervisionInterval)
		alive = pause.Until(running, due)
		late := time.Since(due)
		if _, measured := e.firstMeasured(due.Sub(e.start), time.Since(e.start)); measured && late > leastPause {
			e.paused += late
		}
		e.recorder.Compress()
		if e.loading.Err() == nil && late <= leastPause {
			e.checkGuards()
		}
	}
}
