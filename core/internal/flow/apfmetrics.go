package flow

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	"k8s.io/apiserver/pkg/util/flowcontrol/fairqueuing"
	upstream "k8s.io/apiserver/pkg/util/flowcontrol/metrics"
	flowrequest "k8s.io/apiserver/pkg/util/flowcontrol/request"
)

// Upstream's reasons for a rejection.
const (
	reasonNoSeat    = "concurrency-limit"
	reasonQueueFull = "queue-full"
	reasonTimeOut   = "time-out"
)

var waitBuckets = []float64{0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30}

// apfMetrics repeats upstream's series for one core: upstream's own are process-wide.
type apfMetrics struct {
	rejected, dispatched     *prometheus.CounterVec
	wait, estimated          *prometheus.HistogramVec
	queued, executing, seats *prometheus.GaugeVec
	nominal, current         *prometheus.GaugeVec
}

func newAPFMetrics(registerer prometheus.Registerer) *apfMetrics {
	const prefix, schema, level = "apiserver_flowcontrol_", "flow_schema", "priority_level"
	register := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return register.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return register.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labels)
	}
	return &apfMetrics{
		rejected:   counter("rejected_requests_total", "Requests that Priority and Fairness refused.", schema, level, "reason"),
		dispatched: counter("dispatched_requests_total", "Requests that Priority and Fairness let through.", schema, level),
		wait: register.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "request_wait_duration_seconds", Help: "How long requests waited for their seats.", Buckets: waitBuckets,
		}, []string{schema, level, "execute"}),
		estimated: register.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "work_estimated_seats", Help: "The seats that requests were charged.", Buckets: []float64{1, 2, 4, 8, 16, 32, 64, 100},
		}, []string{schema, level}),
		queued:    gauge("current_inqueue_requests", "Requests that are waiting for seats.", schema, level),
		executing: gauge("current_executing_requests", "Requests that are being served.", schema, level),
		seats:     gauge("current_executing_seats", "Seats that are taken.", schema, level),
		nominal:   gauge("nominal_limit_seats", "A level's seats before lending and borrowing.", level),
		current:   gauge("current_limit_seats", "A level's seats after lending and borrowing.", level),
	}
}

// forget drops the series of the FlowSchemas and levels that have been deleted.
func (m *apfMetrics) forget(old, current objects) {
	drop := func(label string, names []string) {
		for _, name := range names {
			for _, series := range []*prometheus.MetricVec{
				m.rejected.MetricVec, m.dispatched.MetricVec, m.wait.MetricVec, m.estimated.MetricVec,
				m.queued.MetricVec, m.executing.MetricVec, m.seats.MetricVec, m.current.MetricVec,
			} {
				series.DeletePartialMatch(prometheus.Labels{label: name})
			}
		}
	}
	drop("flow_schema", missing(old.schemas, current.schemas))
	drop("priority_level", missing(old.levels, current.levels))
}

// missing returns the names that old has and current lacks.
func missing[T metav1.Object](old, current []T) (names []string) {
	for _, obj := range old {
		if !slices.ContainsFunc(current, func(other T) bool { return other.GetName() == obj.GetName() }) {
			names = append(names, obj.GetName())
		}
	}
	return names
}

// setNominal divides the seats as upstream does.
func (m *apfMetrics) setNominal(seats int, levels []*level) {
	var sum float64
	for _, l := range levels {
		sum += shares(l)
	}
	m.nominal.Reset()
	for _, l := range levels {
		m.nominal.WithLabelValues(l.Name).Set(math.Ceil(float64(seats) * shares(l) / max(sum, 1)))
	}
}

func shares(l *level) float64 {
	switch spec := l.Spec; {
	case spec.Limited != nil && spec.Limited.NominalConcurrencyShares != nil:
		return float64(*spec.Limited.NominalConcurrencyShares)
	case spec.Exempt != nil && spec.Exempt.NominalConcurrencyShares != nil:
		return float64(*spec.Exempt.NominalConcurrencyShares)
	default:
		return 0
	}
}

