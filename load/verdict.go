package load

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// namingPatience bounds the look-up of FlowSchemas, which must not hold back the result.
	namingPatience = 3 * time.Second
)

// result assembles the Run, and decides whether it can be relied on.
func (s *Session) result(ctx context.Context, e *engine, end ending) *Run {
	run := result.New()
	run.ID, run.StartedAt, run.Warnings = s.id, e.clock.origin.UTC(), append(run.Warnings, s.plan.Notes...)
	if shard := s.plan.options.Shard; shard != nil {
		run.Shard = &Shard{Index: shard.Index, Count: shard.Count}
	}
	if !e.start.IsZero() {
		run.StartedAt = e.start.UTC()
	}
	var measured time.Duration
	for _, stage := range e.stages {
		if spent := min(stage.end(), end.loaded) - stage.start; spent > 0 {
			run.Stages = append(run.Stages, StageSpan{stage.Name, stage.Measure, stage.start.Seconds(), spent.Seconds()})
			if stage.Measure {
				measured += spent
			}
		}
	}
	run.MeasuredSeconds = measured.Seconds()
	e.recorder.fill(run, end.elapsed)
	if end.elapsed == 0 {
		run.Timeline = []Interval{}
	}
	for _, wg := range e.watches {
		run.Watches = append(run.Watches, wg.result())
	}
	for _, g := range e.groups {
		for _, b := range g.behaviours {
			b.fill(run)
		}
	}
	for _, set := range s.sets {
		if set.pool != nil {
			run.Pools = append(run.Pools, set.pool.stats())
		}
	}
	if !hosted(s.plan.options.Shard) {
		s.nameFlows(ctx, run)
	}
	s.witness.fill(run, e.recorder)
	judge(run, e.recorder, end.cause)
	if s.part.index != hostOnly {
		run.Finish(s.plan.profile)
	}
	return run
}

func judge(run *Run, r *recorder, cutShort error) {
	totals := run.Totals
	if r.serverWarnings > 0 {
		run.Warn("server-warning", "%d responses carried a warning, the first: %s", r.serverWarnings, r.serverWarning)
	}
	late := max(r.lateness.Percentile(99), time.Duration(totals.Latency.Schedule.P99Ms*float64(time.Millisecond)))
	if late > result.MaxLateness {
		run.Status = Invalid
		run.Warn(WarnFellBehind, "the generator fell behind: its own lateness has a p99 of %s, over %s; lower the load or give it more CPU",
			late.Round(time.Millisecond), result.MaxLateness)
	}
	switch {
	case errors.Is(cutShort, errCredentialsLost):
		run.Status = Invalid
		run.Warn("unauthorized", "%s", cutShort)
	case errors.Is(cutShort, errStopped):
		run.Status = Invalid
		run.Warn("stopped", "%s", cutShort)
	case cutShort != nil:
		run.Status = Interrupted
	}
}

// nameFlows replaces the UIDs in response headers with names, where the user may list them.
func (s *Session) nameFlows(ctx context.Context, run *Run) {
	if len(run.FlowControl) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), namingPatience)
	defer cancel()
	names := map[string]string{}
	for _, name := range []string{"flowschemas", "prioritylevelconfigurations"} {
		r := resource{APIResource: metav1.APIResource{Name: name, Group: "flowcontrol.apiserver.k8s.io", Version: "v1"}}
		_ = s.admin.list(ctx, r.collection(""), nil, func(page metadataPage) bool { // without names, the UIDs stay
			for _, item := range page.Items {
				names[string(item.UID)] = item.Name
			}
			return true
		})
	}
	var exempt []string
	for i := range run.FlowControl {
		flow := &run.FlowControl[i]
		flow.FlowSchema = cmp.Or(names[flow.FlowSchema], flow.FlowSchema)
		flow.PriorityLevel = cmp.Or(names[flow.PriorityLevel], flow.PriorityLevel)
		if flow.PriorityLevel == "exempt" {
			exempt = append(exempt, strconv.Quote(flow.Clients))
		}
	}
	if len(exempt) > 0 {
		run.Warn("apf-exempt", "clients %s bypass Priority and Fairness, so they are never queued or rejected as ordinary users are; "+
			"give them an identity with `as`, or pass --as", strings.Join(slices.Compact(exempt), ", "))
	}
}

// Gather is Merge for a host, whose own Run brings the server's figures. It also
// names the FlowSchemas, which the shards have no right to list.
func (s *Session) Gather(ctx context.Context, own *Run, parts []Part) *Run {
	run := result.Merge(s.plan.profile, own, parts)
	s.nameFlows(ctx, run)
	run.Findings = Diagnose(s.plan.profile, run)
	return run
}
