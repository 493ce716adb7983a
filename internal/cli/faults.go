package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/load"
)

// faultLog runs a core's faults beside the load, and puts them on the run's timeline.
type faultLog struct {
	schedule []core.Fault
	began    time.Time
	lasted   time.Duration
	stop     context.CancelFunc // nil until start
	running  sync.WaitGroup

	// These are read once running is done.
	events   []load.Event
	warnings []load.Warning
}

func (l *faultLog) start(ctx context.Context, server *core.Server) {
	if len(l.schedule) == 0 {
		return
	}
	ctx, l.stop = context.WithCancel(ctx)
	l.began = time.Now()
	l.running.Go(func() {
		server.RunFaults(ctx, func(event core.FaultEvent) {
			switch {
			case ctx.Err() != nil: // the run is over, and this is only the repair
			case event.Err != nil:
				l.warnings = append(l.warnings, load.Warning{Code: "fault-failed", Message: describeFault(event)})
			default:
				l.events = append(l.events, load.Event{AtSeconds: time.Since(l.began).Seconds(), Kind: string(event.Action), Text: event.Text, EndsWatches: slices.Contains([]string{"close-watches", "expire-history", "stop-member"}, string(event.Action))})
			}
		})
	})
}

// end undoes the faults under way.
func (l *faultLog) end() {
	if l.stop != nil {
		l.lasted = time.Since(l.began)
		l.stop()
		l.running.Wait()
	}
}

func (l *faultLog) record(run *load.Run) {
	if l.stop == nil || run == nil {
		return
	}
	for _, fault := range l.schedule {
		if fault.At > l.lasted {
			l.warnings = append(l.warnings, load.Warning{
				Code: "fault-not-reached", Message: fmt.Sprintf("the run ended before the fault %s at %s; lengthen it, or move the fault", fault.Action, fault.At),
			})
		}
	}
	run.Warnings = append(run.Warnings, l.warnings...)
	run.Events = append(run.Events, l.events...)
	slices.SortStableFunc(run.Events, func(a, b load.Event) int { return cmp.Compare(a.AtSeconds, b.AtSeconds) })
}

func describeFault(event core.FaultEvent) string {
	if event.Err != nil {
		return event.Text + ": " + event.Err.Error()
	}
	return event.Text
}
