package bench

import "github.com/cpload/kubectl-cpload/load/result"

// Document is what a command saves, and Read opens: a *Result, a *Comparison, a
// *Search, a *Sweep, a *Trend or a *Usage. No slice or map in one is nil.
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
	// Alpha bounds the chance of calling a candidate regressed that is within tolerance on every gate,
	// and breaks no threshold.
	Alpha     float64          `json:"alpha"`
	Gates     []Gate           `json:"gates"`
	Warnings  []result.Warning `json:"warnings"`
	Base      Side             `json:"base"`
	Candidate Side             `json:"candidate"`
	// Pairing is nil unless the sides' runs were made in pairs, the nth of the base with the nth of the candidate.
	Pairing *Pairing `json:"pairing,omitempty"`
}

// Pairing is how the pairs of a comparison were made.
type Pairing struct {
	// The verdict could be read after any number of pairs from First to Most, and its tests allow for that.
	First int `json:"first"`
	Most  int `json:"most"`
	// InTurns counts the pairs whose two runs were made together, sending in short turns.
	InTurns int `json:"inTurns"`
	// Seconds is how long all the pairs took, with their set-up.
	Seconds float64 `json:"seconds"`
}

// Side is one side of a comparison. Its Result holds all of the side's runs.
type Side struct {
	// Label is the side's files, or the flags that set it apart.
	Label string `json:"label"`
	// Name is what sets a side of a comparison apart, such as its labels or its server's version, if anything does.
	Name   string  `json:"name,omitempty"`
	Result *Result `json:"result"`
}

// Limit is what kept a load from being sustained.
type Limit string

// The limits. Ceiling means that nothing gave way up to the highest load allowed.
const (
	LimitLatency     Limit = "latency"
	LimitBacklog     Limit = "backlog"
	LimitRejections  Limit = "rejections"
	LimitClients     Limit = "client-limit"
	LimitGenerator   Limit = "generator"
	LimitWatches     Limit = "watches"
	LimitTiming      Limit = "timing"
	LimitMemory      Limit = "server-memory"
	LimitSubject     Limit = "subject"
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
	// Confirmed says that Best held more than once.
	Confirmed bool `json:"confirmed"`
	// Low and High are the rates, or the values of the Param, between which the capacity lies. Low was achieved each
	// time that Best was tried, and High is that of the lowest load that always failed. Either is nil if it is not known.
	Low  *float64 `json:"low,omitempty"`
	High *float64 `json:"high,omitempty"`
	// GaveWay is the limit at the load that High is of, and Reason says it in a sentence.
	// Both are empty if the search was interrupted before anything gave way.
	GaveWay Limit  `json:"gaveWay"`
	Reason  string `json:"reason"`
	// Steps is in the order in which they ran. A scale may be there more than once.
	Steps []Step `json:"steps"`

	// quickest is the least time on the wire that any step has shown, in seconds.
	quickest float64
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
