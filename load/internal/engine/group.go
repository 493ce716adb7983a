package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// A group's backlog, its requests that are due and have not ended, holds five
	// seconds of its peak rate, within these bounds. Arrivals beyond it are shed.
	minBacklog, maxBacklog = 10_000, 100_000
	// unauthorizedTimeout gives a credential plugin, which a 401 prompts, time to refresh.
	unauthorizedTimeout = 5 * time.Second
)

// group is the running form of a profile's group of clients.
type group struct {
	profiles.Group
	engine *Engine
	agent  string
	// clients has nil for those that part leaves to other processes, and own has the rest.
	clients, own []*simulatedClient
	part         shard.Part
	operations   []*operation
	mixer        mixer
	seed         uint64
	// stages is the engine's, at level zero wherever the group sends nothing.
	stages     schedule.Schedule
	watchers   []*watch.Watcher
	watchStats *watch.Group
	behaviours []*behaviour
	metered    turnstile

	arrivals    atomic.Uint64
	outstanding atomic.Int64
	// ended is when the group had offered its total, on the run's clock; zero until then.
	ended atomic.Int64
	// refusedSince is when the current run of 401s began, on the session's clock; zero outside one.
	refusedSince atomic.Int64
	// downgraded says that a connection is not HTTP/2.
	downgraded atomic.Bool
}

func (g *group) watches() bool {
	return len(g.watchers) > 0 || slices.ContainsFunc(g.behaviours, func(b *behaviour) bool { return b.Watches > 0 })
}

// begin starts the group's load. arrivals is done when it has no more to offer, and calls when the rest of its work has ended.
func (g *group) begin(arrivals, calls *sync.WaitGroup) {
	for _, b := range g.behaviours {
		calls.Go(b.run)
	}
	arrivals.Go(func() {
		if g.Rate > 0 {
			g.openLoop(calls)
		} else {
			g.closedLoop()
		}
		if g.Total > 0 && g.spent() {
			g.ended.Store(int64(time.Since(g.engine.start)))
		}
	})
}

func (g *group) openLoop(calls *sync.WaitGroup) {
	e := g.engine
	backlog := int64(min(max(5*float64(g.Rate)*g.stages.Peak(), minBacklog), maxBacklog))
	pace := newPacer(g.stages, float64(g.Rate), g.Arrivals, g.seed)
	workers := &workerPool{running: calls, next: make(chan *call)}
	defer close(workers.next)
	var stageEnd time.Duration // of the latest arrival's stage
	for {
		offset, stage, ok := pace.next()
		if !ok {
			// A total is timed until the next arrival would be due. With none to come, it has taken the whole stage.
			if g.spent() {
				e.sleep(e.interrupted, e.at(stageEnd))
			}
			return
		}
		stageEnd = g.stages[stage].End()
		// Every process follows the whole group's arrivals, and takes those of its own clients.
		n, due := g.arrivals.Add(1)-1, e.at(offset)
		by := g.clients[n%uint64(len(g.clients))]
		if by == nil {
			continue
		}
		if !e.sleep(e.interrupted, due) || g.beyondTotal(n) {
			return
		}
		c := g.newCall(n, by, due, stage)
		c.ahead = pace.ahead
		if full := g.outstanding.Load() >= backlog; full {
			g.outstanding.Add(1)
			c.finish(record.Outcome{Unsent: result.UnsentBacklog})
			continue
		}
		c.admit()
		workers.start(c)
	}
}

func (g *group) closedLoop() {
	count := schedule.Slots(g.Group, g.stages.Peak())
	share := g.part.Among(count)
	var slots sync.WaitGroup
	for slot := range count {
		if share.Owns(slot) {
			slots.Go(func() { g.fillSlot(slot, share) })
		}
	}
	slots.Wait()
}

// fillSlot keeps one request in flight whenever the level calls for this slot.
func (g *group) fillSlot(slot int, share shard.Part) {
	e := g.engine
	needed := (float64(slot) + 0.5) / float64(g.Concurrency)
	for free := time.Duration(0); ; {
		offset, stage, ok := g.stages.NextAtLevel(free, needed)
		due := e.start.Add(offset)
		if !ok || offset > free && !e.sleep(e.interrupted, due) || e.cutShort() {
			return
		}
		turn := int(g.arrivals.Add(1) - 1)
		n := uint64(share.Nth(turn))
		if g.beyondTotal(n) {
			return
		}
		c := g.newCall(n, g.own[turn%len(g.own)], due, stage)
		c.admit()
		free = c.run()
	}
}

// spent reports whether the group has no more requests to offer, whatever time is left.
func (g *group) spent() bool { return len(g.Requests) == 0 || g.beyondTotal(g.arrivals.Load()) }

func (g *group) beyondTotal(n uint64) bool { return g.Total > 0 && n >= uint64(g.Total) }

// endedAt is when the group had offered its total, or else never.
func (g *group) endedAt() time.Duration { return time.Duration(cmp.Or(g.ended.Load(), math.MaxInt64)) }

// newCall returns the group's nth request.
func (g *group) newCall(n uint64, by *simulatedClient, due time.Time, stage int) *call {
	index, pick := g.mixer.deal(n)
	op := g.operations[index]
	return &call{
		group: g, client: by, op: op, pick: pick, verb: op.Verb, objects: op.Subject(),
		series: op.series[stage], due: due, deadline: g.deadline(due), waitsForAnswers: g.Rate == 0,
	}
}

// deadline is the group's timeout after due, or the end of the drain if that is sooner.
func (g *group) deadline(due time.Time) time.Time {
	if end := due.Add(g.Timeout); !end.After(g.engine.drained) {
		return end
	}
	return g.engine.drained
}

// checkCredentials stops the run when the server has answered the group with nothing but 401 for a while.
func (g *group) checkCredentials(reply *client.Reply) {
	if reply.Failure == nil || reply.Failure.Cause != result.CauseUnauthorized {
		if reply.Code != 0 && g.refusedSince.Load() != 0 {
			g.refusedSince.Store(0)
		}
		return
	}
	now := int64(g.engine.clock.Now())
	if g.refusedSince.CompareAndSwap(0, now) {
		return
	}
	if since := g.refusedSince.Load(); since != 0 && time.Duration(now-since) >= unauthorizedTimeout {
		g.engine.abort(stopError{result.WarnUnauthorized, fmt.Sprintf(
			"the credentials stopped working: the server has refused those of clients %q for %s; log in again and rerun", g.Name, unauthorizedTimeout)})
	}
}
