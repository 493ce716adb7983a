package core

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// objectCounts is a prometheus.Collector of how many objects are stored.
type objectCounts func() map[schema.GroupResource]int

var objectsSeries = prometheus.NewDesc("apiserver_resource_objects", "Stored objects.", []string{"group", "resource"}, nil)

func (objectCounts) Describe(into chan<- *prometheus.Desc) { into <- objectsSeries }

func (counts objectCounts) Collect(into chan<- prometheus.Metric) {
	for resource, n := range counts() {
		into <- prometheus.MustNewConstMetric(objectsSeries, prometheus.GaugeValue, float64(n), resource.Group, resource.Resource)
	}
}

// newMetrics leaves out the process's CPU and memory unless they are the core's alone.
func newMetrics(cfg Config) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	if cfg.OwnsProcess {
		registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	}
	return registry
}
