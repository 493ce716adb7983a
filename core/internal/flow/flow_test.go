package flow

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/util/flowcontrol"
)

const serviceTime = 100 * time.Millisecond

// bench is a filter in front of a handler that sleeps, on a bubble's clock.
type bench struct {
	handler http.Handler
	mu      sync.Mutex
	served  []string
}

func newBench(filter Filter) *bench {
	b := &bench{}
	b.handler = filter(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		caller, _ := request.UserFrom(req.Context())
		b.mu.Lock()
		b.served = append(b.served, caller.GetName())
		b.mu.Unlock()
		flowcontrol.WatchInitialized(req.Context())
		time.Sleep(serviceTime)
	}))
	return b
}

// order is who has been served so far.
func (b *bench) order() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.served)
}

func (b *bench) call(ctx context.Context, name, verb string, groups ...string) *httptest.ResponseRecorder {
	ctx = request.WithUser(ctx, &user.DefaultInfo{Name: name, Groups: append([]string{user.AllAuthenticated}, groups...)})
	ctx = request.WithRequestInfo(ctx, &request.RequestInfo{
		IsResourceRequest: true, Verb: verb, APIVersion: "v1", Resource: "configmaps", Namespace: "default",
	})
	response := httptest.NewRecorder()
	b.handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return response
}

// begin returns once the request is being served, is waiting or has been refused.
func (b *bench) begin(ctx context.Context, name, verb string, groups ...string) <-chan *httptest.ResponseRecorder {
	response := make(chan *httptest.ResponseRecorder, 1)
	go func() { response <- b.call(ctx, name, verb, groups...) }()
	synctest.Wait()
	return response
}

// flood keeps so many requests under way, and returns how many were served within the span.
func (b *bench) flood(ctx context.Context, clients int, verb string, span time.Duration) int {
	var (
		all    sync.WaitGroup
		served atomic.Int32
	)
	end := time.Now().Add(span)
	for range clients {
		all.Go(func() {
			for time.Now().Before(end) {
				if b.call(ctx, "flood", verb).Code != http.StatusOK {
					time.Sleep(serviceTime)
				} else if !time.Now().After(end) {
					served.Add(1)
				}
			}
		})
	}
	all.Wait()
	return int(served.Load())
}

// metric sums the series of a name that have all the label values; of a histogram, the counts.
func metric(t *testing.T, registry *prometheus.Registry, name string, values ...string) int {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var sum float64
	for _, family := range families {
		for _, m := range family.GetMetric() {
			missing := slices.Clone(values)
			for _, label := range m.GetLabel() {
				missing = slices.DeleteFunc(missing, func(value string) bool { return value == label.GetValue() })
			}
			if family.GetName() == name && len(missing) == 0 {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return int(sum)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestMaxInflightServesSeatsOverServiceTime(t *testing.T) {
	for verb, seats := range map[string]int{"get": 7, "update": 3} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(MaxInflight(7, 3))
			for range seats {
				b.begin(t.Context(), "first", verb)
			}
			equal(t, "one more "+verb, b.call(t.Context(), "quiet", verb).Code, http.StatusTooManyRequests)
			time.Sleep(2 * serviceTime)
			equal(t, verb+"s in a second", b.flood(t.Context(), 30, verb, time.Second), seats*10)
		})
	}
}

func TestPriorityQueueServesWorkersOverServiceTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(PriorityQueue(8, 10, nil))
		equal(t, "requests in a second", b.flood(t.Context(), 30, "get", time.Second), 80)
	})
}

func TestPriorityQueueGoesByClassAndThenByArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		b := newBench(PriorityQueue(1, 100, registry))
		for _, name := range strings.Fields("r0 h1 r1 w1 r2 h2 w2 w3 r3 h3 r4 w4") {
			switch name[0] {
			case 'r':
				b.begin(t.Context(), name, "list")
			case 'w':
				b.begin(t.Context(), name, "patch")
			default:
				b.begin(t.Context(), name, "create", WebhookGroup)
			}
		}
		equal(t, "waiting reads", metric(t, registry, "cpload_priority_queue_length", "read"), 4)
		time.Sleep(time.Minute)
		equal(t, "order", strings.Join(b.order(), " "), "r0 w1 w2 w3 w4 r1 r2 r3 r4 h1 h2 h3")
		equal(t, "left waiting", metric(t, registry, "cpload_priority_queue_length"), 0)
		equal(t, "webhooks' waits", metric(t, registry, "cpload_priority_queue_wait_duration_seconds", "webhook"), 3)
	})
}

func TestAnExpiredRequestFreesItsPlaceInAFullQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, ctx := prometheus.NewRegistry(), t.Context()
		b := newBench(PriorityQueue(1, 2, registry))
		brief, cancel := context.WithTimeout(ctx, serviceTime/2)
		defer cancel()
		start := time.Now()
		b.begin(ctx, "first", "get")
		expired := b.begin(brief, "expired", "get")
		b.begin(ctx, "second", "get")

		full := b.call(ctx, "refused", "create")
		equal(t, "code when full", full.Code, http.StatusTooManyRequests)
		equal(t, "Retry-After", full.Header().Get("Retry-After"), "1")
		equal(t, "names the queue", strings.Contains(full.Body.String(), "priority queue is full"), true)
		b.begin(ctx, "watch", "watch")
		b.begin(ctx, "admin", "get", user.SystemPrivilegedGroup)

		equal(t, "code on expiry", (<-expired).Code, http.StatusGatewayTimeout)
		equal(t, "left after", time.Since(start), serviceTime/2)
		equal(t, "code in the freed place", b.call(ctx, "third", "get").Code, http.StatusOK)
		equal(t, "order", strings.Join(b.order(), " "), "first watch admin second third")
		const rejected = "cpload_priority_queue_rejected_requests_total"
		equal(t, "refused", metric(t, registry, rejected, "mutating", "queue-full"), 1)
		equal(t, "expired", metric(t, registry, rejected, "read", "time-out"), 1)
	})
}

func TestNoWorkerIsLostToARequestThatExpiresAsItsTurnComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(PriorityQueue(1, 2, nil))
		for range 200 {
			ctx, cancel := context.WithTimeout(t.Context(), serviceTime)
			b.begin(t.Context(), "first", "get")
			b.call(ctx, "tied", "get")
			cancel()
		}
		time.Sleep(time.Second)
		equal(t, "requests in a second", b.flood(t.Context(), 3, "get", time.Second), 10)
	})
}
