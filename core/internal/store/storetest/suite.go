// Package storetest holds the tests that every store backend must pass.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// Run tests a backend. open must return an empty store each time.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	t.Run("writes need the expected revision", func(t *testing.T) { compareAndSwap(t, open(t)) })
	t.Run("a follower sees racing writes once, in order", func(t *testing.T) { race(t, open(t)) })
	t.Run("a follower reaches each revision with no further write", func(t *testing.T) { mirrored(t, open(t)) })
}

func compareAndSwap(t *testing.T, s store.Store) {
	ctx, last := t.Context(), int64(0)
	expect := func(step string, want error) func(int64, error) int64 {
		return func(revision int64, err error) int64 {
			if !errors.Is(err, want) || err == nil && revision <= last {
				t.Fatalf("%s: revision %d after %d, error %v; want error %v", step, revision, last, err, want)
			}
			last = max(last, revision)
			return revision
		}
	}
	expect("delete a missing key", store.ErrConflict)(s.Delete(ctx, "k", 0))
	created := expect("create", nil)(s.Put(ctx, "k", []byte("a"), 0))
	expect("create again", store.ErrConflict)(s.Put(ctx, "k", []byte("x"), 0))
	updated := expect("update", nil)(s.Put(ctx, "k", []byte("b"), created))
	expect("stale update", store.ErrConflict)(s.Put(ctx, "k", []byte("x"), created))
	expect("stale delete", store.ErrConflict)(s.Delete(ctx, "k", created))
	if got, err := s.Get(ctx, "k"); err != nil || string(got.Value) != "b" || got.Revision != updated {
		t.Fatalf("Get = %+v, %v; want b at %d", got, err, updated)
	}
	deleted := expect("delete", nil)(s.Delete(ctx, "k", updated))
	expect("update a deleted key", store.ErrConflict)(s.Put(ctx, "k", []byte("x"), updated))
	if _, err := s.Get(ctx, "k"); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("Get of a deleted key: %v", err)
	}
	if got, err := s.Revision(ctx); err != nil || got < deleted {
		t.Fatalf("Revision = %d, %v; want at least %d", got, err, deleted)
	}
}

const writers, increments = 4, 50

var errFinished = errors.New("saw the last increment")

// counter follows a key whose value only ever rises by one.
type counter struct{ value int }

func (c *counter) Reset(entries []store.Entry, _ int64) error {
	if len(entries) != 1 {
		return fmt.Errorf("listed %d entries, want 1", len(entries))
	}
	c.value, _ = strconv.Atoi(string(entries[0].Value))
	return c.Apply(nil, 0)
}

func (c *counter) Apply(changes []store.Change, revision int64) error {
	for _, change := range changes {
		if c.value++; string(change.Value) != strconv.Itoa(c.value) || change.Revision > revision {
			return fmt.Errorf("got %s at %d in a batch up to %d, want %d", change.Value, change.Revision, revision, c.value)
		}
	}
	if c.value == writers*increments {
		return errFinished
	}
	return nil
}

func race(t *testing.T, s store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := s.Put(ctx, "n", []byte("0"), 0); err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	defer group.Wait()
	for range writers {
		group.Go(func() {
			for done := 0; done < increments; {
				entry, err := s.Get(ctx, "n")
				if err == nil {
					n, _ := strconv.Atoi(string(entry.Value))
					_, err = s.Put(ctx, "n", []byte(strconv.Itoa(n+1)), entry.Revision)
				}
				if err == nil {
					done++
				} else if !errors.Is(err, store.ErrConflict) {
					t.Error(err)
					cancel()
					return
				}
			}
		})
	}
	if err := s.Follow(ctx, &counter{}); !errors.Is(err, errFinished) {
		t.Error(err)
	}
}
