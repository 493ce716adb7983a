package store

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// BackendError is a failure of the store itself, in the backend's own words.
type BackendError struct{ Err error }

func (e *BackendError) Error() string { return e.Err.Error() }
func (e *BackendError) Unwrap() error { return e.Err }

// Gate stands before any Store. It times each call, can hold all of them up,
// and marks the backend's failures. Changes already made still reach followers.
type Gate struct {
	Store
	get, create, update, remove, revision prometheus.Observer

	// stalled is nil, or is closed when the last stall ends.
	stalled atomic.Pointer[chan struct{}]
	mu      sync.Mutex
	stalls  int
}

// NewGate registers its timings under kube-apiserver's name for them.
func NewGate(backend Store, metrics prometheus.Registerer) *Gate {
	timings := promauto.With(metrics).NewHistogramVec(prometheus.HistogramOpts{
		Name: "etcd_request_duration_seconds", Help: "Time that calls to the store took, retries included.",
		Buckets: []float64{0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 2, 4, 8, 15, 30, 60},
	}, []string{"operation"}).WithLabelValues
	return &Gate{
		Store: backend, get: timings("get"), create: timings("create"), update: timings("update"),
		remove: timings("delete"), revision: timings("getCurrentResourceVersion"),
	}
}

// Stall holds every new call until resume is called. Stalls may overlap.
func (g *Gate) Stall() (resume func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stalls++; g.stalls == 1 {
		g.stalled.Store(new(make(chan struct{})))
	}
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.stalls--; g.stalls == 0 {
			close(*g.stalled.Swap(nil))
		}
	})
}

func pass[T any](ctx context.Context, g *Gate, timing prometheus.Observer, call func() (T, error)) (result T, err error) {
	defer func(start time.Time) { timing.Observe(time.Since(start).Seconds()) }(time.Now())
	if stalled := g.stalled.Load(); stalled != nil {
		select {
		case <-*stalled:
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
	result, err = call()
	switch {
	case err == nil, errors.Is(err, ErrNotFound), errors.Is(err, ErrConflict):
		return result, err
	case ctx.Err() != nil:
		return result, ctx.Err()
	}
	return result, &BackendError{err}
}

// Get implements Store.
func (g *Gate) Get(ctx context.Context, key string) (Entry, error) {
	return pass(ctx, g, g.get, func() (Entry, error) { return g.Store.Get(ctx, key) })
}

// Put implements Store.
func (g *Gate) Put(ctx context.Context, key string, value []byte, expect int64) (int64, error) {
	timing := g.update
	if expect == 0 {
		timing = g.create
	}
	return pass(ctx, g, timing, func() (int64, error) { return g.Store.Put(ctx, key, value, expect) })
}

// Delete implements Store.
func (g *Gate) Delete(ctx context.Context, key string, expect int64) (int64, error) {
	return pass(ctx, g, g.remove, func() (int64, error) { return g.Store.Delete(ctx, key, expect) })
}

// Revision implements Store.
func (g *Gate) Revision(ctx context.Context) (int64, error) {
	return pass(ctx, g, g.revision, func() (int64, error) { return g.Store.Revision(ctx) })
}
