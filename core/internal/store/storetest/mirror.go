package storetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// Mirror is a follower that holds a backend to the order it promises.
type Mirror struct {
	mu       sync.Mutex
	values   map[string]string
	revision int64
	resets   int
}

// Follow mirrors s until the test ends, and returns once it has been listed.
func Follow(t *testing.T, s store.Store) *Mirror {
	t.Helper()
	m := &Mirror{}
	var group sync.WaitGroup
	group.Go(func() {
		if err := s.Follow(t.Context(), m); !errors.Is(err, context.Canceled) {
			t.Errorf("Follow ended: %v", err)
		}
	})
	t.Cleanup(group.Wait)
	m.Sync(t, s)
	return m
}

// Reset implements store.Follower.
func (m *Mirror) Reset(entries []store.Entry, revision int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision < m.revision || !slices.IsSortedFunc(entries, func(a, b store.Entry) int { return strings.Compare(a.Key, b.Key) }) {
		return fmt.Errorf("a list at %d, after %d, is late or out of order", revision, m.revision)
	}
	m.values, m.revision = map[string]string{}, revision
	m.resets++
	for _, entry := range entries {
		if _, twice := m.values[entry.Key]; twice || entry.Revision > revision {
			return fmt.Errorf("%s at %d is repeated in, or newer than, a list at %d", entry.Key, entry.Revision, revision)
		}
		m.values[entry.Key] = string(entry.Value)
	}
	return nil
}

// Apply implements store.Follower.
func (m *Mirror) Apply(changes []store.Change, revision int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, change := range changes {
		if change.Revision <= m.revision {
			return fmt.Errorf("a change at %d came after %d", change.Revision, m.revision)
		}
		m.values[change.Key], m.revision = string(change.Value), change.Revision
		if change.Deleted {
			delete(m.values, change.Key)
		}
	}
	if revision < m.revision {
		return fmt.Errorf("the revision went back from %d to %d", m.revision, revision)
	}
	m.revision = revision
	return nil
}

// Resets is how often the store has been listed.
func (m *Mirror) Resets() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.resets
}

// Sync makes a consistent read: it returns the values once the mirror has reached the revision of s.
func (m *Mirror) Sync(t *testing.T, s store.Store) map[string]string {
	t.Helper()
	want, err := s.Revision(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		m.mu.Lock()
		at, values := m.revision, maps.Clone(m.values)
		m.mu.Unlock()
		if at >= want {
			return values
		}
		if time.Now().After(deadline) {
			t.Fatalf("the follower is at revision %d and never reached %d", at, want)
		}
	}
}

func mirrored(t *testing.T, s store.Store) {
	early, want := Follow(t, s), map[string]string{}
	for i := range 20 {
		key, value := fmt.Sprintf("kind/%d", i), strings.Repeat("\x00v", i)
		revision, err := s.Put(t.Context(), key, []byte(value), 0)
		if want[key] = value; err == nil && i%3 == 1 {
			delete(want, key)
			_, err = s.Delete(t.Context(), key, revision)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := early.Sync(t, s); !maps.Equal(got, want) {
			t.Fatalf("followed %q, want %q", got, want)
		}
	}
	if got := Follow(t, s).Sync(t, s); !maps.Equal(got, want) {
		t.Fatalf("listed %q, want %q", got, want)
	}
}
