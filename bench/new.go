package bench

import (
	"os"
	"runtime"
	"slices"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// NewResult returns a result, with no runs yet, for this host.
func NewResult(version string, target Target, profile *profiles.Profile) *Result {
	name, _ := os.Hostname() // a host without a name is still a host
	return &Result{
		APIVersion: profiles.APIVersion, Kind: resultKind,
		Tool:   Tool{Name: "kubectl-cpload", Version: version},
		Host:   Host{Name: name, OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.GOMAXPROCS(0)},
		Target: target, Profile: *profile.Redacted(),
		Overrides: map[string]string{}, Runs: []result.Run{}, Thresholds: []Check{},
	}
}

// Add appends a run and judges the thresholds again, unless it is only a shard.
func (r *Result) Add(run result.Run) {
	r.Runs = append(r.Runs, run)
	if !r.isShard() {
		r.Thresholds = judge(r.Profile.Spec.Thresholds, r.Runs)
	}
}

// Valid reports whether every run was complete, and so can be relied on.
func (r *Result) Valid() bool {
	return !slices.ContainsFunc(r.Runs, func(run result.Run) bool { return run.Status != result.Complete })
}

// Outcome is the one thing that matters most about a result.
type Outcome string

// The outcomes, from the one that outranks all others.
const (
	Interrupted      Outcome = "interrupted"
	Incomplete       Outcome = "incomplete"
	FellBehind       Outcome = "fell-behind"
	ThresholdFailed  Outcome = "threshold-failed"
	NothingSucceeded Outcome = "nothing-succeeded"
	Passed           Outcome = "passed"
)

// Outcome sums up all the runs.
func (r *Result) Outcome() Outcome {
	anyRun := func(is func(result.Run) bool) bool { return slices.ContainsFunc(r.Runs, is) }
	switch {
	case anyRun(func(run result.Run) bool { return run.Status == result.Interrupted }):
		return Interrupted
	case anyRun(func(run result.Run) bool { return run.HasWarning(result.WarnWorkerLost) }):
		return Incomplete
	case anyRun(func(run result.Run) bool { return run.HasWarning(result.WarnFellBehind) }):
		return FellBehind
	case slices.ContainsFunc(r.Thresholds, func(c Check) bool { return !c.Passed }):
		return ThresholdFailed
	case anyRun(func(run result.Run) bool { return run.Status == result.Invalid }):
		return NothingSucceeded
	}
	return Passed
}
