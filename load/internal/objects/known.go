package objects

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/sjson"

	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

const versionPath = "metadata.resourceVersion"

// known is what a run remembers of a set's objects as the server has them.
type known struct {
	// free holds the numbers of an exclusive set's objects that have no write in flight.
	free chan int

	mu sync.RWMutex
	// stored is each standing object, kept only for updates, which must repeat what the server defaulted.
	stored []storedObject
	// sample is one object, for evaluating selectors.
	sample []byte
	// newest is the highest resourceVersion that Learn has seen.
	newest uint64
}

type storedObject struct {
	// body has no status, managedFields or version. It is never changed, only replaced.
	body    []byte
	version string
}

// Take waits for a standing object of an exclusive set that has no write in flight. Release must follow.
func (s *Set) Take(ctx context.Context, waited *time.Duration) (Object, bool) {
	select {
	case n := <-s.free:
		return Object{N: n}, true
	default:
	}
	began := time.Now()
	defer func() { *waited += time.Since(began) }()
	select {
	case n := <-s.free:
		return Object{N: n}, true
	case <-ctx.Done():
		return Object{}, false
	}
}

// Release gives back an object that was taken.
func (s *Set) Release(o Object) { s.free <- o.N }

// Needs reports whether this process must know a standing object as the server stored it.
func (s *Set) Needs(n int) bool {
	updates := s.stored != nil && !s.Writers.Empty() && (s.free == nil || s.Writers.Owns(n))
	return updates || n == 0 && s.Watched
}

// Versioned reports whether updates carry a version, so that the answer to every write must be read for it.
func (s *Spec) Versioned() bool { return s.Contended || s.Exclusive() }

// Learn takes what is needed from an object as the server stored it.
func (s *Set) Learn(o Object, stored []byte) {
	version, body := wire.ReadMeta(stored).Clone().Version, stored
	keep := s.stored != nil && !o.Pooled
	for _, path := range []string{"status", "metadata.managedFields", versionPath} {
		if keep {
			body, _ = sjson.DeleteBytes(body, path) // the paths are plain
		}
	}
	s.mu.Lock()
	s.sample, s.newest = stored, max(s.newest, wire.Revision(version))
	if keep {
		s.stored[o.N].body = body
	}
	s.mu.Unlock()
	s.Advance(o, version)
}

// Advance notes a version that a standing object has reached, unless a later one is known.
func (s *Set) Advance(o Object, version string) {
	if !s.Versioned() || o.Pooled || version == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored := &s.stored[o.N]; wire.Revision(version) >= wire.Revision(stored.version) {
		stored.version = version
	}
}

// current returns an object to update, and the version in it, if any.
func (s *Set) current(o Object) (body []byte, version string, err error) {
	s.mu.RLock()
	stored := s.stored[o.N]
	s.mu.RUnlock()
	if stored.version == "" {
		return stored.body, "", nil
	}
	body, err = sjson.SetBytes(stored.body, versionPath, stored.version)
	return body, stored.version, err
}

// Newest returns the highest resourceVersion that Learn has seen.
func (s *Set) Newest() string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return strconv.FormatUint(s.newest, 10)
}
