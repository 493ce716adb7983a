package cache

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// write is what a writer knows that it did: the oracle owes nothing to the cache.
type write struct {
	revision                 int64
	namespace, before, after string // "" for no object
}

// session is one watch: it claims to have seen all of (from, to].
type session struct {
	namespace, only string // "" for any
	from, to        int64
	seen            []string
	expired         bool
}

func (s session) owed(writes []write) (events []string) {
	selects := func(value string) bool { return value != "" && (s.only == "" || s.only == value) }
	for _, w := range writes {
		if w.revision <= s.from || w.revision > s.to || s.namespace != "" && s.namespace != w.namespace {
			continue
		}
		types := map[[2]bool]Type{{false, true}: Added, {true, true}: Modified, {true, false}: Deleted}
		if t, ok := types[[2]bool{selects(w.before), selects(w.after)}]; ok {
			events = append(events, fmt.Sprint(t, w.revision, w.before, ">", w.after))
		}
	}
	return events
}

func TestAWatcherGetsEveryEventInOrderOrExpires(t *testing.T) {
	for _, sharded := range []bool{true, false} {
		var events, expiries, reaps int
		for seed := range uint64(20) {
			writes, sessions, reaped := churn(t, sharded, seed)
			reaps += min(int(reaped-1), 1)
			for _, s := range sessions {
				if want := s.owed(writes); !slices.Equal(s.seen, want) {
					t.Fatalf("sharded %t, seed %d: watch %+v\nwas owed %v", sharded, seed, s, want)
				}
				events += len(s.seen)
				if s.expired {
					expiries++
				}
			}
		}
		t.Logf("sharded %t: %d events, %d expiries, %d runs that reaped history", sharded, events, expiries, reaps)
		if events == 0 || expiries == 0 || sharded && reaps == 0 {
			t.Error("the runs were too tame to show anything")
		}
	}
}

// churn races writers, watchers and the sweeper over small rings. Each write is one tick of the clock.
func churn(t *testing.T, sharded bool, seed uint64) (writes []write, sessions []session, reaped int64) {
	var (
		clock                    atomic.Int64
		mu                       sync.Mutex
		feed, writers, observers sync.WaitGroup
	)
	backend := store.NewMemory()
	c := New(Options{Sharded: sharded, Events: 2 + int(seed%8), MaxBytes: int64(4+seed) * eventOverhead, TTL: 12, Now: func() time.Time { return time.Unix(0, clock.Load()) }}, asText)
	ctx, stop := context.WithCancel(t.Context())
	feed.Go(func() { _ = c.Run(ctx, backend) })
	if err := c.WaitFor(ctx, 1); err != nil {
		t.Error(err)
	}
	for id := range uint64(3) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(seed, id))
			for range 150 {
				w := write{namespace: fmt.Sprint(random.IntN(1 + random.IntN(8))), after: []string{"red", "blue", ""}[random.IntN(3)]}
				key := fmt.Sprint("r/", w.namespace, "/", random.IntN(2))
				old, _ := backend.Get(ctx, key)
				var err error
				if w.before = string(old.Value); w.after == "" {
					w.revision, err = backend.Delete(ctx, key, old.Revision)
				} else {
					w.revision, err = backend.Put(ctx, key, []byte(w.after), old.Revision)
				}
				if err == nil && c.WaitFor(ctx, w.revision) == nil {
					mu.Lock()
					writes = append(writes, w)
					mu.Unlock()
				}
				if clock.Add(1)%5 == 0 {
					c.sweep()
				}
			}
		})
		observers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 100+id)); ctx.Err() == nil; runtime.Gosched() {
				s := observe(t, c, random)
				mu.Lock()
				sessions = append(sessions, s)
				mu.Unlock()
			}
		})
	}
	writers.Wait()
	stop()
	observers.Wait()
	feed.Wait()
	reaped = c.resource("r").reaped
	slices.SortFunc(writes, func(a, b write) int { return int(a.revision - b.revision) })
	if c.Expire(); c.history != (history[string]{}) {
		t.Errorf("with no event left, the history is %+v", c.history)
	}
	return writes, sessions, reaped
}

func observe(t *testing.T, c *Cache[string], random *rand.Rand) session {
	s := session{from: max(1, c.Revision()+2-random.Int64N(1+random.Int64N(40))), only: []string{"", "red"}[random.IntN(2)]}
	if random.IntN(4) > 0 {
		s.namespace = fmt.Sprint(random.IntN(8))
	}
	w, err := c.Watch("r", Filter[string]{s.namespace, func(v string) bool { return s.only == "" || v == s.only }, "only " + s.only}, s.from)
	if err == nil {
		defer w.Stop()
	}
	for rounds := 1 + random.IntN(6); err == nil && rounds > 0; rounds-- {
		_ = c.WaitFor(t.Context(), c.Revision()+random.Int64N(5)) // fails only when the run is over
		var deliveries []Delivery[string]
		var head int64
		deliveries, head, err = w.Drain(nil)
		s.to = max(s.to, head)
		for _, d := range deliveries {
			s.seen = append(s.seen, fmt.Sprint(d.Type, d.Revision, d.Previous, ">", d.Object))
		}
	}
	if _, s.expired = errors.AsType[*ExpiredError](err); err != nil && !s.expired {
		t.Error(err)
	}
	return s
}
