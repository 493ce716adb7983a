//go:build e2e

package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/cpload/kubectl-cpload/core/internal/store"
	"github.com/cpload/kubectl-cpload/core/internal/store/storetest"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

// step is one call on a register. Every written value is unique, so it stands for its revision.
type step struct {
	write    bool
	from, to string // a read saw from; a write swaps from for to
	err      error
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		s, _ := input.(step)
		matches := state == s.from
		switch {
		case !s.write:
			return matches, state
		case errors.Is(s.err, store.ErrConflict):
			return !matches, state
		case matches:
			return true, s.to
		}
		return s.err != nil, state
	},
}

// workload races writers on one register, and has each also create keys of its own.
type workload struct {
	clock, swaps atomic.Int64
	mu           sync.Mutex
	history      []porcupine.Operation
	created      []string
}

func (w *workload) record(began int64, s step) {
	ended := w.clock.Add(1)
	if s.err != nil && !errors.Is(s.err, store.ErrConflict) {
		ended = math.MaxInt64 // it may land at any later time, or never
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, porcupine.Operation{Input: s, Call: began, Return: ended})
}

func (w *workload) run(ctx context.Context, s *Store) {
	for pause.For(ctx, 10*time.Millisecond) {
		began := w.clock.Add(1)
		entry, err := s.Get(ctx, "register")
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			continue
		}
		w.record(began, step{from: string(entry.Value)})
		began = w.clock.Add(1)
		value := fmt.Sprint(began)
		if _, err = s.Put(ctx, "register", []byte(value), entry.Revision); err == nil {
			w.swaps.Add(1)
		}
		w.record(began, step{write: true, from: string(entry.Value), to: value, err: err})
		if _, err := s.Put(ctx, value, nil, 0); err == nil || errors.Is(err, store.ErrConflict) {
			w.mu.Lock()
			w.created = append(w.created, fmt.Sprint(value, errText(err)))
			w.mu.Unlock()
		}
	}
}

// errText spoils the key of a creation that conflicted with itself, so that it is reported.
func errText(err error) string {
	if err == nil {
		return ""
	}
	return " (" + err.Error() + ")"
}

func (w *workload) progresses(t *testing.T, when string) {
	t.Helper()
	want := w.swaps.Load() + 30
	eventually(t, "writes "+when, func() error {
		if short := want - w.swaps.Load(); short > 0 {
			return fmt.Errorf("%d short", short)
		}
		return nil
	})
}

func TestE2EMemberLoss(t *testing.T) {
	for _, members := range []int{3, 5} {
		t.Run(fmt.Sprint(members, " members"), func(t *testing.T) {
			t.Parallel()
			memberLoss(t, members)
		})
	}
}

func memberLoss(t *testing.T, members int) {
	folder := ClusterOptions{Members: members, Dir: t.TempDir()}
	c := start(t, folder)
	o := options(c.Endpoints()...)
	o.Connections = 10
	patient := dial(t, o)
	o.Timeout, o.Backoff = time.Second, 20*time.Millisecond
	var s *Store
	eventually(t, "dial", func() (err error) {
		s, err = Dial(t.Context(), o)
		return err
	})
	t.Cleanup(func() { check(t, s.Close()) })
	mirror := storetest.Follow(t, patient)

	var w workload
	var group sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	defer group.Wait()
	defer cancel()
	for range 6 {
		group.Go(func() { w.run(ctx, s) })
	}
	w.progresses(t, "at first")
	var stopped []int
	for len(stopped) <= members/2 {
		leader, err := c.Leader(ctx)
		check(t, err)
		check(t, c.StopMember(leader))
		if stopped = append(stopped, leader); len(stopped) <= members/2 {
			w.progresses(t, fmt.Sprint("without members ", stopped))
		}
	}
	if _, err := s.Put(ctx, "no quorum", nil, 0); err == nil || errors.Is(err, store.ErrConflict) {
		t.Fatalf("a write without a quorum: %v", err)
	}
	for _, i := range stopped {
		check(t, c.StartMember(ctx, i))
	}
	w.progresses(t, "after the quorum is back")
	cancel()
	group.Wait()

	values := mirror.Sync(t, patient)
	for _, key := range w.created {
		if _, ok := values[key]; !ok {
			t.Errorf("acknowledged key %s is lost", key)
		}
	}
	t.Logf("%d calls on the register, %d swaps, %d keys", len(w.history), w.swaps.Load(), len(w.created))
	if got := porcupine.CheckOperationsTimeout(register, w.history, time.Minute); got != porcupine.Ok {
		t.Fatalf("the history is not shown linearizable: %s", got)
	}
	// A read of the empty register, after a write was acknowledged, is what a lost write looks like.
	won := w.history[slices.IndexFunc(w.history, func(op porcupine.Operation) bool {
		s, _ := op.Input.(step)
		return s.write && s.err == nil
	})]
	doctored := append(slices.Clone(w.history), porcupine.Operation{Input: step{}, Call: won.Return + 1, Return: won.Return + 2})
	if got := porcupine.CheckOperationsTimeout(register, doctored, time.Minute); got != porcupine.Illegal {
		t.Fatalf("a doctored history was judged %s", got)
	}

	check(t, c.Close())
	o.Endpoints, o.Timeout = start(t, folder).Endpoints(), patient.options.Timeout
	_, err := dial(t, o).Get(t.Context(), w.created[len(w.created)-1])
	check(t, err)
}
