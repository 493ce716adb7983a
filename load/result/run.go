package result

import (
	"cmp"
	"slices"
	"time"
)

// Status says whether a run's figures can be relied on.
type Status string

// The statuses.
const (
	Complete    Status = "complete"
	Interrupted Status = "interrupted"
	Invalid     Status = "invalid"
)

// Run is what one repetition measured. Only a slice or a map that JSON may omit is ever nil.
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

	// Transport is the HTTP client that sent the load.
	Transport Transport `json:"transport,omitempty"`
	// Aborted is nil unless a threshold stopped the load early.
	Aborted *Abort `json:"aborted,omitempty"`
	// Lifecycle times what the profile awaits.
	Lifecycle []Lifecycle `json:"lifecycle,omitempty"`
	// Endpoints divides the Totals among the replicas, if the run was given any.
	Endpoints []Endpoint `json:"endpoints,omitempty"`
	// Consistency is nil unless the run verified what it was told.
	Consistency *Consistency `json:"consistency,omitempty"`
	// Subject is nil unless the run started a program under test.
	Subject *Subject `json:"subject,omitempty"`
}

// Transport names an HTTP client.
type Transport string

// The transports. MixedTransports says that some groups needed client-go's, such as those on HTTP/1.1.
const (
	BuiltinTransport  Transport = "builtin"
	ClientGoTransport Transport = "client-go"
	MixedTransports   Transport = "mixed"
)

// Abort is why a load was stopped before its end. The run's figures hold for the time up to then.
type Abort struct {
	AtSeconds float64 `json:"atSeconds"`
	// Threshold counts from 0 among the profile's, and Metric is the limit of it that was broken, such as p99.
	Threshold int    `json:"threshold"`
	Metric    string `json:"metric"`
	// Evidence is a sentence, without its full stop.
	Evidence string `json:"evidence"`
}

// Endpoint is the measured requests that were sent to one replica.
type Endpoint struct {
	URL string `json:"url"`
	Stats
}

// StageSeconds returns how long the series' group was sending in its stage, which is the time that its rates are over.
func (r *Run) StageSeconds(s Series) float64 {
	if i := slices.IndexFunc(r.Stages, func(stage StageSpan) bool { return stage.Name == s.Stage }); i >= 0 && s.Seconds == 0 {
		return r.Stages[i].Seconds
	}
	return s.Seconds
}

// Event is a moment in a run, such as a fault or a change of leader.
type Event struct {
	AtSeconds float64 `json:"atSeconds"`
	Kind      string  `json:"kind"`
	Text      string  `json:"text"`
	// EndsWatches marks something done on purpose that may end watches, so that it is not diagnosed as a fault.
	EndsWatches bool `json:"endsWatches,omitempty"`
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
	// Uncounted is the writes of which it is not known whether their events should have come.
	Uncounted Uncounted `json:"uncounted,omitzero"`
}

// Uncounted is how many of the things that a run waited for could not be followed, and why. A limit on them fails.
type Uncounted struct {
	Count int64 `json:"count"`
	// Reason is that of the first, as a sentence without its full stop.
	Reason string `json:"reason"`
}

// Add counts some more.
func (u *Uncounted) Add(more Uncounted) {
	u.Count, u.Reason = u.Count+more.Count, cmp.Or(u.Reason, more.Reason)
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
	// Unfinished counts, for a timing, what was begun and failed or never ended. Only a sync is in its histogram too, at the time waited.
	Unfinished map[string]int64 `json:"unfinished,omitempty"`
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

// MaxSamples is the most messages that are kept for a cause.
const MaxSamples = 3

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
	// Parts has the resource of each further document that its objects have.
	Parts []string `json:"parts,omitempty"`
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
	// Groups divides the successes, by name. It is empty in a run of one group, or of more than a chart could tell apart.
	Groups []GroupInterval `json:"groups,omitempty"`
}

// GroupInterval is one group's successes in an Interval.
type GroupInterval struct {
	Clients   string  `json:"clients"`
	Succeeded int64   `json:"succeeded"`
	MeanMs    float64 `json:"meanMs"`
}

// AddGroup counts some more of a group's successes.
func (in *Interval) AddGroup(more GroupInterval) {
	i, known := slices.BinarySearchFunc(in.Groups, more.Clients, func(g GroupInterval, name string) int { return cmp.Compare(g.Clients, name) })
	if !known {
		in.Groups = slices.Insert(in.Groups, i, GroupInterval{Clients: more.Clients})
	}
	g := &in.Groups[i]
	g.Succeeded += more.Succeeded
	g.MeanMs += (more.MeanMs - g.MeanMs) * float64(more.Succeeded) / float64(max(g.Succeeded, 1))
}
