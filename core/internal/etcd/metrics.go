package etcd

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// sizeTimeout keeps a silent member from holding up a scrape.
const sizeTimeout = time.Second

func (s *Store) instrument() {
	metrics := promauto.With(s.options.Metrics)
	s.durations = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "etcd_request_duration_seconds", Help: "Time that a store operation took in etcd, with its retries.",
		Buckets: []float64{0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60},
	}, []string{"operation", "group", "resource"})
	calls := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "cpload_etcd_connection_calls_total", Help: "Attempts sent on each connection of the etcd pool.",
	}, []string{"connection", "endpoint"})
	for i, c := range s.conns {
		c.count = calls.WithLabelValues(strconv.Itoa(i), c.endpoint.name).Inc
	}
	if s.options.Metrics != nil {
		s.options.Metrics.MustRegister(sizeCollector{s, prometheus.NewDesc("apiserver_storage_size_bytes",
			"Size of the largest etcd member's database file.", nil, prometheus.Labels{"storage_cluster_id": "etcd-0"})})
	}
}

func (s *Store) observe(operation, key string, start time.Time) {
	name, _, _ := strings.Cut(key, "/")
	resource, group, _ := strings.Cut(name, ".")
	s.durations.WithLabelValues(operation, group, resource).Observe(time.Since(start).Seconds())
}

// sizeCollector gives no sample, rather than a zero, when no member answers.
type sizeCollector struct {
	store *Store
	desc  *prometheus.Desc
}

func (c sizeCollector) Describe(out chan<- *prometheus.Desc) { out <- c.desc }

func (c sizeCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(c.store.life, sizeTimeout)
	defer cancel()
	var size int64
	for _, member := range c.store.Status(ctx) {
		size = max(size, member.Bytes)
	}
	if size > 0 {
		out <- prometheus.MustNewConstMetric(c.desc, prometheus.GaugeValue, float64(size))
	}
}
