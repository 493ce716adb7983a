package load

import (
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

// Status says whether a run's figures can be relied on.
type Status string

// The statuses.
const (
	Complete    Status = "complete"
	Interrupted Status = "interrupted"
	Invalid     Status = "invalid"
)

// Run is what one repetition measured. No slice or map in it is nil.
type Run struct {
	ID        string    `json:"id"`
	Status    Status    `json:"status"`
	StartedAt time.Time `json:"startedAt"`
	// MeasuredSeconds is the time spent in measured stages.
	MeasuredSeconds float64          `json:"measuredSeconds"`
	Stages          []StageSpan      `json:"stages"`
	Warnings        []Warning        `json:"warnings"`
	Totals          Stats            `json:"totals"`
	Series          []Series         `json:"series"`
	Watches         []WatchStats     `json:"watches"`
	Behaviours      []BehaviourStats `json:"behaviours"`
	FlowControl     []FlowStats      `json:"flowControl"`
	Causes          []CauseDetail    `json:"causes"`
	Pools           []PoolStats      `json:"pools"`
	Timeline        []Interval       `json:"timeline"`
	Events          []Event          `json:"events"`
	// Server has the measured stages that were scraped at both ends.
	Server []ServerStage `json:"server"`
	// Generator is nil if the load never began.
	Generator *GeneratorStats `json:"generator,omitempty"`
	Findings  []Finding       `json:"findings"`
	// Workers is empty unless the run was merged from shards. Shard is nil unless it is one.
	Workers []Worker `json:"workers"`
	Shard   *Shard   `json:"shard,omitempty"`
}

// Event is a moment in a run, such as a fault or a change of leader.
type Event struct {
	AtSeconds float64 `json:"atSeconds"`
	Kind      string  `json:"kind"`
	Text      string  `json:"text"`
}

// StageSpan places a stage on the run's clock. An interruption shortens it.
type StageSpan struct {
	Name         string  `json:"name"`
	Measured     bool    `json:"measured"`
	StartSeconds float64 `json:"startSeconds"`
	Seconds      float64 `json:"seconds"`
}

// Warning is something that a reader of the figures should know.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// The warning codes that make a run invalid.
const (
	WarnFellBehind       = "generator-behind"
	WarnNothingSucceeded = "nothing-succeeded"
)

// Stats counts requests. Offered is always Succeeded + Failed + Unsent.
type Stats struct {
	Offered   int64 `json:"offered"`
	Succeeded int64 `json:"succeeded"`
	// SucceededLate is the part of Succeeded that finished outside measured time.
	SucceededLate int64 `json:"succeededLate"`
	// SucceededAfterStage is the part that finished after the stage in which it was due.
	SucceededAfterStage int64 `json:"succeededAfterStage"`
	Failed              int64 `json:"failed"`
	Unsent              int64 `json:"unsent"`
	// Attempts is the HTTP requests sent, every page and retry included.
	Attempts int64 `json:"attempts"`
	// Bytes is the response bodies as they came over the wire.
	Bytes      int64            `json:"bytes"`
	Rejections Rejections       `json:"rejections"`
	UnsentBy   map[string]int64 `json:"unsentBy"`
	Latency    Latency          `json:"latency"`
}

// Latency splits the time from when a request was due to its last byte. Total
// and its five parts hold the same requests, so their means add up: successes,
// and requests that ran out of time. Rejected holds the other failures.
type Latency struct {
	Total    Histogram `json:"total"`
	Schedule Histogram `json:"schedule"` // the generator's own lateness
	Throttle Histogram `json:"throttle"` // the client's token bucket
	Backoff  Histogram `json:"backoff"`  // between retries
	Pool     Histogram `json:"pool"`     // waiting for an object that is free to write
	Server   Histogram `json:"server"`   // on the wire
	Rejected Histogram `json:"rejected"`
}

// Series is the requests of one group, with one verb on one set, that were due in one stage.
type Series struct {
	Stage   string         `json:"stage"`
	Clients string         `json:"clients"`
	Verb    profiles.Verb  `json:"verb"`
	Class   profiles.Class `json:"class"`
	Objects string         `json:"objects"`
	Stats
}

// WatchStats sums up the watches of one group.
type WatchStats struct {
	Clients string `json:"clients"`
	// Opened is the watchers that got a stream at least once.
	Opened int64 `json:"opened"`
	Events int64 `json:"events"`
	// Expected is the acknowledged writes in the watchers' scopes, once for each
	// watcher; Missed is those of them that never arrived.
	Expected  int64 `json:"expected"`
	Missed    int64 `json:"missed"`
	Bookmarks int64 `json:"bookmarks"`
	// Restarts is the streams that ended before the run did, other than by a 410.
	Restarts int64 `json:"restarts"`
	// Expired is the times that a watcher got 410 and had to list again.
	Expired    int64      `json:"expired"`
	Attempts   int64      `json:"attempts"`
	Bytes      int64      `json:"bytes"`
	Rejections Rejections `json:"rejections"`
	Lag        Histogram  `json:"lag"`
}

// BehaviourStats is what one behaviour of one group measured beyond its requests,
// which are in the series. Between runs, Counts add up and Peaks do not.
type BehaviourStats struct {
	Clients string `json:"clients"`
	// Kind is the behaviour's key in the profile.
	Kind    string               `json:"kind"`
	Counts  map[string]int64     `json:"counts"`
	Peaks   map[string]int64     `json:"peaks"`
	Timings map[string]Histogram `json:"timings"`
	// Managers is those that managedFields named as owners of a contested field.
	Managers []string `json:"managers"`
}

// FlowStats counts a group's attempts that Priority and Fairness put in one
// FlowSchema and level. A UID stands in for a name that could not be read.
type FlowStats struct {
	Clients       string `json:"clients"`
	FlowSchema    string `json:"flowSchema"`
	PriorityLevel string `json:"priorityLevel"`
	Attempts      int64  `json:"attempts"`
	Rejected      int64  `json:"rejected"`
}

// CauseDetail keeps the status codes and a few messages seen for a cause, from
// requests and watches alike. Code 0 means that no response came.
type CauseDetail struct {
	Cause   Cause         `json:"cause"`
	Codes   map[int]int64 `json:"codes"`
	Samples []string      `json:"samples"`
}

// PoolStats counts the unmeasured requests that kept a set's pool in bounds.
type PoolStats struct {
	Objects  string `json:"objects"`
	Capacity int    `json:"capacity"`
	Created  int64  `json:"created"`
	Deleted  int64  `json:"deleted"`
}

// Interval is a slice of the run's clock. Measured requests count as offered
// in the interval in which they were due, and otherwise where they ended.
type Interval struct {
	StartSeconds float64    `json:"startSeconds"`
	Seconds      float64    `json:"seconds"`
	Offered      int64      `json:"offered"`
	Succeeded    int64      `json:"succeeded"`
	Failed       int64      `json:"failed"`
	Unsent       int64      `json:"unsent"`
	Rejections   Rejections `json:"rejections"`
	Latency      Histogram  `json:"latency"` // as Latency.Total
}

// Phase is the part of a run that is under way.
type Phase string

// The phases, in order.
const (
	SettingUp Phase = "set-up"
	Loading   Phase = "load"
	Draining  Phase = "drain"
)

// Progress is a glance at a run under way. Unlike a Run, it covers unmeasured stages too.
type Progress struct {
	Phase Phase
	// Done and Total count the steps of set-up.
	Done, Total int64

	Stage             string
	Measured          bool
	Elapsed, Duration time.Duration
	// Outstanding is the requests that are due and have not ended.
	Outstanding int64
	// Rate (successes a second) and P99 cover the time since the last Progress.
	// P99 is zero when nothing ended in it.
	Rate float64
	P99  time.Duration
	// Rejections and WatchEvents count from the start of the load.
	Rejections  Rejections
	WatchEvents int64
}
