package engine

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/load/internal/verify"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// This file holds what a call from a group's mix does to read, and how it retries.

// run carries the call out, and returns when it ended on the run's clock.
func (c *call) run() time.Duration {
	switch {
	case !c.awaitToken(c.group.engine.sending):
		return c.finish(c.gaveUp(result.UnsentThrottle))
	case c.verb == profiles.Get:
		return c.finish(c.get())
	case c.op.Read == profiles.WatchList:
		return c.finish(c.withRetries(c.streamList))
	case c.verb == profiles.List:
		return c.finish(c.list())
	}
	return c.finish(c.write())
}

func (c *call) request(path string) client.Request { return c.requestOf(c.op, path) }

func (c *call) requestOf(op *operation, path string) client.Request {
	r := client.Request{Method: op.method, Path: path, Header: op.measured, Deadline: c.deadline, Expect: client.Expect{Kinds: op.kinds}}
	if c.series == nil {
		r.Header = op.unmeasured
	}
	return r
}

// send makes one attempt.
func (c *call) send(r *client.Request) client.Reply {
	reply := c.exchange(r)
	c.attempted(&reply)
	return reply
}

// exchange leaves out of the call's latency the time in which we checked the answer.
func (c *call) exchange(r *client.Request) client.Reply {
	reply := c.client.conn.Do(r)
	if reply.Checking > 0 {
		c.due = c.due.Add(reply.Checking)
	}
	return reply
}

func (c *call) get() record.Outcome {
	op := c.op
	if op.set == nil {
		r := c.request(op.Path)
		r.Text = op.anyText
		return c.withRetries(func() *client.Failure { return c.send(&r).Failure })
	}
	o := op.set.Pick(c.pick)
	r := c.request(op.pathOf(o))
	r.Meta = op.set.checker != nil
	return c.withRetries(func() *client.Failure {
		reply := c.send(&r)
		if op.set.checker != nil {
			op.set.checker.Got(o, op.Read == profiles.Cached, &reply)
		}
		return reply.Failure
	})
}

// listing returns nil unless the run verifies.
func (c *call) listing() *verify.Listing {
	if set := c.op.set; set.checker != nil {
		return set.checker.List(set.Scoped(c.op.Scope, c.pick), c.op.Request)
	}
	return nil
}

func (c *call) list() record.Outcome {
	var page wire.List
	check := listCheck{least: c.op.leastItems(), sampled: c.op.sampler.take()}
	defer c.op.sampler.done(&check)
	for listing, pages := c.listing(), 1; ; pages++ {
		r := c.request(c.op.listPath(c.pick, page.Continue))
		r.List, r.Count = true, check.sampled
		if c.op.Limit > 0 || listing != nil {
			r.Read = page.Reader(listing != nil && c.op.Read != profiles.Cached)
		}
		outcome := c.withRetries(func() *client.Failure {
			reply := c.exchange(&r)
			check.page(&reply, page.Continue == "")
			c.attempted(&reply)
			if reply.Failure == nil && listing != nil {
				listing.Page(page.ListMeta, page.Metas(), &reply)
			}
			return reply.Failure
		})
		if !outcome.Succeeded() || page.Continue == "" || c.op.Limit == 0 || pages == c.op.Pages {
			return outcome
		}
		if !c.nextToken() {
			return c.gaveUp(result.UnsentThrottle)
		}
	}
}

// streamList reads a watch-list to the end of its initial events, and hangs up.
func (c *call) streamList() *client.Failure {
	complete, listing := false, c.listing()
	var meta wire.ListMeta
	var items []wire.Meta
	var added int64
	reply := watch.Follow(c.client.conn, c.request(c.op.listPath(c.pick, "")), watch.Handler{Event: func(event wire.Event) error {
		if complete = event.EndsInitialEvents(); complete {
			meta.Version = strings.Clone(event.Version)
			return client.ErrEnough
		}
		if event.Type != wire.Added {
			return nil
		}
		if added++; listing != nil {
			items = append(items, event.Clone())
		}
		return nil
	}})
	if reply.Failure == nil && !complete {
		reply.Failure = client.NewFailure(result.CauseWatchEnded, reply.Code, "the server ended the watch-list before its initial events were done")
	} else if reply.Failure == nil {
		reply.Failure = shortList(reply.Code, added, c.op.leastItems())
	}
	if c.attempted(&reply); reply.Failure == nil && listing != nil {
		listing.Page(meta, slices.Values(items), &reply)
	}
	return reply.Failure
}

// withRetries makes an attempt, whose token the caller has, and the retries that the group allows.
func (c *call) withRetries(attempt func() *client.Failure) record.Outcome {
	e := c.group.engine
	for tries := 0; ; tries++ {
		if e.cutShort() || !time.Now().Before(c.deadline) {
			return c.gaveUp(result.UnsentLate)
		}
		f := c.judge(attempt())
		if f == nil || tries == c.group.Retries || !c.retryable(f) {
			return outcomeOf(f)
		}
		wait := f.RetryAfter
		if wait < 0 {
			wait = pause.Backoff(tries)
		}
		if !c.waitUntil(e.sending, time.Now().Add(wait), &c.parts.Backoff) || !c.nextToken() {
			return record.Outcome{Failed: true, TimedOut: true}
		}
	}
}

// retryable follows client-go, which repeats a write only when the server asks for it.
func (c *call) retryable(f *client.Failure) bool {
	switch {
	case f.Code == http.StatusTooManyRequests:
		return true
	case f.Code >= http.StatusInternalServerError:
		return f.RetryAfter >= 0
	}
	return (f.Cause == result.CauseConnection || f.Cause == result.CauseWatchEnded) && c.verb.Class() == profiles.ClassRead
}
