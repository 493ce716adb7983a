package runner

import (
	"context"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// turnLength is short beside the seconds for which a busy neighbour lasts, so that both sides meet it alike.
	turnLength = 500 * time.Millisecond
	// handOver lets the last requests of a turn end before the other side begins.
	handOver = 30 * time.Millisecond
	// fewestTurns is how many a run must have for them to be worth it.
	fewestTurns = 4
	// slowestInTurns is the p90 beyond which a side's requests would reach well into the other's turn.
	slowestInTurns = turnLength / 5
)

// canTakeTurns reports whether two runs can stand at once and send in turns. On one server, each would meet the other's objects
// and watches, and pay for its CPU time. A namespace of the user's may be one place, whose quota was checked for a single run.
func canTakeTurns(a, b *Plan) bool {
	unfit := func(p *Plan) bool {
		o := p.setup.Load
		return !p.checked.Steady() || p.checked.Profile.Duration() < fewestTurns*turnLength || p.fleet != nil || p.server.During != nil ||
			p.subject != nil || o.Shard != nil || o.Namespace != "" || o.Reuse != "" || o.ProfileDir != ""
	}
	return !unfit(a) && !unfit(b) && a.checked.Profile.Duration() == b.checked.Profile.Duration() &&
		(a.Reaches() == "" || a.Reaches() != b.Reaches())
}

// strained reports whether a run had work left at the end of its turns, or was refused some. A rest would flatter such a side.
func strained(run result.Run) bool {
	t := run.Totals
	return t.Latency.Total.P90Ms > float64(slowestInTurns.Milliseconds()) || t.Latency.Throttle.P90Ms > 0 || 100*t.Rejections.Total() > t.Attempts
}

// sendInTurns sets two runs up at once, and has them send in turns, in their order.
func sendInTurns(ctx context.Context, runs []*openRun) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	setUp, scraped, drained := newMeeting(len(runs)), newMeeting(len(runs)), newMeeting(len(runs))
	var sending sync.WaitGroup
	for i, r := range runs {
		r.from.(local).TakeTurns(turnLength, turnLength+2*handOver, func() { setUp.attend(ctx, i) })
		r.observer.Started = then(func() {
			scraped.attend(ctx, i)
			pause.For(ctx, time.Duration(i)*(turnLength+handOver))
		}, r.observer.Started)
		// The first to finish keeps its last scrape out of the other's last turn. One that was stopped early does not wait long.
		r.observer.Stopped = then(func() {
			brief, stop := context.WithTimeout(ctx, 2*turnLength)
			defer stop()
			drained.attend(brief, i)
		}, r.observer.Stopped)
		sending.Go(func() {
			r.send(ctx)
			if r.measured == nil {
				cancel() // its set-up failed, so the other has not begun
			}
		})
	}
	sending.Wait()
}

// meeting has a channel for each run, which is closed when that has got there.
type meeting []chan struct{}

func newMeeting(runs int) meeting {
	m := make(meeting, runs)
	for i := range m {
		m[i] = make(chan struct{})
	}
	return m
}

func (m meeting) attend(ctx context.Context, run int) {
	close(m[run])
	for _, there := range m {
		select {
		case <-there:
		case <-ctx.Done():
		}
	}
}
