package metrics

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// buckets reach from below a cached read to the default timeout.
var buckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}

// Server is a /metrics endpoint. Its methods may be called from any goroutine.
type Server struct {
	// Address is where it listens.
	Address string

	http                           *http.Server
	requests, attempts, rejections *prometheus.CounterVec
	waited                         *prometheus.CounterVec
	latency                        *prometheus.HistogramVec
	outstanding, elapsed           prometheus.Gauge
	events                         prometheus.Counter
}

// Listen serves at a host:port. Without a host it keeps to loopback.
func Listen(address string) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "" {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port", err)
	}
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"clients", "verb"}, labels...))
	}
	s := &Server{
		Address:    listener.Addr().String(),
		requests:   counter("cpload_requests_total", "Requests that have ended: succeeded, failed or unsent.", "outcome"),
		attempts:   counter("cpload_attempts_total", "HTTP requests sent, every page and retry included."),
		rejections: counter("cpload_rejections_total", "Failed attempts.", "cause"),
		waited:     counter("cpload_request_part_seconds_total", "How much of cpload_request_duration_seconds was the token bucket, and how much on the wire.", "part"),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "cpload_request_duration_seconds", Buckets: buckets,
			Help: "From due time to last byte, of successes and of requests that ran out of time.",
		}, []string{"clients", "verb"}),
		outstanding: with.NewGauge(prometheus.GaugeOpts{Name: "cpload_outstanding_requests", Help: "Requests that are due and have not ended."}),
		elapsed:     with.NewGauge(prometheus.GaugeOpts{Name: "cpload_run_elapsed_seconds", Help: "Time since this run's load began."}),
		events:      with.NewCounter(prometheus.CounterOpts{Name: "cpload_watch_events_total", Help: "Events that watchers received."}),
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.http.Serve(listener) }() // it ends with Close
	return s, nil
}

// Close stops serving.
func (s *Server) Close() error { return s.http.Close() }

// Observe adds to an observer of one run.
func (s *Server) Observe(o load.Observer) load.Observer {
	var events int64
	progress := o.Progress
	o.Progress = func(p result.Progress) {
		s.outstanding.Set(float64(p.Outstanding))
		s.elapsed.Set(p.Elapsed.Seconds())
		s.events.Add(float64(p.WatchEvents - events))
		events = p.WatchEvents
		progress(p)
	}
	o.Attempted = func(clients string, verb profiles.Verb, cause result.Cause) {
		s.attempts.WithLabelValues(clients, string(verb)).Inc()
		if cause != "" {
			s.rejections.WithLabelValues(clients, string(verb), string(cause)).Inc()
		}
	}
	o.Ended = s.ended
	return o
}

func (s *Server) ended(r result.Ended) {
	verb := string(r.Verb)
	s.requests.WithLabelValues(r.Clients, verb, r.Outcome).Inc()
	if !r.Timed {
		return
	}
	s.latency.WithLabelValues(r.Clients, verb).Observe(r.Total.Seconds())
	s.waited.WithLabelValues(r.Clients, verb, "throttle").Add(r.Throttle.Seconds())
	s.waited.WithLabelValues(r.Clients, verb, "server").Add(r.Server.Seconds())
}
