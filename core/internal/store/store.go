// Package store is the core's source of truth: keys and values under one
// rising revision, changed only by compare-and-swap. It knows nothing of
// Kubernetes. Every backend passes the suite in storetest.
package store

import (
	"context"
	"errors"
)

var (
	// ErrNotFound means that the key has no value.
	ErrNotFound = errors.New("key not found")
	// ErrConflict means that the key was not at the expected revision, and that nothing was written.
	ErrConflict = errors.New("key is not at the expected revision")
)

// Entry is a key as the write at Revision left it. Nobody may change Value
// once it has passed into or out of a store.
type Entry struct {
	Key      string
	Value    []byte
	Revision int64
}

// Change is one write. A deletion has no value.
type Change struct {
	Entry
	Deleted bool
}

// Store is linearizable and safe for concurrent use. Revisions are positive,
// and each successful write takes a higher one than all before it.
type Store interface {
	// Get returns the entry at key, or ErrNotFound.
	Get(ctx context.Context, key string) (Entry, error)
	// Put writes value if key was last written at revision expect, or is
	// absent and expect is 0. It returns the new revision, or ErrConflict.
	Put(ctx context.Context, key string, value []byte, expect int64) (int64, error)
	// Delete removes key if it was last written at revision expect.
	// It returns the new revision, or ErrConflict.
	Delete(ctx context.Context, key string, expect int64) (int64, error)
	// Revision is at least that of every write acknowledged so far. Each
	// follower reaches it without any further write.
	Revision(ctx context.Context) (int64, error)
	// Follow lists the store into f and then feeds it every later change, in
	// order and from the calling goroutine, until ctx ends or f fails.
	// A slow follower never blocks a writer.
	Follow(ctx context.Context, f Follower) error
}

// Follower mirrors a store. Listing and watching are one call so that no
// backend must keep history for the moment between the two.
type Follower interface {
	// Reset gives all entries at a revision, in key order. It comes first, and
	// again whenever the backend has lost changes that the follower has not seen.
	Reset(entries []Entry, revision int64) error
	// Apply gives all the changes since the last call, up to revision.
	Apply(changes []Change, revision int64) error
}
