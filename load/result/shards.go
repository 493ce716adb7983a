package result

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

// MaxShards is the most processes that can share a run.
const MaxShards = 1000

// Shard is one process's part of a run that Count processes share. Client n of each
// group belongs to shard n % Count, with its arrivals and its watches.
type Shard struct {
	// Index counts from 0.
	Index int `json:"index"`
	Count int `json:"count"`
	// RunID is that of the session from load.Plan.NewHost, which has made the objects and
	// granted the rights; the load then starts when the host says.
	RunID string `json:"-"`
	// StartAt takes the place of RunID when there is no such session. Shard 0 then
	// makes and removes the objects, and all must have the same profile, Count and StartAt.
	StartAt time.Time `json:"-"`
}

// Worker is the health of one of the processes that shared a run.
type Worker struct {
	Index int `json:"index"`
	// Status is that of its own run, or Lost.
	Status Status `json:"status"`
	// Message says what went wrong, if anything did.
	Message  string `json:"message"`
	Offered  int64  `json:"offered"`
	Attempts int64  `json:"attempts"`
	// ScheduleP99Ms is its own lateness. CPUSeconds is what it used in the load, of its CPUs.
	ScheduleP99Ms float64 `json:"scheduleP99Ms"`
	CPUSeconds    float64 `json:"cpuSeconds"`
	CPUs          int     `json:"cpus"`
}

// Lost is the status of a worker from which no run came.
const Lost Status = "lost"

// Part is what came back from one shard: a run, the reason that there is none, or both.
type Part struct {
	Run     *Run
	Problem string
}

// Merge is Add and then Finish.
func Merge(profile *profiles.Profile, host *Run, parts []Part) *Run {
	whole := Add(host, parts)
	whole.Finish(profile)
	return whole
}

// Add adds up the shards of one run, given in order. host, if not nil, is the run of the process
// that coordinated them, which brings the server's figures. A part with a problem makes the run invalid.
func Add(host *Run, parts []Part) *Run {
	var runs []Run
	for _, part := range parts {
		if part.Run != nil {
			runs = append(runs, *part.Run)
		}
	}
	whole := sum(runs, sideBySide)
	whole.Warnings = []Warning{}
	interrupted := slices.ContainsFunc(runs, func(run Run) bool { return run.Status == Interrupted })
	if host != nil {
		whole.ID, whole.StartedAt, whole.Server = host.ID, host.StartedAt, host.Server
		whole.Warnings = append(whole.Warnings, host.Warnings...)
		whole.Events = append(whole.Events, host.Events...)
		whole.Aborted, interrupted = cmp.Or(whole.Aborted, host.Aborted), host.Status == Interrupted
	}
	for i, part := range parts {
		if part.Run != nil && part.Run.Status == Interrupted && !interrupted && whole.Aborted == nil {
			part.Problem = cmp.Or(part.Problem, "it was stopped before the end")
		}
		whole.addWorker(i, part)
	}
	if interrupted {
		whole.Status = Interrupted
	}
	return whole
}

func (r *Run) addWorker(index int, part Part) {
	w := Worker{Index: index, Status: Lost, Message: part.Problem}
	if run := part.Run; run != nil {
		w.Status, w.Offered, w.Attempts, w.ScheduleP99Ms = run.Status, run.Totals.Offered, run.Totals.Attempts, run.Totals.Latency.Schedule.P99Ms
		if g := run.Generator; g != nil {
			w.CPUSeconds, w.CPUs = g.CPUSeconds, g.CPUs
			// The diagnosis asks whether any generator was saturated.
			if busiest := r.Generator; busiest == nil || g.CPUSeconds*float64(busiest.CPUs) > busiest.CPUSeconds*float64(g.CPUs) {
				r.Generator = g
			}
		}
		for _, warning := range run.Warnings {
			if warning.Code == WarnFellBehind {
				w.Message = cmp.Or(w.Message, "it fell behind")
			}
			if slices.Contains(invalidating, warning.Code) {
				warning.Message = fmt.Sprintf("worker %d: %s", index, warning.Message)
			}
			r.Warn(warning.Code, "%s", warning.Message)
		}
	}
	if part.Run == nil || part.Problem != "" {
		r.Warn(WarnWorkerLost, "worker %d: %s; the figures lack some or all of its load", index, cmp.Or(part.Problem, "no result came"))
	}
	r.Workers = append(r.Workers, w)
}
