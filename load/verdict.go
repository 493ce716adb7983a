package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// maxLateness is the schedule p99 above which the figures describe the generator, not the target.
	maxLateness = 100 * time.Millisecond
	// namingPatience bounds the look-up of FlowSchemas, which must not hold back the result.
	namingPatience = 3 * time.Second
)

func newRun() *Run {
	return &Run{
		Status: Complete, Warnings: []Warning{}, Stages: []StageSpan{}, Series: []Series{}, Watches: []WatchStats{}, Behaviours: []BehaviourStats{},
		FlowControl: []FlowStats{}, Causes: []CauseDetail{}, Pools: []PoolStats{}, Events: []Event{}, Server: []ServerStage{}, Workers: []Worker{},
	}
}

// result assembles the Run, and decides whether it can be relied on.
func (s *Session) result(ctx context.Context, e *engine, end ending) *Run {
	run := newRun()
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
	sortSeries(run.Series, s.plan.profile)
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
	slices.SortStableFunc(run.Events, func(a, b Event) int { return cmp.Compare(a.AtSeconds, b.AtSeconds) })
	for _, set := range s.sets {
		if set.pool != nil {
			run.Pools = append(run.Pools, set.pool.stats())
		}
	}
	if !s.plan.options.Shard.hosted() {
		s.nameFlows(ctx, run)
	}
	s.witness.fill(run, e.recorder)
	if judge(run, e.recorder, end.cause); end.cause == nil && !s.part.shared {
		run.requireSuccess()
	}
	run.Findings = Diagnose(s.plan.profile, run)
	return run
}

// sortSeries follows the profile. A behaviour's series, which arise in any order, come after the group's requests.
func sortSeries(series []Series, profile *profiles.Profile) {
	type entry struct {
		clients, objects string
		verb             profiles.Verb
	}
	stages, groups, entries := map[string]int{}, map[string]int{}, map[entry]int{}
	for i, stage := range profile.Spec.Stages {
		stages[stage.Name] = i
	}
	for i, g := range profile.Spec.Clients {
		groups[g.Name] = i
		for j, r := range slices.Backward(g.Requests) {
			entries[entry{g.Name, r.Objects, r.Verb}] = j - len(g.Requests)
		}
	}
	slices.SortFunc(series, func(a, b Series) int {
		return cmp.Or(stages[a.Stage]-stages[b.Stage], groups[a.Clients]-groups[b.Clients],
			entries[entry{a.Clients, a.Objects, a.Verb}]-entries[entry{b.Clients, b.Objects, b.Verb}],
			cmp.Compare(a.Objects, b.Objects), cmp.Compare(a.Verb, b.Verb))
	})
}

func (r *Run) warn(code, format string, args ...any) {
	r.Warnings = append(r.Warnings, Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

// HasWarning reports whether the run has a warning with the code.
func (r *Run) HasWarning(code string) bool {
	return slices.ContainsFunc(r.Warnings, func(w Warning) bool { return w.Code == code })
}

func judge(run *Run, r *recorder, cutShort error) {
	totals := run.Totals
	if r.serverWarnings > 0 {
		run.warn("server-warning", "%d responses carried a warning, the first: %s", r.serverWarnings, r.serverWarning)
	}
	if shed := totals.UnsentBy[unsentBacklog]; shed > 0 {
		run.warn("backlog-shed", "%d requests were shed from a full backlog and are in no percentile", shed)
	}
	if pool := totals.Latency.Pool; pool.MeanMs > totals.Latency.Total.MeanMs/20 {
		run.warn("too-few-objects", "writes waited for a free object, which held the load back and is %.0f%% of the latency; raise the set's count or pool",
			100*pool.MeanMs/totals.Latency.Total.MeanMs)
	}
	late := max(r.lateness.p99(), time.Duration(totals.Latency.Schedule.P99Ms*float64(time.Millisecond)))
	if late > maxLateness {
		run.Status = Invalid
		run.warn(WarnFellBehind, "the generator fell behind: its own lateness has a p99 of %s, over %s; lower the load or give it more CPU",
			late.Round(time.Millisecond), maxLateness)
	}
	switch {
	case errors.Is(cutShort, errCredentialsLost):
		run.Status = Invalid
		run.warn("unauthorized", "%s", cutShort)
	case errors.Is(cutShort, errStopped):
		run.Status = Invalid
		run.warn("stopped", "%s", cutShort)
	case cutShort != nil:
		run.Status = Interrupted
	}
}

// requireSuccess is for a whole run: a shard may have had nothing to do.
func (r *Run) requireSuccess() {
	watchesOnly := r.Totals.Offered == 0 && slices.ContainsFunc(r.Watches, func(w WatchStats) bool { return w.Opened > 0 })
	if r.Totals.Succeeded == 0 && !watchesOnly {
		r.Status = Invalid
		r.warn(WarnNothingSucceeded, "none of the %d requests succeeded", r.Totals.Offered)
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
		run.warn("apf-exempt", "clients %s bypass Priority and Fairness, so they are never queued or rejected as ordinary users are; "+
			"give them an identity with `as`, or pass --as", strings.Join(slices.Compact(exempt), ", "))
	}
}
