package bench

import (
	"encoding/json"
	"os"
	"runtime"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Result is the document that a run saves. No slice or map in it is nil.
type Result struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Tool       Tool   `json:"tool"`
	Host       Host   `json:"host"`
	Target     Target `json:"target"`
	// Profile is what ran: overrides are applied, and Secrets' values are left out.
	Profile profiles.Profile `json:"profile"`
	// Overrides holds the flags that changed the profile, by name.
	Overrides map[string]string `json:"overrides"`
	// Labels are the user's own. They name a side of a comparison, or a point of a trend.
	Labels map[string]string `json:"labels,omitempty"`
	// Quick marks the answer to a quick question, whose summary is short.
	Quick      bool         `json:"quick,omitempty"`
	Runs       []result.Run `json:"runs"`
	Thresholds []Check      `json:"thresholds"`
}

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
	switch own := checkRun(&r.Profile, run); {
	case len(r.Runs) == 1:
		r.Thresholds = own
	case slices.EqualFunc(r.Thresholds, own, func(a, b Check) bool { return a.Name == b.Name }):
		r.Thresholds = worstChecks(r.Thresholds, own)
	default: // the earlier runs were not judged by these thresholds
		r.Thresholds = checkRuns(&r.Profile, r.Runs)
	}
}

// Valid reports whether every run was complete, and so can be relied on.
func (r *Result) Valid() bool {
	return !slices.ContainsFunc(r.Runs, func(run result.Run) bool { return run.Status != result.Complete })
}

// isShard reports whether r holds only a part of its load, on which nothing can be judged.
func (r *Result) isShard() bool { return len(r.Runs) > 0 && r.Runs[0].Shard != nil }

// Tool identifies the build that measured.
type Tool struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Host describes the machine that generated the load.
type Host struct {
	Name string `json:"name"`
	OS   string `json:"os"`
	Arch string `json:"arch"`
	CPUs int    `json:"cpus"`
}

// TargetKind tells a real cluster from the bundled core.
type TargetKind string

// The kinds of target.
const (
	Cluster TargetKind = "cluster"
	Core    TargetKind = "core"
)

// Target describes what was loaded.
type Target struct {
	Kind      TargetKind `json:"kind"`
	Context   string     `json:"context"`
	Server    string     `json:"server"`
	Version   string     `json:"version"`
	User      string     `json:"user"`
	Namespace string     `json:"namespace"`
	// Modelled is set when the core slept a set time in place of real work.
	Modelled bool `json:"modelled"`
	// Core holds the core's settings as a CoreConfig document.
	Core json.RawMessage `json:"core,omitempty"`
}

// Unit is what a Check's figures are in.
type Unit = figure.Unit

// The units.
const (
	Milliseconds = figure.Milliseconds
	Percent      = figure.Percentage
	Count        = figure.Number
	Bytes        = figure.Bytes
	PerSecond    = figure.PerSecond
)

// Check is one limit of one threshold, judged. It must hold in every run, and
// shows the worst of them.
type Check struct {
	// Name reads like "p99 <= 1s (clients controllers, class mutating)". Only the Limit of "achieved" is a least value.
	Name   string `json:"name"`
	Metric string `json:"metric"`
	// Timing is that of a behaviour or an await, if Metric is a percentile of one.
	Timing   string  `json:"timing,omitempty"`
	Unit     Unit    `json:"unit"`
	Limit    float64 `json:"limit"`
	Observed float64 `json:"observed"`
	// Unbounded says that the figure falls among things that never ended, which fails the check. Observed is then only a floor.
	Unbounded bool `json:"unbounded,omitempty"`
	// Samples is zero when nothing matched, which fails the check.
	Samples int64 `json:"samples"`
	Passed  bool  `json:"passed"`
	// Note explains a failure that the figures alone do not.
	Note string `json:"note"`
}
