package bench

import "github.com/cpload/kubectl-cpload/load/result"

// Document is what a command saves, and Read opens: a *Result, a *Comparison, a
// *Search or a *Sweep. No slice or map in one is nil.
type Document interface {
	// Outcome decides the exit code of the command that made the document. [Why] gives the reason.
	Outcome() Outcome
	rule() ruling
}

// Verdict is what a comparison concludes, of one gate or of all.
type Verdict string

// The verdicts. NoVerdict means that the difference is only shown.
const (
	Regressed       Verdict = "regressed"
	WithinTolerance Verdict = "within-tolerance"
	Inconclusive    Verdict = "inconclusive"
	NoVerdict       Verdict = "none"
)

// Comparison judges a candidate's runs against a base's.
type Comparison struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Verdict    Verdict `json:"verdict"`
	// Strict says that anything but WithinTolerance counts as a failure.
	Strict bool `json:"strict"`
	// Alpha bounds the chance of calling a candidate regressed that is within tolerance on every gate.
	Alpha     float64          `json:"alpha"`
	Gates     []Gate           `json:"gates"`
	Warnings  []result.Warning `json:"warnings"`
	Base      Side             `json:"base"`
	Candidate Side             `json:"candidate"`
}

// Side is one side of a comparison. Its Result holds all of the side's runs.
type Side struct {
	// Label is the side's files, or the flags that set it apart.
	Label  string  `json:"label"`
	Result *Result `json:"result"`
}

// Gate compares one figure of each run's totals.
type Gate struct {
	// Metric is p50, p90, p99, p999, goodput, rejected, failed or watchLagP99.
	Metric string `json:"metric"`
	Unit   Unit   `json:"unit"`
	// BaseRuns and CandidateRuns hold the figure of each run; Base and Candidate are their medians.
	Base          float64   `json:"base"`
	Candidate     float64   `json:"candidate"`
	BaseRuns      []float64 `json:"baseRuns"`
	CandidateRuns []float64 `json:"candidateRuns"`

	// The changes below are ratios of candidate to base, or, when Unit is Percent,
	// differences in points. One that cannot be worked out is absent.

	// Change is the median over all pairs of runs, and Low to High its 90% interval.
	Change *float64 `json:"change,omitempty"`
	Low    *float64 `json:"low,omitempty"`
	High   *float64 `json:"high,omitempty"`
	// Tolerated is the worst change that is no regression, such as 1.1, or 0.9 for goodput.
	Tolerated float64 `json:"tolerated"`
	// Detectable is the smallest change that runs this noisy could have shown to be one.
	Detectable *float64 `json:"detectable,omitempty"`
	// P is the one-sided p-value of a regression, after Holm's correction.
	P *float64 `json:"p,omitempty"`

	Verdict Verdict `json:"verdict"`
	// Note says why a gate has no verdict.
	Note string `json:"note"`
}

// Limit is what kept a load from being sustained.
type Limit string

// The limits. Ceiling means that nothing gave way up to the highest load allowed.
const (
	LimitLatency     Limit = "latency"
	LimitRejections  Limit = "rejections"
	LimitClients     Limit = "client-limit"
	LimitGenerator   Limit = "generator"
	LimitWatches     Limit = "watches"
	LimitTiming      Limit = "timing"
	LimitMemory      Limit = "server-memory"
	LimitConsistency Limit = "consistency"
	LimitCeiling     Limit = "ceiling"
	// NotJudged marks a step that says nothing of its load, such as one that was cut short.
	NotJudged Limit = "not-judged"
)

// Search is the hunt for the highest load that a target sustains.
type Search struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Interrupted says that the search did not finish, so that Best is at most a lower bound.
	Interrupted bool `json:"interrupted"`
	// Param names the profile's parameter that was searched. Each scale is then a value of it.
	Param string `json:"param,omitempty"`
	// MaxScale is the ceiling that it was given.
	MaxScale float64 `json:"maxScale"`
	// Best is the index in Steps of the highest load that held each time it was tried, or -1.
	Best int `json:"best"`
	// Confirmed says that Best held twice.
	Confirmed bool `json:"confirmed"`
	// GaveWay is the limit at the lowest load above Best that failed, and Reason says it in a sentence.
	// Both are empty if the search was interrupted before anything gave way.
	GaveWay Limit  `json:"gaveWay"`
	Reason  string `json:"reason"`
	// Steps is in the order in which they ran. A scale may be there more than once.
	Steps []Step `json:"steps"`
}

// Step is one run of a search.
type Step struct {
	// Scale is the factor on the profile's rates and concurrencies.
	Scale float64 `json:"scale"`
	// Offered and Achieved are requests a second.
	Offered  float64 `json:"offered"`
	Achieved float64 `json:"achieved"`
	Held     bool    `json:"held"`
	// GaveWay and Reason are empty when the step held.
	GaveWay Limit   `json:"gaveWay"`
	Reason  string  `json:"reason"`
	Result  *Result `json:"result"`
}

// Sweep is one result for each combination of some flags' values.
type Sweep struct {
	APIVersion  string `json:"apiVersion"`
	Kind        string `json:"kind"`
	Interrupted bool   `json:"interrupted"`
	// Flags names what was varied, without dashes.
	Flags  []string `json:"flags"`
	Points []Point  `json:"points"`
}

// Point is one combination of a sweep.
type Point struct {
	// Values has one value for each of the sweep's Flags.
	Values []string `json:"values"`
	Result *Result  `json:"result"`
}
