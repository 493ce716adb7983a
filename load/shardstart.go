package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"
)

const (
	// seedPoll is how often a guest looks for the objects that its host is making.
	seedPoll = 250 * time.Millisecond
	// scrapeLead is how long before a fixed start the server's metrics are read.
	scrapeLead = 2 * time.Second
)

// awaitStart returns the time at which the load starts, on this process's monotonic clock, when it has come.
func (s *Session) awaitStart(ctx context.Context, ready func(context.Context) (time.Time, error)) (start time.Time, err error) {
	if shard := s.plan.options.Shard; shard != nil {
		start = shard.StartAt
	}
	if ready != nil {
		if start, err = ready(ctx); err != nil {
			return start, err
		}
	}
	if start.IsZero() {
		s.witness.scrape(ctx, 0)
		return start, nil
	}
	now := time.Now()
	if start = now.Add(start.Sub(now)); start.Before(now) {
		return start, fmt.Errorf("the time to start passed %s ago, before this process was ready; allow more time, and check the clocks", now.Sub(start).Round(time.Millisecond))
	}
	sleep(ctx, time.Until(start)-scrapeLead)
	brief, cancel := context.WithDeadline(ctx, start)
	defer cancel()
	s.witness.scrape(brief, 0)
	<-brief.Done()
	return start, ctx.Err()
}

// join is a guest's part in making a set: it waits for the standing objects, and reads what it needs of them.
func (s *Session) join(ctx context.Context, set *objectSet) error {
	if !hosted(s.plan.options.Shard) {
		if err := s.onceHosted(ctx, func() error { return s.checkSeeded(ctx, set) }); err != nil {
			return err
		}
	}
	return inParallel(ctx, set.Count, func(n int) error {
		keep := set.stored != nil && set.writers.has() && (set.free == nil || set.writers.owns(n))
		if !keep && (n > 0 || !set.watched) {
			return nil
		}
		stored, err := s.admin.get(ctx, set.path(object{n: n}))
		if err != nil {
			return err
		}
		return set.learn(object{n: n}, stored)
	})
}

var errNotSeeded = errors.New("shard 0 had not made them by the time to start; allow more time, and give every shard the same profile, flags and time")

// onceHosted repeats a guest's step for as long as shard 0 may still make what it lacks.
func (s *Session) onceHosted(ctx context.Context, step func() error) error {
	for {
		err := step()
		if !s.part.guest || hosted(s.plan.options.Shard) || !errors.Is(err, errNotSeeded) && !failedWith(err, CauseNotFound) {
			return err
		}
		if time.Until(s.plan.options.Shard.StartAt) < seedPoll || !sleep(ctx, seedPoll) {
			return errNotSeeded
		}
	}
}

// checkSeeded looks for the last object first, which spares the server a full list at each poll.
func (s *Session) checkSeeded(ctx context.Context, set *objectSet) error {
	if set.Count == 0 {
		return nil
	}
	last := object{n: set.Count - 1}
	page, err := s.admin.listPage(ctx, set.collection(last), url.Values{"fieldSelector": {"metadata.name=" + set.name(last)}})
	if err != nil || len(page.Items) == 0 {
		return cmp.Or(err, errNotSeeded)
	}
	found := 0
	for _, namespace := range set.namespaces {
		err := s.admin.list(ctx, set.resource.collection(namespace), set.selectors("", ""), func(page metadataPage) bool {
			for _, item := range page.Items {
				if o, ours := set.parseName(item.Name); ours && !o.pooled {
					found++
				}
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	if found < set.Count {
		return errNotSeeded
	}
	return nil
}
