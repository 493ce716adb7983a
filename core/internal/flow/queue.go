package flow

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/cpload/kubectl-cpload/internal/ranked"
)

// class is a request's priority: the lowest is served first.
type class int

const (
	mutating class = iota
	read
	webhook
)

var classNames = [...]string{mutating: "mutating", read: "read", webhook: "webhook"}

func classify(info *request.RequestInfo, groups []string) class {
	switch {
	case slices.Contains(groups, WebhookGroup):
		return webhook
	case info.Verb == "get" || info.Verb == "list":
		return read
	default:
		return mutating
	}
}

var errQueueFull = errors.New("the priority queue is full, please try again later")

// priorityQueue has no goroutines: a worker is a permit, which a request that
// finishes hands to the first in line.
type priorityQueue struct {
	capacity int
	metrics  [len(classNames)]classMetrics

	mu       sync.Mutex
	idle     int // above zero only while nobody waits
	arrivals uint64
	waiting  ranked.Heap[*waiter]
}

type classMetrics struct {
	full, expired prometheus.Counter
	wait          prometheus.Observer
	length        prometheus.Gauge
}

// PriorityQueue serves workers requests at once and lets capacity more wait:
// writes first, then reads, then webhooks' calls, each in order of arrival.
// Watches and system:masters go round it.
func PriorityQueue(workers, capacity int, metrics prometheus.Registerer) Filter {
	register := promauto.With(metrics)
	rejected := register.NewCounterVec(prometheus.CounterOpts{
		Name: "cpload_priority_queue_rejected_requests_total",
		Help: "Requests that found the priority queue full, or that ended while they waited.",
	}, []string{"class", "reason"})
	wait := register.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "cpload_priority_queue_wait_duration_seconds",
		Help:    "How long the requests that got a worker waited for it.",
		Buckets: waitBuckets,
	}, []string{"class"})
	length := register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cpload_priority_queue_length",
		Help: "Requests that are waiting for a worker.",
	}, []string{"class"})

	q := &priorityQueue{capacity: capacity, idle: workers}
	for c, name := range classNames {
		q.metrics[c] = classMetrics{
			full:    rejected.WithLabelValues(name, reasonQueueFull),
			expired: rejected.WithLabelValues(name, reasonTimeOut),
			wait:    wait.WithLabelValues(name),
			length:  length.WithLabelValues(name),
		}
	}
	return q.filter
}

func (q *priorityQueue) filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, _ := request.RequestInfoFrom(req.Context())
		caller, _ := request.UserFrom(req.Context())
		if LongRunning(req, info) || slices.Contains(caller.GetGroups(), user.SystemPrivilegedGroup) {
			next.ServeHTTP(w, req)
			return
		}
		c, arrived := classify(info, caller.GetGroups()), time.Now()
		switch err := q.acquire(req.Context(), c); {
		case err == nil:
			defer q.release()
			q.metrics[c].wait.Observe(time.Since(arrived).Seconds())
			next.ServeHTTP(w, req)
		case errors.Is(err, errQueueFull):
			q.metrics[c].full.Inc()
			refuse(w, apierrors.NewTooManyRequests(err.Error(), 1))
		default:
			q.metrics[c].expired.Inc()
			refuse(w, TimedOut())
		}
	})
}

// acquire returns nil once the caller has a worker, which it must release.
func (q *priorityQueue) acquire(ctx context.Context, c class) error {
	place, err := q.join(c)
	if place == nil {
		return err
	}
	select {
	case <-place.turn:
		return nil
	case <-ctx.Done():
		if !q.leave(place) {
			q.release()
		}
		return ctx.Err()
	}
}

// join returns neither a place nor an error if a worker was idle.
func (q *priorityQueue) join(c class) (*waiter, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.idle > 0 {
		q.idle--
		return nil, nil
	}
	if len(q.waiting) >= q.capacity {
		return nil, errQueueFull
	}
	q.arrivals++
	place := &waiter{class: c, arrival: q.arrivals, turn: make(chan struct{})}
	q.waiting.Add(place)
	q.metrics[c].length.Inc()
	return place, nil
}

// leave returns false if the place was given a worker first.
func (q *priorityQueue) leave(place *waiter) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-place.turn:
		return false
	default:
		q.waiting.Remove(place)
		q.metrics[place.class].length.Dec()
		return true
	}
}

func (q *priorityQueue) release() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.idle++
		return
	}
	first := q.waiting.Remove(q.waiting[0])
	q.metrics[first.class].length.Dec()
	close(first.turn)
}

// refuse answers in JSON, which clients read whatever they asked for.
func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // the client may have gone
}

type waiter struct {
	class   class
	arrival uint64
	index   int // in the line
	turn    chan struct{}
}

func (w *waiter) Before(other *waiter) bool {
	return w.class < other.class || w.class == other.class && w.arrival < other.arrival
}

func (w *waiter) Place() *int { return &w.index }
