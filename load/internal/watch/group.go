package watch

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Run is what watches need of the run that they are in.
type Run interface {
	// Measuring reports whether the current stage is measured.
	Measuring() bool
	WatchFailed(*client.Failure)
}

// Group is the figures of one group's watches, its behaviours' included.
type Group struct {
	run   Run
	clock *objects.Clock
	// ledgers is complete before any watch opens.
	ledgers map[*watcherSet]*Ledger

	mu    sync.Mutex
	stats result.WatchStats
	lag   result.Accumulator
}

// NewGroup takes the name of the group of clients.
func NewGroup(clients string, run Run, clock *objects.Clock) *Group {
	return &Group{run: run, clock: clock, ledgers: map[*watcherSet]*Ledger{}, stats: result.WatchStats{Clients: clients, Rejections: result.Rejections{}}}
}

func (g *Group) count(change func(*result.WatchStats)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.stats)
}

func (g *Group) reject(f *client.Failure) {
	g.count(func(s *result.WatchStats) { s.Rejections[f.Cause]++ })
	g.run.WatchFailed(f)
}

// Relay is Follow for a behaviour's watch, which is counted here and then read by client-go.
// timeout is the one that the request asks the server for.
func (g *Group) Relay(ctx context.Context, conn *client.Conn, r client.Request, timeout time.Duration, handler Handler) client.Reply {
	return g.follow(ctx, conn, r, timeout, Handler{
		Opened: func(reply *client.Reply) {
			g.count(func(s *result.WatchStats) { s.Opened++ })
			handler.Opened(reply)
		},
		Event: func(event wire.Event) error {
			g.record(event, objects.Stamp{}, false)
			return handler.Event(event)
		},
	})
}

// follow counts a stream's attempt and its end, unless that was our own doing.
func (g *Group) follow(ctx context.Context, conn *client.Conn, r client.Request, timeout time.Duration, handler Handler) client.Reply {
	g.count(func(s *result.WatchStats) { s.Attempts++ })
	r.Cancel = ctx.Done()
	reply := Follow(conn, r, handler)
	f := reply.Failure
	if stopped := ctx.Err() != nil || conn.Closed(); stopped && (f == nil || f.Code == 0) || ranItsTime(reply, timeout) {
		return reply
	}
	if f != nil {
		g.reject(f)
	}
	g.count(func(s *result.WatchStats) {
		if f != nil && f.Cause == result.CauseExpired {
			s.Expired++
		} else if reply.Accepted() {
			s.Restarts++
		}
	})
	return reply
}

// ranItsTime reports whether a stream lasted until the end that its client asked for.
// The server starts its timer after the request is sent, so one that it cut short cannot pass by much.
func ranItsTime(reply client.Reply, timeout time.Duration) bool {
	return reply.Failure == nil && timeout > 0 && reply.Answered.Sub(reply.Sent) >= timeout
}

// record counts the events of measured writes, and whatever else changes in measured time.
// ours says that the event is for the write with that stamp.
func (g *Group) record(event wire.Event, cause objects.Stamp, ours bool) {
	received := g.clock.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stats.Bytes += int64(len(event.Frame))
	switch {
	case event.Type == wire.Error:
	case event.Type == wire.Bookmark:
		g.stats.Bookmarks++
	case ours && cause.Measured:
		g.stats.Events++
		if g.clock.Made(cause) {
			g.lag.Record(received - cause.Sent)
		}
	case !ours && (cause.ID == 0 || cause.Measured) && g.run.Measuring():
		g.stats.Events++
	}
}

// recordEarly takes an event that came before the answer which showed it to be a measured write's.
func (g *Group) recordEarly(lag time.Duration, counted bool) {
	g.count(func(s *result.WatchStats) {
		g.lag.Record(lag)
		if !counted {
			s.Events++
		}
	})
}

// Counts returns the figures so far, without the lag.
func (g *Group) Counts() (stats result.WatchStats) {
	g.count(func(s *result.WatchStats) { stats, stats.Rejections = *s, maps.Clone(s.Rejections) })
	for watchers, ledger := range g.ledgers {
		ledger.balance(watchers, &stats)
	}
	return stats
}

// Stats returns the figures so far.
func (g *Group) Stats() result.WatchStats {
	stats := g.Counts()
	g.count(func(*result.WatchStats) { stats.Lag = g.lag.Histogram() })
	return stats
}
