package load

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// A group's backlog, its requests that are due and have not ended, holds five
	// seconds of its peak rate, within these bounds. Arrivals beyond it are shed.
	minBacklog, maxBacklog = 10_000, 100_000
	// unauthorizedPatience gives a credential plugin, which a 401 prompts, time to refresh.
	unauthorizedPatience = 5 * time.Second
)

// group is the running form of a profile's group of clients.
type group struct {
	profiles.Group
	engine *engine
	// clients has nil for those that part leaves to other processes.
	clients    []*client
	part       part
	operations []*operation
	mixer      mixer
	seed       uint64
	// stages is the engine's, at level zero wherever the group sends nothing.
	stages     schedule
	behaviours []*behaviour
	metered    turnstile

	arrivals    atomic.Uint64
	outstanding atomic.Int64
	// refusedSince is when the current run of 401s began, on the session's clock; zero outside one.
	refusedSince atomic.Int64
}

// offer sends the group's load, and returns when its last request has ended.
func (g *group) offer() {
	var calls sync.WaitGroup
	defer g.metered.close()
	defer calls.Wait()
	for _, b := range g.behaviours {
		calls.Go(b.run)
	}
	if g.Rate > 0 {
		g.openLoop(&calls)
		return
	}
	slots := slotsAt(g.Group, g.engine.peakScale)
	share := g.part.among(slots)
	for slot := range slots {
		if share.owns(slot) {
			calls.Go(func() { g.closedLoop(slot, share) })
		}
	}
}

func (g *group) openLoop(calls *sync.WaitGroup) {
	e := g.engine
	backlog := int64(min(max(5*float64(g.Rate)*e.peakScale, minBacklog), maxBacklog))
	pace := newPacer(g.stages, float64(g.Rate), g.Arrivals, g.seed)
	runners := &crew{members: calls, next: make(chan *call)}
	defer close(runners.next)
	for {
		offset, stage, ok := pace.next()
		if !ok {
			return
		}
		// Every process follows the whole group's arrivals, and takes those of its own clients.
		n, due := g.arrivals.Add(1)-1, e.start.Add(offset)
		client := g.clients[n%uint64(len(g.clients))]
		if client == nil {
			continue
		}
		if !sleep(e.interrupted, time.Until(due)) || g.beyondTotal(n) {
			return
		}
		c := g.newCall(n, client, due, stage)
		if g.outstanding.Load() >= backlog {
			e.recorder.shed(c, time.Now())
			continue
		}
		g.admit(c)
		runners.start(c)
	}
}

// closedLoop keeps one request in flight whenever the level calls for this slot.
func (g *group) closedLoop(slot int, share part) {
	e := g.engine
	own := (g.Count - g.part.index + g.part.count - 1) / g.part.count
	needed := (float64(slot) + 0.5) / float64(g.Concurrency)
	for offset := time.Duration(0); ; {
		var stage int
		var ok bool
		if offset, stage, ok = g.stages.nextAtLevel(offset, needed); !ok {
			return
		}
		due := e.start.Add(offset)
		if !sleep(e.interrupted, time.Until(due)) {
			return
		}
		turn := int(g.arrivals.Add(1) - 1)
		n := uint64(share.nth(turn))
		if g.beyondTotal(n) {
			return
		}
		c := g.newCall(n, g.clients[g.part.nth(turn%own)], due, stage)
		g.admit(c)
		offset = c.run().Sub(e.start)
		g.outstanding.Add(-1)
	}
}

// spent reports whether the group has no more requests to offer, whatever time is left.
func (g *group) spent() bool {
	return len(g.Requests) == 0 || g.beyondTotal(g.arrivals.Load())
}

func (g *group) beyondTotal(n uint64) bool { return g.Total > 0 && n >= uint64(g.Total) }

// newCall returns the group's nth request.
func (g *group) newCall(n uint64, by *client, due time.Time, stage int) *call {
	index, pick := g.mixer.deal(n)
	op := g.operations[index]
	return &call{
		group: g, client: by, op: op, series: op.series[stage],
		pick: pick, due: due, deadline: g.deadline(due),
	}
}

// deadline is the group's timeout after due, or the end of the drain if that is sooner.
func (g *group) deadline(due time.Time) time.Time {
	if end := due.Add(g.Timeout); !end.After(g.engine.drained) {
		return end
	}
	return g.engine.drained
}

func (g *group) admit(c *call) {
	g.outstanding.Add(1)
	c.tokenReady, c.tokenTaken = c.client.reserve(c.deadline)
}

// checkCredentials stops the run when the server has answered the group with nothing but 401 for a while.
func (g *group) checkCredentials(got reply) {
	if got.failure == nil || got.failure.cause != CauseUnauthorized {
		if got.header != nil && g.refusedSince.Load() != 0 {
			g.refusedSince.Store(0)
		}
		return
	}
	now := int64(g.engine.clock.now())
	if g.refusedSince.CompareAndSwap(0, now) {
		return
	}
	if since := g.refusedSince.Load(); since != 0 && time.Duration(now-since) >= unauthorizedPatience {
		g.engine.abort(fmt.Errorf("%w: the server has refused those of clients %q for %s; log in again and rerun",
			errCredentialsLost, g.Name, unauthorizedPatience))
	}
}
