package record

import (
	"time"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Attempt is one HTTP request. Here and in a Sample, times are on the run's clock, and Series is nil in an unmeasured stage.
type Attempt struct {
	Series                             *Series
	Endpoint                           int
	End                                time.Duration
	Bytes, PlainBytes                  int64
	Warning, FlowSchema, PriorityLevel string
	Failure                            *client.Failure
}

// Outcome is how a request ended. The zero value is success.
type Outcome struct {
	Failed bool
	// Unsent is the reason, if no attempt was made.
	Unsent string
	// TimedOut says that the request was not refused but ran out of time.
	TimedOut bool
}

// Succeeded reports whether o is the zero value.
func (o Outcome) Succeeded() bool { return o == Outcome{} }

// Timed reports whether the request belongs in the total latency.
func (o Outcome) Timed() bool { return o.Succeeded() || o.TimedOut }

// Parts is where a request's time went. What is left of the total is the generator's own lateness.
type Parts struct{ Throttle, Backoff, Pool, Credentials, Server time.Duration }

// Sample is one request, from its due time to its end.
type Sample struct {
	Clients  string
	Series   *Series
	Endpoint int
	Due, End time.Duration
	Outcome
	Parts
	// Late says that it ended outside measured time, and AfterStage that it did so after its group's time in its stage.
	Late, AfterStage bool
}

// Total is the latency.
func (s *Sample) Total() time.Duration { return s.End - s.Due }

func (s *Sample) lateness() time.Duration {
	return s.Total() - s.Throttle - s.Backoff - s.Pool - s.Credentials - s.Server
}

// The histograms of a result.Latency.
const (
	partTotal = iota
	partSchedule
	partThrottle
	partBackoff
	partPool
	partCredentials
	partServer
	partRejected
	partUnanswered
	partCount
)

// tally is a result.Stats that is still being added to.
type tally struct {
	counts  result.Stats
	latency [partCount]result.Accumulator
}

func (t *tally) addAttempt(a *Attempt) {
	c := &t.counts
	c.Attempts++
	c.Bytes += a.Bytes
	c.PlainBytes += a.PlainBytes
	if a.Failure != nil {
		c.Rejections = counted(c.Rejections, a.Failure.Cause)
	}
}

func counted[M ~map[K]int64, K comparable](counts M, key K) M {
	if counts == nil {
		counts = M{}
	}
	counts[key]++
	return counts
}

// addSample books a request under exactly one of the three ends.
func (t *tally) addSample(s *Sample) {
	c := &t.counts
	c.Offered++
	switch {
	case s.Unsent != "":
		c.Unsent++
		c.UnsentBy = counted(c.UnsentBy, s.Unsent)
	case s.Failed:
		c.Failed++
	default:
		c.Succeeded++
		if s.Late {
			c.SucceededLate++
		}
		if s.AfterStage {
			c.SucceededAfterStage++
		}
	}
	switch {
	case s.Timed():
		for part, d := range [...]time.Duration{
			partTotal: s.Total(), partSchedule: s.lateness(), partThrottle: s.Throttle, partBackoff: s.Backoff,
			partPool: s.Pool, partCredentials: s.Credentials, partServer: s.Server,
		} {
			t.latency[part].Record(d)
		}
		if s.TimedOut {
			t.latency[partUnanswered].Record(s.Total())
		}
	case s.Failed:
		t.latency[partRejected].Record(s.Total())
	}
}

func (t *tally) add(other *tally) {
	t.counts = result.MergeStats(t.counts, other.counts)
	for part := range t.latency {
		t.latency[part].Add(&other.latency[part])
	}
}

func (t *tally) stats() result.Stats {
	stats := result.MergeStats(t.counts) // which has no nil map
	h := fold.Map(t.latency[:], func(a result.Accumulator) result.Histogram { return a.Histogram() })
	stats.Latency = result.Latency{
		Total: h[partTotal], Schedule: h[partSchedule], Throttle: h[partThrottle], Backoff: h[partBackoff], Pool: h[partPool],
		Credentials: h[partCredentials], Server: h[partServer], Rejected: h[partRejected], Unanswered: h[partUnanswered],
	}
	return stats
}

// Ended describes a measured sample to an observer.
func (s *Sample) Ended() result.Ended {
	ended := result.Ended{
		Clients: s.Series.Clients, Verb: s.Series.Verb, Outcome: "succeeded", Timed: s.Timed(), Total: s.Total(), Throttle: s.Throttle, Server: s.Server,
	}
	if s.Unsent != "" {
		ended.Outcome = "unsent"
	} else if s.Failed {
		ended.Outcome = "failed"
	}
	return ended
}
