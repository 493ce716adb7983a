package result

import (
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/profiles"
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
	Bytes int64 `json:"bytes"`
	// PlainBytes is the same bodies once decompressed. A stored result may lack it.
	PlainBytes int64            `json:"plainBytes,omitempty"`
	Rejections Rejections       `json:"rejections"`
	UnsentBy   map[string]int64 `json:"unsentBy"`
	Latency    Latency          `json:"latency"`
}

// Latency splits the time from when a request was due to its last byte. Total
// and its six parts hold the same requests, so their means add up: successes,
// and requests that ran out of time. Rejected holds the other failures.
type Latency struct {
	Total    Histogram `json:"total"`
	Schedule Histogram `json:"schedule"` // the generator's own lateness
	Throttle Histogram `json:"throttle"` // the client's token bucket
	Backoff  Histogram `json:"backoff"`  // between retries
	Pool     Histogram `json:"pool"`     // waiting for an object that is free to write
	Server   Histogram `json:"server"`   // on the wire
	Rejected Histogram `json:"rejected"`
	// Credentials is the wait for a credential plugin.
	Credentials Histogram `json:"credentials"`
	// Unanswered holds again those of Total that ran out of time, at the time that they waited.
	// A stored result may lack it, and their number is then Total.Count - Succeeded.
	Unanswered Histogram `json:"unanswered"`
}

// Series is the requests of one group, with one verb on one set, that were due in one stage.
type Series struct {
	Stage   string         `json:"stage"`
	Clients string         `json:"clients"`
	Verb    profiles.Verb  `json:"verb"`
	Class   profiles.Class `json:"class"`
	Objects string         `json:"objects"`
	// Resource is that of the set, such as deployments.apps. BuiltIn says that it is neither custom nor aggregated.
	// A path has neither, and a stored result may lack them.
	Resource string `json:"resource,omitempty"`
	BuiltIn  bool   `json:"builtIn,omitempty"`
	// Seconds is how long the group sent for, or zero for the whole stage. See [Run.StageSeconds].
	Seconds float64 `json:"seconds,omitempty"`
	Stats
}

// The reasons, in Stats.UnsentBy, that a request never left the process.
const (
	UnsentThrottle = "client-throttle"
	UnsentBacklog  = "backlog"
	UnsentPool     = "pool"
	UnsentLate     = "late"
)

// Rejections counts failed attempts by cause.
type Rejections map[Cause]int64

// Total returns the number of failed attempts.
func (r Rejections) Total() int64 {
	var n int64
	for _, count := range r {
		n += count
	}
	return n
}

// MergeStats returns the sum of parts. It merges histograms, never percentiles.
func MergeStats(parts ...Stats) Stats {
	sum := Stats{Rejections: Rejections{}, UnsentBy: map[string]int64{}}
	for _, part := range parts {
		sum.Offered += part.Offered
		sum.Succeeded += part.Succeeded
		sum.SucceededLate += part.SucceededLate
		sum.SucceededAfterStage += part.SucceededAfterStage
		sum.Failed += part.Failed
		sum.Unsent += part.Unsent
		sum.Attempts += part.Attempts
		sum.Bytes += part.Bytes
		sum.PlainBytes += part.PlainBytes
		fold.AddCounts(sum.Rejections, part.Rejections)
		fold.AddCounts(sum.UnsentBy, part.UnsentBy)
	}
	column := make([]Histogram, len(parts))
	for i, into := range sum.Latency.all() {
		for j := range parts {
			column[j] = *parts[j].Latency.all()[i]
		}
		*into = MergeHistograms(column...)
	}
	return sum
}

// Achieved returns the successes a second over the given measured time. It
// leaves out those that finished after it: a backlog that empties during the
// drain does not show that the target kept up.
func (s Stats) Achieved(seconds float64) float64 {
	if seconds <= 0 {
		return 0
	}
	return float64(s.Succeeded-s.SucceededLate) / seconds
}

func (l *Latency) all() []*Histogram {
	return []*Histogram{&l.Total, &l.Schedule, &l.Throttle, &l.Backoff, &l.Pool, &l.Server, &l.Rejected, &l.Credentials, &l.Unanswered}
}
