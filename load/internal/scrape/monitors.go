package scrape

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Monitors follow every replica of a run at once. Call Open, Begin, Finish and Fill, in that order.
type Monitors []*monitor

// NewMonitors follows each of the replicas or, without any, the server. It sends nothing.
func NewMonitors(server *kube.Client, replicas []*kube.Client, stages schedule.Schedule, options Options) (all Monitors) {
	if len(replicas) == 0 {
		return Monitors{newMonitor(server, stages, options)}
	}
	for i, replica := range replicas {
		own := options
		own.ProfilePrefix += "-endpoint" + strconv.Itoa(i)
		all = append(all, newMonitor(replica, stages, own))
		all[i].endpoint = replica.Server
	}
	return all
}

// each keeps a replica that hangs from delaying the others' readings.
func (all Monitors) each(step func(*monitor)) {
	var steps sync.WaitGroup
	for _, m := range all {
		steps.Go(func() { step(m) })
	}
	steps.Wait()
}

// Open takes the readings with which the first stage starts.
func (all Monitors) Open(ctx context.Context) { all.each(func(m *monitor) { m.open(ctx) }) }

// Begin follows the stages from start.
func (all Monitors) Begin(ctx context.Context, start time.Time) {
	for _, m := range all {
		m.begin(ctx, start)
	}
}

// Finish closes the stage in which the load ended. early says that this was before the last one's end.
func (all Monitors) Finish(ctx context.Context, early bool) {
	all.each(func(m *monitor) { m.finish(ctx, early) })
}

// Fill adds the figures, and the warnings about them, to run.
func (all Monitors) Fill(run *result.Run) {
	for _, m := range all {
		m.fill(run)
	}
}
