package engine

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// neverMade is where the numbers of dry runs' objects begin, beyond any that a pool reaches.
const neverMade = 1 << 40

// write carries out a call that changes one object or, as a deletecollection, several.
func (c *call) write() record.Outcome {
	op := c.op
	batch, ok := c.acquire()
	if !ok {
		c.release(batch, false, false)
		return c.gaveUp(result.UnsentPool)
	}
	var outcome record.Outcome
	written, unsure := false, false
	if len(op.parts) > 0 {
		outcome = c.writeDocuments(batch[0])
		written = outcome.Succeeded()
		unsure = !written && c.attempts > 0
	} else {
		outcome, written, unsure = c.writeObjects(op, batch)
	}
	c.release(batch, written, unsure)
	return outcome
}

// writeDocuments creates an object's parts and then the object, or deletes them the other way round. Each takes a token, as a page does.
func (c *call) writeDocuments(o objects.Object) (outcome record.Outcome) {
	order := append(slices.Clone(c.op.parts), c.op)
	if c.op.Verb != profiles.Create {
		slices.Reverse(order)
	}
	for i, op := range order {
		if i > 0 && !c.nextToken() {
			return c.gaveUp(result.UnsentThrottle)
		}
		if outcome, _, _ = c.writeObjects(op, []objects.Object{o}); !outcome.Succeeded() {
			break
		}
	}
	return outcome
}

// writeObjects sends one request and its retries. unsure is whether the objects may not be as we last knew them.
func (c *call) writeObjects(op *operation, batch []objects.Object) (outcome record.Outcome, written, unsure bool) {
	set := op.set
	followers := set.followers
	if !op.stores {
		followers = nil
	}
	r := c.requestOf(op, op.writePath(batch))
	r.Meta = op.stores && op.Verb != profiles.DeleteCollection && (set.timesChanges || set.Versioned() || set.tracker != nil || set.checker != nil || set.ledger != nil && set.Unstamped)
	writes := make([]objects.Write, len(batch))
	outcome = c.withRetries(func() *client.Failure {
		for i, o := range batch {
			// A watcher finds no stamp on a write to a subresource, so nothing must wait for one.
			writes[i] = objects.Write{Verb: op.Verb, Object: o, Timed: c.series != nil, Stamp: c.group.engine.clock.Stamp(c.series != nil && op.Subresource == "")}
			writes[i].Changes, writes[i].Ahead = op.writer.Changes, c.ahead
		}
		var err error
		if r.Body, err = op.writer.Body(&writes[0]); err != nil {
			return client.NewFailure(result.CauseOther, 0, "the object cannot be encoded: "+err.Error())
		}
		tell(followers, writes, follower.Sending)
		reply := c.send(&r)
		set.Advance(batch[0], reply.Version)
		tell(followers, writes, func(f follower, w objects.Write) { f.Answered(w, &reply) })
		f := reply.Failure
		written = f == nil
		unsure = unsure || f != nil && (f.MayHaveLanded() || f.Code == http.StatusConflict || f.Code == http.StatusNotFound || len(batch) > 1)
		return f
	})
	return outcome, written, unsure
}

func tell(followers []follower, writes []objects.Write, news func(follower, objects.Write)) {
	for _, f := range followers {
		for _, w := range writes {
			news(f, w)
		}
	}
}

// acquire finds objects that this write cannot fail on for any fault of ours. Even without ok, release must follow.
func (c *call) acquire() (batch []objects.Object, ok bool) {
	op, set := c.op, c.op.set
	var take func(context.Context, *time.Duration) (objects.Object, bool)
	switch {
	case op.Subresource == profiles.Token, op.Unchanged:
		return []objects.Object{set.Pick(c.pick)}, true
	case op.Verb == profiles.Create && !op.stores:
		return []objects.Object{{N: neverMade + int(c.pick%neverMade), Pooled: true}}, true
	case op.Verb == profiles.Create:
		take = set.Spares.Fresh
	case op.UsesPool():
		take = set.Spares.Take
	case set.Exclusive():
		take = set.Take
	default:
		return []objects.Object{set.Pick(c.pick)}, true
	}
	ctx, cancel := context.WithDeadline(c.group.engine.sending, c.deadline)
	defer cancel()
	for range max(op.Limit, 1) {
		o, ok := take(ctx, &c.parts.Pool)
		if !ok {
			return batch, false
		}
		batch = append(batch, o)
	}
	return batch, true
}

func (c *call) release(batch []objects.Object, written, unsure bool) {
	op, set := c.op, c.op.set
	for _, o := range batch {
		created := written && op.Verb == profiles.Create
		switch {
		case o.Pooled && !op.stores, op.Subresource == profiles.Token, op.Unchanged:
		case o.Pooled && !written && unsure:
			set.Spares.Discard(o)
		case created && set.tracker != nil: // nothing may delete it before that
			set.tracker.WhenTimed(o, func() { set.Spares.Put(o) })
		case created, o.Pooled && !written && op.Verb != profiles.Create:
			set.Spares.Put(o)
		case o.Pooled || !set.Versioned():
		case !written && unsure:
			set.refresh(o)
		case set.Exclusive():
			set.Release(o)
		}
	}
}
