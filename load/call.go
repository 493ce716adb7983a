package load

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// client is one simulated client.
type client struct {
	conn *conn
	// margin is the least time that a request has left after waiting for its token.
	margin time.Duration

	mu     sync.Mutex
	bucket *rate.Limiter // nil is unlimited
}

// reserve takes a token and returns when it may be used. One that would come
// too near the deadline is left for the next request: otherwise a full queue would
// send only requests that are about to time out, and the server would get the blame.
func (c *client) reserve(deadline time.Time) (ready time.Time, taken bool) {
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

// call is one request of the profile, from its due time to its end. It may take
// several attempts: retries, and a list's pages.
type call struct {
	group         *group
	client        *client
	op            *operation
	series        *series // nil in an unmeasured stage
	pick          uint64
	due, deadline time.Time

	// The first token is reserved on arrival, which keeps a client's requests in order.
	tokenReady time.Time
	tokenTaken bool

	attempts int
	// What is left of the total after these is the generator's own lateness.
	throttle, backoff, pool, server time.Duration
}

// outcome is how a call ended. The zero value is success.
type outcome struct {
	failed bool
	unsent string // the reason, if no attempt was made
	// timedOut says that the call was not refused but ran out of time.
	timedOut bool
}

// run carries the call out, records it, and returns when it ended.
func (c *call) run() time.Time {
	ctx, cancel := context.WithDeadline(c.group.engine.wire, c.deadline)
	defer cancel()
	out := c.perform(ctx)
	end := time.Now()
	c.group.engine.recorder.finish(c, out, end)
	return end
}

func (c *call) perform(ctx context.Context) outcome {
	if !c.awaitToken() {
		return c.gaveUp(result.UnsentThrottle)
	}
	switch c.op.Verb {
	case profiles.Get:
		r := c.op.get(c.op.set.pick(c.pick))
		return c.persist(ctx, func() *failure { return c.send(ctx, r, nil) })
	case profiles.List:
		return c.list(ctx)
	}
	return c.write(ctx)
}

func (c *call) list(ctx context.Context) outcome {
	var page listMeta
	var read bodyReader
	if c.op.Limit > 0 {
		read = func(body io.Reader, protobuf bool) (err error) {
			page, err = readListMeta(body, protobuf)
			return err
		}
	}
	for {
		r := c.op.list(c.pick, page.Continue)
		out := c.persist(ctx, func() *failure { return c.send(ctx, r, read) })
		if out != (outcome{}) || page.Continue == "" {
			return out
		}
		if !c.nextToken() {
			return c.gaveUp(result.UnsentThrottle)
		}
	}
}

func (c *call) write(ctx context.Context) outcome {
	set := c.op.set
	o, ok := c.acquire(ctx)
	if !ok {
		return c.gaveUp(result.UnsentPool)
	}
	var version string
	var read bodyReader
	if !o.pooled && set.exclusive() {
		read = func(body io.Reader, protobuf bool) error {
			var object []byte
			err := readAll(&object, maxFrame)(body, protobuf)
			version = strings.Clone(readObjectMeta(object).version)
			return err
		}
	}
	unsure := false // whether the object may not be as we last knew it
	out := c.persist(ctx, func() *failure {
		// A watcher finds no stamp on a write to a status, so the ledger must not expect it.
		s := c.group.engine.clock.stamp(c.series != nil && c.op.Subresource == "")
		r, err := c.op.write(o, s)
		if err != nil {
			return &failure{cause: CauseOther, message: "the object cannot be encoded: " + err.Error(), retryAfter: -1}
		}
		if c.op.Verb == profiles.Delete {
			set.ledger.deleting(o, s)
		}
		set.ledger.sending(s)
		f := c.send(ctx, r, read)
		set.ledger.answered(o, s, f)
		unsure = unsure || f != nil && (f.mayHaveLanded() || f.code == http.StatusConflict || f.code == http.StatusNotFound)
		return f
	})
	c.release(o, out == outcome{}, unsure, version)
	return out
}

// acquire finds an object that this write cannot fail on for any fault of ours.
func (c *call) acquire(ctx context.Context) (object, bool) {
	set := c.op.set
	var wait func(context.Context, *time.Duration) (object, bool)
	switch {
	case c.op.Verb == profiles.Create:
		wait = set.pool.fresh
	case c.op.Verb == profiles.Delete:
		wait = set.pool.take
	case set.exclusive():
		wait = set.take
	default:
		return set.pick(c.pick), true
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.group.engine.sending, cancel)()
	return wait(ctx, &c.pool)
}

func (c *call) release(o object, written, unsure bool, version string) {
	set := c.op.set
	switch {
	case o.pooled && !written && unsure:
		set.pool.discard(o)
	case o.pooled:
		if exists := written == (c.op.Verb == profiles.Create); exists {
			set.pool.put(o)
		}
	case !set.exclusive():
	case written:
		set.stored[o.n].meta.ResourceVersion = version
		set.free <- o.n
	case unsure:
		c.group.engine.upkeep.start(func(ctx context.Context, a *admin) {
			if body, err := a.get(ctx, set.path(o)); err == nil {
				_ = set.remember(o, body) // on an error the next update conflicts, and comes back here
			}
			set.free <- o.n
		})
	default:
		set.free <- o.n
	}
}

// persist makes an attempt, whose token the caller has, and the retries that the group allows.
func (c *call) persist(ctx context.Context, attempt func() *failure) outcome {
	for tries := 0; ; tries++ {
		if c.group.engine.sending.Err() != nil || deadlinePassed(ctx) {
			return c.gaveUp(result.UnsentLate)
		}
		f := attempt()
		if f == nil {
			return outcome{}
		}
		if tries == c.group.Retries || !c.retryable(f) {
			return outcome{failed: true, timedOut: ranOutOfTime(f.cause)}
		}
		pause := f.retryAfter
		if pause < 0 {
			pause = backoff(tries)
		}
		if !c.waitUntil(time.Now().Add(pause), &c.backoff) || !c.nextToken() {
			return outcome{failed: true, timedOut: true}
		}
	}
}

// retryable follows client-go, which repeats a write only when the server asks for it.
func (c *call) retryable(f *failure) bool {
	switch {
	case f.code == http.StatusTooManyRequests:
		return true
	case f.code >= http.StatusInternalServerError:
		return f.retryAfter >= 0
	}
	return f.cause == CauseConnection && c.op.Verb.Class() == profiles.ClassRead
}

func (c *call) send(ctx context.Context, r request, read bodyReader) *failure {
	r.header = c.op.header(c.series != nil)
	began := time.Now()
	var got reply
	if c.op.Read == profiles.WatchList {
		got = c.client.conn.streamList(ctx, r)
	} else {
		got = c.client.conn.exchange(ctx, r, read)
	}
	c.server += time.Since(began)
	c.attempts++
	c.group.engine.recorder.attempt(c.series, got)
	c.group.checkCredentials(got)
	return got.failure
}

// gaveUp ends a call whose time ran out while it waited.
func (c *call) gaveUp(reason string) outcome {
	if c.attempts > 0 {
		return outcome{failed: true, timedOut: true}
	}
	return outcome{unsent: reason, timedOut: true}
}

func (c *call) nextToken() bool {
	c.tokenReady, c.tokenTaken = c.client.reserve(c.deadline)
	return c.awaitToken()
}

func (c *call) awaitToken() bool {
	if c.tokenReady.IsZero() {
		return true
	}
	return c.waitUntil(c.tokenReady, &c.throttle) && c.tokenTaken
}

// waitUntil books only the wait that was asked for: a timer's lateness is the generator's.
func (c *call) waitUntil(t time.Time, account *time.Duration) bool {
	began := time.Now()
	inTime := t.Before(c.deadline)
	if !inTime {
		t = c.deadline
	}
	wait := max(t.Sub(began), 0)
	if !sleep(c.group.engine.sending, wait) {
		*account += min(wait, time.Since(began))
		return false
	}
	*account += wait
	return inTime
}
