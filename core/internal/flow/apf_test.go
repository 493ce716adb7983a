package flow

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	"k8s.io/client-go/kubernetes/scheme"
	flowfake "k8s.io/client-go/kubernetes/typed/flowcontrol/v1/fake"
	clienttesting "k8s.io/client-go/testing"
)

const apfSeries = "apiserver_flowcontrol_"

// fakeAPI stands in for the core, whose sockets would stop a bubble's clock.
type fakeAPI struct{ flowfake.FakeFlowcontrolV1 }

func (*fakeAPI) IsWatchListSemanticsUnSupported() bool { return true }

// startAPF runs the default configuration, with the given objects stored beforehand.
func startAPF(t *testing.T, seats, configMaps int, stored ...runtime.Object) (*bench, *prometheus.Registry) {
	tracker := clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())
	for _, obj := range stored {
		utilruntime.Must(tracker.Add(obj))
	}
	client := &fakeAPI{flowfake.FakeFlowcontrolV1{Fake: &clienttesting.Fake{}}}
	client.AddReactor("*", "*", clienttesting.ObjectReaction(tracker))
	client.AddWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		w, err := tracker.Watch(action.GetResource(), "")
		return true, w, err
	})
	registry := prometheus.NewRegistry()
	a := &apf{seats: seats, metrics: newAPFMetrics(registry), env: Environment{Stored: func(schema.GroupResource) (count, bytes int64) {
		return int64(configMaps), int64(configMaps) * 1000
	}}}
	ready, ended := make(chan struct{}), make(chan error, 1)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	go func() { ended <- a.run(ctx, client, func() { close(ready) }) }()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop()
		equal(t, "the end of run", <-ended, nil)
	})
	return newBench(a.filter), registry
}

// fixedDefault is global-default with no lending and no borrowing: 20 of 245 shares.
func fixedDefault(queuing *flowcontrolv1.QueuingConfiguration) *level {
	l := bootstrap.SuggestedPriorityLevelConfigurationGlobalDefault.DeepCopy()
	l.Spec.Limited.LendablePercent, l.Spec.Limited.BorrowingLimitPercent = new(int32(0)), new(int32(0))
	l.Spec.Limited.LimitResponse.Queuing = queuing
	if queuing == nil {
		l.Spec.Limited.LimitResponse.Type = flowcontrolv1.LimitResponseTypeReject
	}
	l.ObjectMeta = metav1.ObjectMeta{Name: l.Name}
	return l
}

func TestAPFServesALevelsSeatsOverServiceTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, registry := startAPF(t, 600, 0)
		limit := func() int { return metric(t, registry, apfSeries+"current_limit_seats", "global-default") }
		equal(t, "nominal seats", metric(t, registry, apfSeries+"nominal_limit_seats", "global-default"), 49)
		equal(t, "seats at the start", limit(), 56)
		served := b.flood(t.Context(), 300, "get", time.Second)
		equal(t, "requests in a second", served, limit()*10)

		b.flood(t.Context(), 300, "get", 10*time.Second)
		equal(t, "seats after borrowing", limit(), 353)
		equal(t, "requests in a second, with borrowed seats", b.flood(t.Context(), 400, "get", time.Second), limit()*10)
		equal(t, "dispatched", metric(t, registry, apfSeries+"dispatched_requests_total"), len(b.order()))
	})
}

func TestAPFServesAQuietUserAheadOfAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := startAPF(t, 49, 0, fixedDefault(&flowcontrolv1.QueuingConfiguration{Queues: 128, HandSize: 6, QueueLengthLimit: 50}))
		// These take the level's 4 seats for 5 s.
		for range 200 {
			b.begin(t.Context(), "flood", "get")
		}
		for range 5 {
			start := time.Now()
			if code := b.call(t.Context(), "quiet", "get").Code; code != http.StatusOK || time.Since(start) > 4*serviceTime {
				t.Errorf("the quiet user got %d after %s", code, time.Since(start))
			}
		}
		time.Sleep(10 * time.Second)
	})
}

func TestAPFCountsEachRejectionUnderItsReason(t *testing.T) {
	for name, c := range map[string]struct {
		queuing               *flowcontrolv1.QueuingConfiguration
		waiting, noSeat, full int
	}{
		"reject": {noSeat: 6},
		"queue":  {queuing: &flowcontrolv1.QueuingConfiguration{Queues: 1, HandSize: 1, QueueLengthLimit: 2}, waiting: 2, full: 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, registry := startAPF(t, 49, 0, fixedDefault(c.queuing))
				// A request waits for a quarter of its deadline.
				ctx, cancel := context.WithTimeout(t.Context(), 2*serviceTime)
				defer cancel()
				for range 10 {
					b.begin(ctx, "u", "get")
				}
				get := func(name string, values ...string) int { return metric(t, registry, apfSeries+name, values...) }
				equal(t, "executing", get("current_executing_requests", "global-default"), 4)
				equal(t, "waiting", get("current_inqueue_requests", "global-default"), c.waiting)
				time.Sleep(time.Second)
				equal(t, "no seat", get("rejected_requests_total", "concurrency-limit"), c.noSeat)
				equal(t, "full", get("rejected_requests_total", "queue-full"), c.full)
				equal(t, "timed out", get("rejected_requests_total", "time-out"), c.waiting)
				equal(t, "waits", get("request_wait_duration_seconds"), 10)
				equal(t, "left over", get("current_executing_requests")+get("current_executing_seats")+get("current_inqueue_requests"), 0)
			})
		})
	}
}

func TestAPFSeatsAListByItsBytesAndAnOpenWatchNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, registry := startAPF(t, 600, 500)
		b.begin(t.Context(), "u", "watch")
		b.begin(t.Context(), "u", "list")
		equal(t, "seats", metric(t, registry, apfSeries+"current_executing_seats"), 5)
		time.Sleep(time.Second)
	})
}
