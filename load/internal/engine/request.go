package engine

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// This file holds what a call from a group's mix does for each verb.

// run carries the call out, and returns when it ended on the run's clock.
func (c *call) run() time.Duration {
	switch {
	case !c.awaitToken(c.group.engine.sending):
		return c.finish(c.gaveUp(result.UnsentThrottle))
	case c.verb == profiles.Get:
		return c.finish(c.get())
	case c.op.Read == profiles.WatchList:
		return c.finish(c.persist(c.streamList))
	case c.verb == profiles.List:
		return c.finish(c.list())
	}
	return c.finish(c.write())
}

func (c *call) request(path string) client.Request {
	r := client.Request{Method: c.op.method, Path: path, Header: c.op.measured, Deadline: c.deadline, Expect: client.Expect{Kinds: c.op.kinds}}
	if c.series == nil {
		r.Header = c.op.unmeasured
	}
	return r
}

// send makes one attempt.
func (c *call) send(r *client.Request) client.Reply {
	reply := c.client.conn.Do(r)
	c.attempted(&reply)
	return reply
}

func (c *call) get() record.Outcome {
	r := c.request(c.op.pathOf(c.op.set.Pick(c.pick)))
	return c.persist(func() *client.Failure { return c.send(&r).Failure })
}

func (c *call) list() record.Outcome {
	var page wire.ListMeta
	for {
		r := c.request(c.op.listPath(c.pick, page.Continue))
		if c.op.Limit > 0 {
			r.Read = func(body io.Reader) (err error) {
				page, err = wire.ReadListMeta(body)
				return err
			}
		}
		outcome := c.persist(func() *client.Failure { return c.send(&r).Failure })
		if !outcome.Succeeded() || page.Continue == "" {
			return outcome
		}
		if !c.nextToken() {
			return c.gaveUp(result.UnsentThrottle)
		}
	}
}

// streamList reads a watch-list to the end of its initial events, and hangs up.
func (c *call) streamList() *client.Failure {
	complete := false
	reply := watch.Follow(c.client.conn, c.request(c.op.listPath(c.pick, "")), watch.Handler{Event: func(event wire.Event) error {
		if complete = event.Type == wire.Bookmark && bytes.Contains(event.Frame, []byte(metav1.InitialEventsAnnotationKey)); complete {
			return client.ErrEnough
		}
		return nil
	}})
	if reply.Failure == nil && !complete {
		reply.Failure = client.NewFailure(result.CauseWatchEnded, reply.Code, "the server ended the watch-list before its initial events were done")
	}
	c.attempted(&reply)
	return reply.Failure
}

func (c *call) write() record.Outcome {
	op, set := c.op, c.op.set
	o, ok := c.acquire()
	if !ok {
		return c.gaveUp(result.UnsentPool)
	}
	var answer objects.Answer
	r := c.request(op.pathOf(o))
	if !o.Pooled && set.Exclusive() {
		r.Read = func(body io.Reader) error {
			object, err := wire.ReadAll(body, wire.MaxObject)
			answer.Version = strings.Clone(wire.ReadMeta(object).Version)
			return err
		}
	}
	unsure := false // whether the object may not be as we last knew it
	outcome := c.persist(func() *client.Failure {
		// A watcher finds no stamp on a write to a subresource, so the ledger must not expect it.
		w := objects.Write{Verb: op.Verb, Object: o, Stamp: c.group.engine.clock.Stamp(c.series != nil && op.Subresource == "")}
		var err error
		if r.Body, err = set.Body(op.Request, o, w.Stamp, op.protobufBody); err != nil {
			return client.NewFailure(result.CauseOther, 0, "the object cannot be encoded: "+err.Error())
		}
		set.sending(w)
		answer.Reply = c.send(&r)
		for _, f := range set.followers {
			f.Answered(w, answer)
		}
		f := answer.Failure
		unsure = unsure || f != nil && (f.MayHaveLanded() || f.Code == http.StatusConflict || f.Code == http.StatusNotFound)
		return f
	})
	c.release(o, outcome.Succeeded(), unsure, answer.Version)
	return outcome
}

// acquire finds an object that this write cannot fail on for any fault of ours.
func (c *call) acquire() (objects.Object, bool) {
	set := c.op.set
	var wait func(context.Context, *time.Duration) (objects.Object, bool)
	switch {
	case c.verb == profiles.Create:
		wait = set.Spares.Fresh
	case c.verb == profiles.Delete:
		wait = set.Spares.Take
	case set.Exclusive():
		wait = set.Take
	default:
		return set.Pick(c.pick), true
	}
	ctx, cancel := context.WithDeadline(c.group.engine.sending, c.deadline)
	defer cancel()
	return wait(ctx, &c.parts.Pool)
}

func (c *call) release(o objects.Object, written, unsure bool, version string) {
	set := c.op.set
	switch {
	case o.Pooled && !written && unsure:
		set.Spares.Discard(o)
	case o.Pooled:
		if exists := written == (c.verb == profiles.Create); exists {
			set.Spares.Put(o)
		}
	case !set.Exclusive():
	case !written && unsure:
		set.refresh(o)
	default:
		set.Release(o, version)
	}
}

// persist makes an attempt, whose token the caller has, and the retries that the group allows.
func (c *call) persist(attempt func() *client.Failure) record.Outcome {
	e := c.group.engine
	for tries := 0; ; tries++ {
		if e.cutShort() || !time.Now().Before(c.deadline) {
			return c.gaveUp(result.UnsentLate)
		}
		f := attempt()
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
