package api

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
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
	serves             func(*request.RequestInfo) bool
	total              *prometheus.CounterVec
	duration           *prometheus.HistogramVec
	watches            *prometheus.GaugeVec
	readOnly, mutating prometheus.Gauge
}

func newMeter(registry prometheus.Registerer, serves func(*request.RequestInfo) bool) *meter {
	with := promauto.With(registry)
	labels := func(more ...string) []string {
		return append([]string{"verb", "group", "version", "resource", "subresource", "scope", "component"}, more...)
	}
	inFlight := with.NewGaugeVec(prometheus.GaugeOpts{Name: "apiserver_current_inflight_requests", Help: "Requests being served now."}, []string{"request_kind"})
	return &meter{
		serves: serves,
		total:  with.NewCounterVec(prometheus.CounterOpts{Name: "apiserver_request_total", Help: "Authenticated requests that have ended."}, labels("dry_run", "code")),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "apiserver_request_duration_seconds", Help: "Time to answer, flow control's queues included.", Buckets: durationBuckets,
		}, labels("dry_run")),
		watches:  with.NewGaugeVec(prometheus.GaugeOpts{Name: "apiserver_longrunning_requests", Help: "Open watches."}, labels()),
		readOnly: inFlight.WithLabelValues("readOnly"), mutating: inFlight.WithLabelValues("mutating"),
	}
}

// requests stands before flow control, so that it counts refusals.
func (m *meter) requests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		start := time.Now()
		info, _ := request.RequestInfoFrom(req.Context())
		labels := m.describe(req, info)
		if info.Verb == "watch" {
			open := m.watches.WithLabelValues(labels...)
			open.Inc()
			defer open.Dec()
		}
		recorder := &statusRecorder{ResponseWriter: w}
		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(recorder), req)
		dryRun := ""
		if strings.Contains(req.URL.RawQuery, "dryRun=All") {
			dryRun = "All"
		}
		labels = append(labels, dryRun)
		m.duration.WithLabelValues(labels...).Observe(time.Since(start).Seconds())
		m.total.WithLabelValues(append(labels, strconv.Itoa(cmp.Or(recorder.code, http.StatusOK)))...).Inc()
	})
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

// describe names only what is served, so that no client can make series without end.
func (m *meter) describe(req *http.Request, info *request.RequestInfo) []string {
	verb := cmp.Or(verbLabels[info.Verb], "other")
	if verb == "PATCH" && strings.HasPrefix(req.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType)) {
		verb = "APPLY"
	}
	labels := append(make([]string, 0, 9), verb)
	if !info.IsResourceRequest || !m.serves(info) {
		path := ""
		if isHealth(info.Path) || info.Path == "/metrics" {
			path = info.Path
		}
		return append(labels, "", "", "", path, "", "")
	}
	scope := "cluster"
	switch {
	case info.Name != "" || info.Verb == "create":
		scope = "resource"
	case info.Namespace != "":
		scope = "namespace"
	}
	return append(labels, info.APIGroup, info.APIVersion, info.Resource, info.Subresource, scope, "apiserver")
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
