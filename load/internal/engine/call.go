package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// simulatedClient is one of a group's clients: a connection and a token bucket.
type simulatedClient struct {
	conn *client.Conn
	// endpoint counts among the run's, if it has any.
	endpoint int
	// margin is the least time that a request has left after waiting for its token.
	margin time.Duration

	mu     sync.Mutex
	bucket *rate.Limiter // nil is unlimited
}

// reserve takes a token and returns when it may be used. One that would come
// too near the deadline is left for the next request: otherwise a full queue would
// send only requests that are about to time out, and the server would get the blame.
func (c *simulatedClient) reserve(deadline time.Time) (ready time.Time, taken bool) {
	if c.bucket == nil {
		return time.Time{}, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	token := c.bucket.ReserveN(now, 1)
	wait := token.DelayFrom(now)
	switch {
	case wait == 0:
		return time.Time{}, true
	case wait >= deadline.Sub(now)-c.margin:
		token.CancelAt(now)
		return deadline, false
	}
	return now.Add(wait), true
}

// call is one request, of a group's mix or of a behaviour, from its due time to its end. Each
// takes the same steps: admit, awaitToken, an attempt for every page and retry, and finish.
type call struct {
	group   *group
	client  *simulatedClient
	verb    profiles.Verb
	objects string
	// op and pick are zero for a behaviour's.
	op            *operation
	pick          uint64
	series        *record.Series // nil in an unmeasured stage
	due, deadline time.Time
	// stageName is that of the stage in which it was due. It is set only if there are guards.
	stageName string
	// ahead is the pacer's, and zero in a closed loop.
	ahead time.Duration
	// waitsForAnswers marks a sender that offers nothing more until this call has ended.
	waitsForAnswers bool

	// The first token is reserved on arrival, which keeps a client's requests in order.
	tokenReady time.Time
	tokenTaken bool
	attempts   int
	last       record.Attempt
	parts      record.Parts
}

func (c *call) admit() {
	c.group.outstanding.Add(1)
	c.eachGuard(func(g *guard) { g.open[c] = openCall{c.due, c.series != nil} })
	c.tokenReady, c.tokenTaken = c.client.reserve(c.deadline)
}

func (c *call) awaitToken(ctx context.Context) bool {
	return c.tokenReady.IsZero() || c.waitUntil(ctx, c.tokenReady, &c.parts.Throttle) && c.tokenTaken
}

func (c *call) nextToken() bool {
	c.tokenReady, c.tokenTaken = c.client.reserve(c.deadline)
	return c.awaitToken(c.group.engine.sending)
}

// waitUntil books only the wait that was asked for: a timer's lateness is the generator's.
func (c *call) waitUntil(ctx context.Context, t time.Time, account *time.Duration) bool {
	began := time.Now()
	inTime := t.Before(c.deadline)
	if !inTime {
		t = c.deadline
	}
	wait := max(t.Sub(began), 0)
	if !c.group.engine.sleep(ctx, t) {
		*account += min(wait, time.Since(began))
		return false
	}
	*account += wait
	return inTime
}

// attempted records the reply to one HTTP request.
func (c *call) attempted(reply *client.Reply) {
	e := c.group.engine
	c.attempts++
	c.parts.Credentials += reply.Credentials
	c.parts.Server += reply.Answered.Sub(reply.Sent) - reply.Credentials
	c.last = record.Attempt{
		Series: c.series, Endpoint: c.client.endpoint, End: e.offset(reply.Answered), Bytes: reply.Bytes, PlainBytes: reply.PlainBytes,
		Warning: reply.Warning, FlowSchema: reply.FlowSchema, PriorityLevel: reply.PriorityLevel, Failure: c.judge(reply.Failure),
	}
	c.recordAttempt()
	c.group.checkCredentials(reply)
}

func (c *call) recordAttempt() {
	e, f := c.group.engine, c.last.Failure
	e.recorder.Attempt(c.last)
	c.eachGuard(func(g *guard) { g.attempted(c, f != nil) })
	if c.series != nil && e.listener.Attempted != nil {
		var cause result.Cause
		if f != nil {
			cause = f.Cause
		}
		e.listener.Attempted(c.group.Name, c.verb, cause)
	}
}

func outcomeOf(f *client.Failure) record.Outcome {
	return record.Outcome{Failed: f != nil, TimedOut: f != nil && f.RanOutOfTime()}
}

// gaveUp is the outcome of a call whose time ran out while it waited.
func (c *call) gaveUp(reason string) record.Outcome {
	if c.attempts > 0 {
		return record.Outcome{Failed: true, TimedOut: true}
	}
	return record.Outcome{Unsent: reason, TimedOut: true}
}

// withdraw ends a call that counts as never made.
func (c *call) withdraw() {
	c.eachGuard(func(g *guard) { delete(g.open, c) })
	c.group.outstanding.Add(-1)
}

// finish records the call's end, and returns when that was on the run's clock.
func (c *call) finish(outcome record.Outcome) time.Duration {
	e := c.group.engine
	due := e.offset(c.due) // the time since then counts in full, even where the run's clock stood still
	s := record.Sample{Clients: c.group.Name, Endpoint: c.client.endpoint, Due: due, End: due + time.Since(c.due), Outcome: outcome, Parts: c.parts}
	if c.series == nil && c.waitsForAnswers {
		c.carryOver(s.Due, s.End)
	}
	if s.Series = c.series; s.Series != nil {
		over := e.cutShort() || s.End > time.Duration(e.loaded.Load())
		s.Late = over || !e.stages.Measuring(s.End)
		s.AfterStage = over || s.End >= e.stages[c.series.Stage].End() || c.op != nil && s.End > c.group.endedAt()
		if e.listener.Ended != nil {
			e.listener.Ended(s.Ended())
		}
	}
	c.eachGuard(func(g *guard) { g.ended(c, &s) })
	e.recorder.End(s)
	c.group.outstanding.Add(-1)
	return s.End
}

// carryOver counts a call from an unmeasured stage that was still open in a measured one. Its sender
// offered nothing meanwhile, so a server that froze just before the stage would otherwise go unseen.
// Its attempts were sent unmeasured, and only one that failed is counted, for its cause.
func (c *call) carryOver(due, end time.Duration) {
	e := c.group.engine
	stage, open := e.firstMeasured(due, end)
	if !open || c.op != nil && !c.group.SendsIn(e.stages[stage].Name) {
		return
	}
	c.series = e.recorder.Series(record.Key{Stage: stage, Clients: c.group.Name, Objects: c.objects, Verb: c.verb})
	if c.last.Series = c.series; c.last.Failure != nil {
		c.recordAttempt()
	}
}

// firstMeasured returns the first measured stage in which load was offered between two times.
func (e *Engine) firstMeasured(from, to time.Duration) (int, bool) {
	to = min(to, time.Duration(e.loaded.Load()))
	i := slices.IndexFunc(e.stages, func(stage schedule.Stage) bool { return stage.Measure && max(from, stage.Start) < min(to, stage.End()) })
	return i, i >= 0
}

func (e *Engine) cutShort() bool { return e.interrupted.Err() != nil }
