package runner_test

import (
	"context"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/profiles"
)

// A fault answers in place of the server, or around it.
type fault func(n int64, w http.ResponseWriter, r *http.Request, server http.Handler)

func answers(code int, contentType, body string) fault {
	return func(_ int64, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// faults are in the order of the table's columns.
var faults = []struct {
	name string
	fault
}{
	{"silent", func(_ int64, _ http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)    // a server notices that its client has gone only after that
		pause.For(r.Context(), 8*time.Second) // beyond every timeout of the profile's
		panic(http.ErrAbortHandler)
	}},
	{"slow", func(_ int64, w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(lateWriter{w, r.Context(), time.Now().Add(2500 * time.Millisecond)}, r)
	}},
	{"refusing", answers(500, "application/json", `{"kind":"Status","apiVersion":"v1","status":"Failure","code":500}`)},
	{"cut", func(_ int64, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"kind":"ConfigMap","metadata":{`)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}},
	{"wrong", answers(200, "application/json", `{"kind":"Secret","apiVersion":"v1","metadata":{}}`)},
	{"flapping", func(n int64, w http.ResponseWriter, r *http.Request, server http.Handler) {
		if n/4%2 == 0 || r.URL.Query().Has("watch") || r.URL.Path == "/metrics" {
			answers(503, "text/plain", "restarting")(n, w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}},
	{"a gateway's own", answers(404, "text/html", "<html>404 Not Found</html>")},
}

// lateWriter holds an answer back until a moment.
type lateWriter struct {
	http.ResponseWriter
	ctx   context.Context
	until time.Time
}

func (w lateWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w lateWriter) Write(p []byte) (int, error) {
	pause.Until(w.ctx, w.until)
	return w.ResponseWriter.Write(p)
}

// faultTable says of each metric whether it must show each fault (x), or is not about it (-). A metric that a threshold can limit
// shows one by failing a limit that a healthy run keeps. Any other does so by being clearly worse, or not measured at all.
var faultTable = map[profiles.Metric]string{
	//                     silent, slow, refusing, cut, wrong, flapping, a gateway's own
	"mean":                "xx-----", // of the answers; failed shows the rest
	"p50":                 "xxxxxxx",
	"p90":                 "xxxxxxx",
	"p99":                 "xxxxxxx",
	"p999":                "xxxxxxx",
	"max":                 "xxxxxxx",
	"goodput":             "xxxxxxx",
	"achieved":            "xxxxxxx",
	"rejected":            "x-xxxxx",
	"failed":              "x-xxxxx",
	"watchLagP50":         "xxxxxxx",
	"watchLagP90":         "xxxxxxx",
	"watchLagP99":         "xxxxxxx",
	"missedEvents":        "x-xxxxx",
	"unfinished":          "x-xxxxx",
	"backlogGrowth":       "x-xxxxx",
	"serverCPUPerRequest": "x-xxxxx",
	"serverPeakMemory":    "x-xxxxx",
	"callsPerObject":      "x-xxxxx", // a subject whose objects never got there has not shown what it costs
	"idleCalls":           "x-xxxxx",
	"subjectCPU":          "x-xxxxx",
	"subjectPeakMemory":   "x-xxxxx",
}

const faultProfile = `{apiVersion: cpload/v1, kind: LoadProfile, spec: {duration: 2s, drain: 4s,
  objects: [{name: o, resource: configmaps, count: 5, await: [{name: made, for: "jsonpath={.metadata.uid}", timeout: 5s}]}],
  clients: [{name: g, qps: -1, rate: 20, arrivals: uniform, timeout: 5s, watches: [{objects: o}], requests: [{verb: get, objects: o}, {verb: create, objects: o}]}],
  thresholds: [{p50: 1500ms, p90: 1500ms, p99: 1500ms, p999: 1500ms, max: 1500ms, watchLagP99: 1500ms, missedEvents: 0, serverPeakMemory: 100Gi},
    {callsPerObject: 1000, idleCalls: 100/s, subjectPeakMemory: 100Gi},
    {objects: o, timing: made, p50: 1500ms, backlogGrowth: 5/s}]}}`

// runUnder makes a run during which one request in five still gets through, so that there are survivors to be misled by.
// Watches are ended when the load begins, and then never get through.
func runUnder(t *testing.T, server *rest.Config, f fault) *bench.Result {
	upstream, _ := url.Parse(server.Host)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.Transport, _ = rest.TransportFor(server)
	var loading atomic.Bool
	var count atomic.Int64
	beforeLoad, begin := context.WithCancel(t.Context())
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isLoad, isWatch := strings.HasSuffix(r.UserAgent(), "(g)"), r.URL.Query().Has("watch")
		switch {
		case f != nil && isWatch && beforeLoad.Err() == nil:
			ctx, cancel := context.WithCancel(r.Context())
			defer context.AfterFunc(beforeLoad, cancel)()
			proxy.ServeHTTP(w, r.WithContext(ctx))
		case f != nil && loading.Load() && (isWatch || r.URL.Path == "/metrics" || isLoad && count.Add(1)%5 != 0):
			f(count.Load(), w, r, proxy)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	defer front.CloseClientConnections()
	profile, err := profiles.Parse("faults", []byte(faultProfile))
	check.Must(t, err)
	target := runner.Cluster(&rest.Config{Host: front.URL})
	target.Disposable = true
	r := runner.Runner{Begin: func(string, []string) load.Observer {
		return load.Observer{Started: func() { loading.Store(true); begin() }}
	}}
	result, err := r.Run(t.Context(), runner.Setup{Target: target, Profile: profile, Options: runner.Options{Subject: []string{os.Args[0], asSubject}}})
	if result == nil {
		t.Error(err)
	}
	return result
}

// shows reports whether a metric tells a run from a healthy one.
func shows(t *testing.T, m measure.Metric, r, healthy *bench.Result) bool {
	// Beside the others, these would excuse the failures that those must find by themselves.
	if limit, apart := map[profiles.Metric]string{"failed": "1%", "rejected": "1%", "achieved": "70%"}[m.Name]; apart {
		threshold, err := profiles.ParseThreshold(string(m.Name) + "=" + limit)
		check.Must(t, err)
		alone := &bench.Result{Profile: profiles.Profile{Spec: profiles.Spec{Thresholds: []profiles.Threshold{threshold}}}}
		alone.Add(r.Runs[0])
		r = alone
	}
	checks := slices.DeleteFunc(slices.Clone(r.Thresholds), func(c bench.Check) bool { return c.Metric != string(m.Name) })
	if len(checks) > 0 {
		failed := slices.IndexFunc(checks, func(c bench.Check) bool { return !c.Passed }) >= 0
		if failed && slices.ContainsFunc(checks, func(c bench.Check) bool { return c.Passed }) {
			t.Errorf("%s: only some of %+v failed", m.Name, checks)
		}
		return failed
	}
	read := func(r *bench.Result) measure.Reading {
		parts := measure.Parts(&r.Runs[0])
		if whole := measure.Whole(&r.Runs[0]); m.Of(whole) || m.Name == "mean" {
			return m.Read(whole)
		} else if i := slices.IndexFunc(parts, m.Of); i >= 0 {
			return m.Read(parts[i])
		}
		return measure.Reading{}
	}
	got, usual := read(r), read(healthy)
	switch {
	case got.Samples == 0 || got.Unbounded:
		return true
	case m.Role == measure.Cost: // the core's own process has every run in it
		return false
	case m.HigherIsBetter:
		return got.Value < 0.75*usual.Value
	case m.Unit == bench.Percent:
		return got.Value > usual.Value+1
	}
	return got.Value > usual.Value+500
}

func TestEveryFaultAgainstEveryMetric(t *testing.T) {
	config := core.DefaultConfig()
	config.OwnsProcess = true
	server, err := core.Start(t.Context(), config)
	check.Must(t, err)
	defer server.Close()
	results := make([]*bench.Result, len(faults))
	var running sync.WaitGroup
	for i, f := range faults {
		running.Go(func() { results[i] = runUnder(t, server.RESTConfig(), f.fault) })
	}
	healthy := runUnder(t, server.RESTConfig(), nil)
	if running.Wait(); t.Failed() {
		return
	}
	unused := maps.Clone(faultTable)
	for _, m := range measure.Catalogue {
		row := faultTable[m.Name]
		if delete(unused, m.Name); len(row) != len(faults) {
			t.Errorf("the table has no whole row for %s", m.Name)
			continue
		}
		if shows(t, m, healthy, healthy) {
			t.Errorf("%s shows a fault in a healthy run: %+v", m.Name, healthy.Thresholds)
		}
		for i, f := range faults {
			if got := shows(t, m, results[i], healthy); got != (row[i] == 'x') {
				t.Errorf("%s under a server that is %s: shown is %v", m.Name, f.name, got)
			}
		}
	}
	for name := range unused {
		t.Errorf("the catalogue has no %s", name)
	}
}
