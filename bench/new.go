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

// Add appends a run and brings the Thresholds up to date, unless it is only a shard.
func (r *Result) Add(run result.Run) {
	r.Runs = append(r.Runs, run)
	if r.isShard() {
		return
	}
	limits := r.Profile.Spec.Thresholds
	switch own := checkRun(limits, run); {
	case len(r.Runs) == 1:
		r.Thresholds = own
	case slices.EqualFunc(r.Thresholds, own, func(a, b Check) bool { return a.Name == b.Name }):
		r.Thresholds = worstChecks(r.Thresholds, own)
	default: // the earlier runs were not judged by these thresholds
		r.Thresholds = checkRuns(limits, r.Runs)
	}
}

// Valid reports whether every run was complete, and so can be relied on.
func (r *Result) Valid() bool {
	return !slices.ContainsFunc(r.Runs, func(run result.Run) bool { return run.Status != result.Complete })
}
