package api

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

// durationBuckets are kube-apiserver's.
var durationBuckets = []float64{0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60}

// meter counts requests under upstream's series names. Upstream's own counters are process-wide.
type meter struct {
	serves             func(route) bool
	total              *prometheus.CounterVec
	duration           *prometheus.HistogramVec
	watches            *prometheus.GaugeVec
	readOnly, mutating prometheus.Gauge

	// mu is held to make or drop a series, so that none is made of a resource that has gone.
	mu     sync.RWMutex
	series map[labels]*series
}

func newMeter(registry prometheus.Registerer, serves func(route) bool) *meter {
	with := promauto.With(registry)
	names := func(more ...string) []string {
		return append([]string{"verb", "group", "version", "resource", "subresource", "scope", "component"}, more...)
	}
	inFlight := with.NewGaugeVec(prometheus.GaugeOpts{Name: "apiserver_current_inflight_requests", Help: "Requests being served now."}, []string{"request_kind"})
	return &meter{
		serves: serves, series: map[labels]*series{},
		total: with.NewCounterVec(prometheus.CounterOpts{Name: "apiserver_request_total", Help: "Authenticated requests that have ended."}, names("dry_run", "code")),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "apiserver_request_duration_seconds", Help: "Time to answer, flow control's queues included.", Buckets: durationBuckets,
		}, names("dry_run")),
		watches:  with.NewGaugeVec(prometheus.GaugeOpts{Name: "apiserver_longrunning_requests", Help: "Open watches."}, names()),
		readOnly: inFlight.WithLabelValues("readOnly"), mutating: inFlight.WithLabelValues("mutating"),
	}
}

// labels name the series of one sort of request. Those of an open watch have no code.
type labels struct {
	route
	verb, scope, dryRun string
	code                int
}

// series has either open, or the other two.
type series struct {
	open     prometheus.Gauge
	total    prometheus.Counter
	duration prometheus.Observer
}

// requests stands before flow control, so that it counts refusals.
func (m *meter) requests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		start := time.Now()
		info, _ := request.RequestInfoFrom(req.Context())
		if strings.HasPrefix(info.Path, "/debug/") { // which upstream does not count either
			next.ServeHTTP(w, req)
			return
		}
		labels := describeRequest(req, info)
		if info.Verb == "watch" {
			open := m.seriesOf(labels).open
			open.Inc()
			defer open.Dec()
		}
		recorder := &statusRecorder{ResponseWriter: w}
		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(recorder), req)
		if labels.code = cmp.Or(recorder.code, http.StatusOK); strings.Contains(req.URL.RawQuery, "dryRun=All") {
			labels.dryRun = "All"
		}
		ended := m.seriesOf(labels)
		ended.duration.Observe(time.Since(start).Seconds())
		ended.total.Inc()
	})
}

// seriesOf names only a resource that is served, so that no client can make series without end.
func (m *meter) seriesOf(l labels) *series {
	m.mu.RLock()
	s := m.series[l]
	m.mu.RUnlock()
	if s != nil {
		return s
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	component := "apiserver"
	if l.scope == "" {
		component = ""
	} else if !m.serves(l.route) {
		l.route, l.scope, component = route{}, "", ""
	}
	values := []string{l.verb, l.Group, l.Version, l.Resource, l.subresource, l.scope, component}
	if s = new(series); l.code == 0 {
		s.open = m.watches.WithLabelValues(values...)
	} else {
		s.duration = m.duration.WithLabelValues(append(values, l.dryRun)...)
		s.total = m.total.WithLabelValues(append(values, l.dryRun, strconv.Itoa(l.code))...)
	}
	m.series[l] = s
	return s
}

// prune drops the series of the resources that are no longer served.
func (m *meter) prune() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for l := range m.series {
		if l.scope != "" && !m.serves(l.route) {
			gone := prometheus.Labels{"group": l.Group, "version": l.Version, "resource": l.Resource, "subresource": l.subresource}
			m.total.DeletePartialMatch(gone)
			m.duration.DeletePartialMatch(gone)
			m.watches.DeletePartialMatch(gone)
			delete(m.series, l)
		}
	}
}

func (m *meter) inFlight(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if info, _ := request.RequestInfoFrom(req.Context()); info.Verb != "watch" {
			gauge := m.mutating
			if req.Method == http.MethodGet {
				gauge = m.readOnly
			}
			gauge.Inc()
			defer gauge.Dec()
		}
		next.ServeHTTP(w, req)
	})
}

var verbLabels = map[string]string{
	"get": "GET", "list": "LIST", "watch": "WATCH", "create": "POST", "post": "POST", "update": "PUT", "put": "PUT",
	"patch": "PATCH", "delete": "DELETE", "deletecollection": "DELETECOLLECTION",
}

// describeRequest gives no scope to a request that is not for a resource.
func describeRequest(req *http.Request, info *request.RequestInfo) labels {
	l := labels{verb: cmp.Or(verbLabels[info.Verb], "other")}
	if l.verb == "PATCH" && strings.HasPrefix(req.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType)) {
		l.verb = "APPLY"
	}
	switch {
	case !info.IsResourceRequest:
		if isHealth(info.Path) || info.Path == "/metrics" {
			l.subresource = info.Path
		}
		return l
	case info.Name != "" || info.Verb == "create":
		l.scope = "resource"
	case info.Namespace != "":
		l.scope = "namespace"
	default:
		l.scope = "cluster"
	}
	l.route = routeOf(info)
	return l
}

type statusRecorder struct {
	http.ResponseWriter
	code int
}

func (r *statusRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *statusRecorder) WriteHeader(code int) {
	r.code = code
	r.ResponseWriter.WriteHeader(code)
}
