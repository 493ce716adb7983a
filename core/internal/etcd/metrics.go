package etcd

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// sizeTimeout keeps a silent member from holding up a scrape.
const sizeTimeout = time.Second

func (s *Store) instrument() {
	metrics := promauto.With(s.options.Metrics)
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
