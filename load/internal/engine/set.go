package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/lifecycle"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/verify"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/profiles"
)

// set is a set of objects, and those who follow the writes to it.
type set struct {
	*objects.Set
	engine    *Engine
	ledger    *watch.Ledger      // nil without watches
	tracker   *lifecycle.Tracker // nil without awaits
	checker   *verify.Checker    // nil unless the run verifies
	followers []follower
	// parts hold its objects' other documents, and share its pool.
	parts []*objects.Set
	// timesChanges says that a behaviour is among them, and needs the version of each write.
	timesChanges bool
	// refreshing holds the contended objects that are being read again.
	refreshing sync.Map
}

// follower is told of each write before it leaves, and of how it went.
type follower interface {
	Sending(objects.Write)
	Answered(objects.Write, *client.Reply)
}

func (e *Engine) newSet(of *objects.Set) *set {
	s := &set{Set: of, engine: e}
	if part := e.part.OfWriters(e.plan.Profile, s.Name, true); s.Pool > 0 && !part.Empty() && s.Whole == nil {
		s.Spares = objects.NewPool(of, s, part)
	}
	for _, spec := range s.Parts { // which come before it
		part := e.sets[spec.Name].Set
		part.Spares, s.parts = s.Spares, append(s.parts, part)
	}
	if s.Watched && !s.Existing {
		s.ledger = watch.NewLedger(of, e.clock)
		s.followers = append(s.followers, s.ledger)
	}
	if len(s.Await) > 0 {
		s.tracker = lifecycle.New(of, e.clock, e.plan.Profile.Spec.Thresholds)
		s.followers = append(s.followers, s.tracker)
	}
	if e.plan.Verify && s.Whole == nil {
		s.checker = verify.New(of)
		s.followers, s.Stocked = append(s.followers, s.checker), s.checker.Stocked
	}
	return s
}

func (s *set) sending(w objects.Write) {
	for _, f := range s.followers {
		f.Sending(w)
	}
}

// enter tells the ledger of a behaviour's request, if that changes a standing object. It returns what takes the answer's body.
func (s *set) enter(c *call, path string) (answered func(body []byte, failed bool)) {
	if s != nil && s.ledger != nil && s.Unstamped && (c.verb == profiles.Update || c.verb == profiles.Patch || c.verb == profiles.Apply) {
		if o, ours := s.Parse(kube.TargetOf(path).Name); ours && !o.Pooled {
			w := objects.Write{Verb: c.verb, Object: o, Timed: c.series != nil, Stamp: s.engine.clock.Stamp(false)}
			s.ledger.Sending(w)
			return func(body []byte, failed bool) {
				var reply client.Reply
				if !failed {
					reply.Meta = wire.ReadMeta(body)
				}
				s.ledger.Answered(w, &reply)
			}
		}
	}
	return func([]byte, bool) {}
}

// Create implements objects.Upkeep.
func (s *set) Create(o objects.Object, done func(error)) {
	s.engine.upkeep.start(func(ctx context.Context) {
		for _, of := range append(slices.Clone(s.parts), s.Set) {
			if _, err := of.Make(ctx, s.engine.fixture.Client, o, s.engine.clock.Stamp(false)); err != nil {
				done(errors.Join(err, s.deleteParts(ctx, o)))
				return
			}
		}
		done(nil)
	})
}

// Delete implements objects.Upkeep.
func (s *set) Delete(o objects.Object, done func(error)) {
	s.engine.upkeep.start(func(ctx context.Context) {
		s.sending(objects.Write{Verb: profiles.Delete, Object: o, Stamp: s.engine.clock.Stamp(false), Upkeep: true})
		done(errors.Join(s.engine.fixture.Client.Delete(ctx, s.PlaceOf(o), s.NameOf(o), ""), s.deleteParts(ctx, o)))
	})
}

func (s *set) deleteParts(ctx context.Context, o objects.Object) (err error) {
	for _, part := range s.parts {
		err = errors.Join(err, s.engine.fixture.Client.Delete(ctx, part.PlaceOf(o), part.NameOf(o), ""))
	}
	return err
}

// refresh reads an object again, and then releases it if it is held. After an error the next update conflicts, and comes back here.
func (s *set) refresh(o objects.Object) {
	if _, underWay := s.refreshing.LoadOrStore(o, true); underWay {
		return
	}
	s.engine.upkeep.start(func(ctx context.Context) {
		if stored, err := s.engine.fixture.Client.Get(ctx, s.PathOf(o)); err == nil {
			s.Learn(o, stored)
		}
		if s.refreshing.Delete(o); s.Exclusive() {
			s.Release(o)
		}
	})
}

// upkeep runs the unmeasured requests that are needed while the load is on.
type upkeep struct {
	// ctx ends a little after stop is called, so that a create is not cut off and left to land after clean-up.
	ctx           context.Context
	stop, release context.CancelFunc
	jobs          sync.WaitGroup
}

func newUpkeep() *upkeep {
	running, stop := context.WithCancel(context.Background())
	u := &upkeep{stop: stop}
	u.ctx, u.release = pause.Outlasting(running, kube.Grace)
	return u
}

func (u *upkeep) start(job func(context.Context)) { u.jobs.Go(func() { job(u.ctx) }) }

// finish may be called once nothing can start a job.
func (u *upkeep) finish() {
	u.stop()
	u.jobs.Wait()
	u.release()
}
