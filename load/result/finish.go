package result

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/profiles"
)

// The warning codes that make a run invalid.
const (
	// WarnWorkerLost says that a process did not send, or did not report, its part of the load.
	WarnWorkerLost = "worker-lost"
	// WarnUnauthorized says that the credentials stopped working, and WarnStopped that something else ended the load.
	WarnUnauthorized     = "unauthorized"
	WarnStopped          = "stopped"
	WarnFellBehind       = "generator-behind"
	WarnNothingSucceeded = "nothing-succeeded"
)

// The warning codes that leave a run valid, but say that its figures show less than they seem to.
const (
	// WarnRunsMissing, on a result's last run, says that fewer runs were made than were asked for.
	WarnRunsMissing     = "runs-missing"
	WarnStall           = "stall"
	WarnTwoLeaders      = "two-leaders"
	WarnIdleEndpoint    = "idle-endpoint"
	WarnObjectsVanished = "objects-vanished"
	WarnWritesIgnored   = "writes-ignored"
)

// invalidating starts with the reason that explains the most.
var invalidating = []string{WarnWorkerLost, WarnUnauthorized, WarnStopped, WarnFellBehind, WarnNothingSucceeded}

// MaxLateness is the generator's own lateness, as a p99, above which the figures describe it and not the target.
const MaxLateness = 100 * time.Millisecond

// New returns a complete run that has measured nothing yet.
func New() *Run {
	return &Run{
		Status: Complete, Stages: []StageSpan{}, Warnings: []Warning{}, Totals: MergeStats(), Series: []Series{}, Watches: []WatchStats{},
		Behaviours: []BehaviourStats{}, FlowControl: []FlowStats{}, Causes: []CauseDetail{}, Pools: []PoolStats{},
		Timeline: []Interval{}, Events: []Event{}, Server: []ServerStage{}, Findings: []Finding{}, Workers: []Worker{},
	}
}

// Warn adds a warning, unless the run has that very one.
func (r *Run) Warn(code, format string, args ...any) {
	if warning := (Warning{code, fmt.Sprintf(format, args...)}); !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// HasWarning reports whether the run has a warning with the code.
func (r *Run) HasWarning(code string) bool {
	return slices.ContainsFunc(r.Warnings, func(w Warning) bool { return w.Code == code })
}

// WhyInvalid returns the warning that best explains why the figures cannot be relied on, if any does.
func (r *Run) WhyInvalid() (Warning, bool) {
	for _, code := range invalidating {
		if i := slices.IndexFunc(r.Warnings, func(w Warning) bool { return w.Code == code }); i >= 0 {
			return r.Warnings[i], true
		}
	}
	return Warning{}, false
}

// Finish draws the conclusions from a run's figures and warnings: it orders them, decides
// whether the run is valid, and diagnoses it. Call it once everything has been added.
func (r *Run) Finish(profile *profiles.Profile) {
	sortSeries(r.Series, profile)
	slices.SortStableFunc(r.Events, func(a, b Event) int { return cmp.Compare(a.AtSeconds, b.AtSeconds) })
	if r.Shard == nil { // a shard has only a part of the evidence, and may have had nothing to do
		r.warnOfFigures(profile)
	}
	r.fitServer()
	if _, invalid := r.WhyInvalid(); invalid && r.Status != Interrupted {
		r.Status = Invalid
	}
	r.Findings = Diagnose(profile, r)
}

func (r *Run) warnOfFigures(profile *profiles.Profile) {
	totals := r.Totals
	if shed := totals.UnsentBy[UnsentBacklog]; shed > 0 {
		r.Warn("backlog-shed", "%d requests were shed from a full backlog and are in no percentile", shed)
	}
	if pool := totals.Latency.Pool; pool.MeanMs > totals.Latency.Total.MeanMs/20 {
		r.Warn("too-few-objects", "writes waited for a free object, which held the load back and is %.0f%% of the latency; raise the set's count or pool",
			100*pool.MeanMs/totals.Latency.Total.MeanMs)
	}
	r.warnOfStalls(profile)
	watchesOnly := totals.Offered == 0 && slices.ContainsFunc(r.Watches, func(w WatchStats) bool { return w.Opened > 0 })
	cutShort := r.Status == Interrupted || r.HasWarning(WarnWorkerLost) || r.HasWarning(WarnUnauthorized) || r.HasWarning(WarnStopped)
	if totals.Succeeded == 0 && !watchesOnly && !cutShort {
		r.Warn(WarnNothingSucceeded, "none of the %d requests succeeded", totals.Offered)
	}
}

// warnOfStalls says what a closed loop's percentiles hide: it sends nothing while it waits, so a long stall leaves few samples.
func (r *Run) warnOfStalls(profile *profiles.Profile) {
	const leastStallMs, timesUsual = 500, 10
	for _, g := range profile.Spec.Clients {
		var longest float64
		for _, s := range r.Series {
			if h := s.Latency.Total; s.Clients == g.Name && g.Concurrency > 0 && h.MaxMs >= max(leastStallMs, timesUsual*h.P90Ms) {
				longest = max(longest, h.MaxMs)
			}
		}
		if longest > 0 {
			r.Warn(WarnStall, "clients %q waited up to %s for one answer; a closed loop sends nothing meanwhile, so the table counts that as one request, "+
				"and a threshold by its length", g.Name, figure.Millis(longest))
		}
	}
}

// Check refuses a run that no version of cpload writes, so that nothing false is shown from it.
func (r *Run) Check() error {
	if !slices.Contains([]Status{Complete, Interrupted, Invalid}, r.Status) {
		return fmt.Errorf("it has the unknown status %.40q", r.Status)
	}
	if s := r.Shard; s != nil && (s.Index < 0 || s.Index >= s.Count || s.Count > MaxShards) {
		return fmt.Errorf("there is no shard %d of %d", s.Index, s.Count)
	}
	var offered int64
	for _, s := range r.Series {
		offered += s.Offered
	}
	if t := r.Totals; t.Offered != t.Succeeded+t.Failed+t.Unsent || t.Offered != offered || min(t.Succeeded, t.Failed, t.Unsent) < 0 {
		return errors.New("its counts do not add up")
	}
	if i := slices.IndexFunc(r.Causes, func(c CauseDetail) bool { return c.Codes == nil }); i >= 0 {
		return fmt.Errorf("its cause %.40q has no codes", r.Causes[i].Cause)
	}
	return nil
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
			entries[entry{g.Name, r.Subject(), r.Verb}] = j - len(g.Requests)
		}
	}
	slices.SortFunc(series, func(a, b Series) int {
		return cmp.Or(stages[a.Stage]-stages[b.Stage], groups[a.Clients]-groups[b.Clients],
			entries[entry{a.Clients, a.Objects, a.Verb}]-entries[entry{b.Clients, b.Objects, b.Verb}],
			cmp.Compare(a.Objects, b.Objects), cmp.Compare(a.Verb, b.Verb))
	})
}
