package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Memory is a Store that lasts as long as the process.
type Memory struct {
	mu       sync.RWMutex
	revision int64
	entries  map[string]Entry
	feeds    map[*feed]struct{}
}

// feed holds the changes that one follower has yet to take.
type feed struct {
	pending []Change // guarded by Memory.mu
	ready   chan struct{}
}

// NewMemory returns an empty store. Like etcd it starts at revision 1, since
// the API gives resourceVersion 0 a meaning of its own.
func NewMemory() *Memory {
	return &Memory{revision: 1, entries: map[string]Entry{}, feeds: map[*feed]struct{}{}}
}

// Get implements Store.
func (m *Memory) Get(_ context.Context, key string) (Entry, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	entry, ok := m.entries[key]
	if !ok {
		return Entry{}, ErrNotFound
	}
	return entry, nil
}

// Put implements Store.
func (m *Memory) Put(_ context.Context, key string, value []byte, expect int64) (int64, error) {
	return m.swap(Change{Entry: Entry{Key: key, Value: value}}, expect)
}

// Delete implements Store.
func (m *Memory) Delete(_ context.Context, key string, expect int64) (int64, error) {
	return m.swap(Change{Entry: Entry{Key: key}, Deleted: true}, expect)
}

func (m *Memory) swap(change Change, expect int64) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	current, exists := m.entries[change.Key]
	if current.Revision != expect || change.Deleted && !exists {
		return 0, ErrConflict
	}
	m.revision++
	change.Revision = m.revision
	if change.Deleted {
		delete(m.entries, change.Key)
	} else {
		m.entries[change.Key] = change.Entry
	}
	for f := range m.feeds {
		f.pending = append(f.pending, change)
		select {
		case f.ready <- struct{}{}:
		default:
		}
	}
	return m.revision, nil
}

// Revision implements Store.
func (m *Memory) Revision(context.Context) (int64, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.revision, nil
}

// Follow implements Store. It never loses a change, so it resets only once.
func (m *Memory) Follow(ctx context.Context, follower Follower) error {
	f := &feed{ready: make(chan struct{}, 1)}
	m.mu.Lock()
	m.feeds[f] = struct{}{}
	entries, revision := slices.Collect(maps.Values(m.entries)), m.revision
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.feeds, f)
	}()

	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	if err := follower.Reset(entries, revision); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.ready:
		}
		m.mu.Lock()
		changes, revision := f.pending, m.revision
		f.pending = nil
		m.mu.Unlock()
		if err := follower.Apply(changes, revision); err != nil {
			return err
		}
	}
}