// countingController counts what becomes of each request.
type countingController struct {
	flowcontrol.Interface
	metrics *apfMetrics
}

func (c countingController) Handle(ctx context.Context, digest flowcontrol.RequestDigest, classified func(*flowSchema, *level, string),
	estimate func() flowrequest.WorkEstimate, noteQueued fairqueuing.QueueNoteFn, execute func(),
) {
	var (
		m, arrived       = c.metrics, time.Now()
		schema, name     string
		limited          *flowcontrolv1.LimitedPriorityLevelConfiguration
		work             flowrequest.WorkEstimate
		queued, executed bool
		inQueue          prometheus.Gauge // kept, so that a series that is dropped meanwhile does not come back negative
	)
	// As upstream has it, execute is "true" for all that entered a queue, even those that time out there.
	noteWait := func() {
		if limited != nil {
			m.wait.WithLabelValues(schema, name, strconv.FormatBool(queued || executed)).Observe(time.Since(arrived).Seconds())
		}
	}
	c.Interface.Handle(ctx, digest, func(s *flowSchema, l *level, distinguisher string) {
		schema, name, limited = s.Name, l.Name, l.Spec.Limited
		classified(s, l, distinguisher)
	}, func() flowrequest.WorkEstimate {
		work = estimate()
		m.estimated.WithLabelValues(schema, name).Observe(float64(work.MaxSeats()))
		return work
	}, func(entering bool) {
		if entering {
			queued, inQueue = true, m.queued.WithLabelValues(schema, name)
			inQueue.Inc()
		} else {
			inQueue.Dec()
		}
		noteQueued(entering)
	}, func() {
		executed = true
		noteWait()
		defer m.dispatch(schema, name, work)()
		execute()
	})
	if executed {
		return
	}
	noteWait()
	reason := reasonNoSeat
	if queued {
		reason = reasonTimeOut
	} else if limited != nil && limited.LimitResponse.Queuing != nil {
		reason = reasonQueueFull
	}
	m.rejected.WithLabelValues(schema, name, reason).Inc()
}

func (m *apfMetrics) dispatch(schema, name string, work flowrequest.WorkEstimate) (finish func()) {
	executing, seats, width := m.executing.WithLabelValues(schema, name), m.seats.WithLabelValues(schema, name), float64(work.MaxSeats())
	m.dispatched.WithLabelValues(schema, name).Inc()
	executing.Inc()
	seats.Add(width)
	return func() {
		executing.Dec()
		// A write with many watchers keeps its seats after it is answered.
		if work.AdditionalLatency > 0 {
			time.AfterFunc(work.AdditionalLatency, func() { seats.Sub(width) })
		} else {
			seats.Sub(width)
		}
	}
}

// gaugedFactory makes queues that report each limit that the controller gives them.
type gaugedFactory struct {
	fairqueuing.QueueSetFactory
	limits *prometheus.GaugeVec
}

func (f gaugedFactory) BeginConstruction(config fairqueuing.QueuingConfig, requests upstream.RatioedGaugePair,
	seats upstream.RatioedGauge, demand upstream.Gauge,
) (fairqueuing.QueueSetCompleter, error) {
	completer, err := f.QueueSetFactory.BeginConstruction(config, requests, seats, demand)
	return gaugedCompleter{completer, f.limits.WithLabelValues(config.Name)}, err
}

type gaugedCompleter struct {
	fairqueuing.QueueSetCompleter
	limit prometheus.Gauge
}

func (c gaugedCompleter) Complete(config fairqueuing.DispatchingConfig) fairqueuing.QueueSet {
	c.limit.Set(float64(config.ConcurrencyLimit))
	return gaugedQueues{c.QueueSetCompleter.Complete(config), c.limit}
}

type gaugedQueues struct {
	fairqueuing.QueueSet
	limit prometheus.Gauge
}

func (q gaugedQueues) BeginConfigChange(config fairqueuing.QueuingConfig) (fairqueuing.QueueSetCompleter, error) {
	completer, err := q.QueueSet.BeginConfigChange(config)
	return gaugedCompleter{completer, q.limit}, err
}
