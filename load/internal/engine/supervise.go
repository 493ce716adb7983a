package engine

import (
	"context"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/record"
)

const (
	supervisionInterval = 100 * time.Millisecond
	// leastPause is how late a tick must be to show that the whole process stood still.
	leastPause = 250 * time.Millisecond
)

// noticePauses adds up the time in which this process is not running. A closed loop or a watcher is never late by its own
// account, and would book such a pause to the server. Each tick is due an interval after the last reading of the clock, so
// no pause can fall between two. That is why this does no other work, which would count as a pause.
func (e *Engine) noticePauses(running context.Context, seen time.Time) {
	for alive := true; alive; {
		due := seen.Add(supervisionInterval)
		alive = pause.Until(running, due)
		seen = time.Now()
		if _, measured := e.firstMeasured(e.offset(due), e.offset(seen)); measured && seen.Sub(due) > leastPause {
			e.paused += seen.Sub(due)
		}
	}
}

// supervise does the run's housekeeping.
func (e *Engine) supervise(running context.Context) {
	tracked, sampled := e.tracked(), time.Duration(0)
	step := record.Step(e.stages.Duration() + e.plan.Profile.LongestAwait())
	for alive := true; alive; {
		due := time.Now().Add(supervisionInterval)
		alive = pause.Until(running, due)
		late := time.Since(due)
		e.recorder.Compress()
		moment := time.Since(e.start).Truncate(step)
		for _, s := range tracked {
			if s.tracker.Expire(); moment > sampled {
				s.tracker.Sample(moment)
			}
		}
		sampled = moment
		if e.loading.Err() == nil && late <= leastPause {
			e.checkGuards()
			e.checkAwaits()
		}
	}
}
