package admit

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// The values of the metric's type label, as upstream has them.
const (
	mutatingType   = "admit"
	validatingType = "validating"
)

type hook struct{ step, configuration, name string }

// calls caps and times the calls to all webhooks. It is the plugins' source of client configurations.
type calls struct {
	slots     chan struct{}
	dialer    *connrotation.Dialer
	durations *prometheus.HistogramVec
}

func newCalls(concurrency int, metrics prometheus.Registerer) *calls {
	c := &calls{
		slots:  make(chan struct{}, concurrency),
		dialer: connrotation.NewDialer(new(net.Dialer).DialContext),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "apiserver_admission_webhook_admission_duration_seconds",
			Help:    "Time of a call to an admission webhook, with its wait for a slot.",
			Buckets: []float64{0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 25},
		}, []string{"name", "type", "operation", "rejected"}),
	}
	metrics.MustRegister(c.durations)
	return c
}

// ClientConfigFor carries no credential. Naming a proxy function keeps the
// transport off the environment's proxy and out of client-go's process-wide cache.
func (c *calls) ClientConfigFor(string) (*rest.Config, error) {
	return &rest.Config{
		UserAgent: "kube-apiserver-admission", Timeout: 30 * time.Second, Dial: c.dialer.DialContext,
		Proxy:         func(*http.Request) (*url.URL, error) { return nil, nil },
		WrapTransport: func(next http.RoundTripper) http.RoundTripper { return capped{next, c.slots} },
	}, nil
}

func (c *calls) ClientConfigForService(string, string, int) (*rest.Config, error) {
	return c.ClientConfigFor("")
}

// capped holds a slot from before a request is sent until its response is closed.
type capped struct {
	next  http.RoundTripper
	slots chan struct{}
}

func (c capped) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case c.slots <- struct{}{}:
	case <-req.Context().Done():
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, req.Context().Err()
	}
	release := sync.OnceFunc(func() { <-c.slots })
	response, err := c.next.RoundTrip(req)
	if err != nil {
		release()
		return nil, err
	}
	var body io.Reader = response.Body
	if timed, ok := trace.SpanFromContext(req.Context()).(*call); ok && response.StatusCode < http.StatusMultipleChoices {
		body = io.TeeReader(body, &timed.answer)
	}
	response.Body = heldBody{body, response.Body, release}
	return response, nil
}

type heldBody struct {
	io.Reader
	source  io.Closer
	release func()
}

func (b heldBody) Close() error {
	defer b.release()
	return b.source.Close()
}

// timed has each call that a plugin makes under the context recorded. The
// plugins' own metrics are process-wide, but they also open a span for each
// call, which alone tells the webhook: two may share a URL and a client.
func (c *calls) timed(ctx context.Context, step string, operation admission.Operation, failsOpen map[hook]bool) context.Context {
	return trace.ContextWithSpan(ctx, rootSpan{timer: &timer{durations: c.durations, step: step, operation: operation, failsOpen: failsOpen}})
}

type rootSpan struct {
	noop.Span
	timer *timer
}

func (s rootSpan) TracerProvider() trace.TracerProvider { return provider{timer: s.timer} }

type provider struct {
	noop.TracerProvider
	timer *timer
}

func (p provider) Tracer(string, ...trace.TracerOption) trace.Tracer { return p.timer }

type timer struct {
	noop.Tracer
	durations *prometheus.HistogramVec
	step      string
	operation admission.Operation
	failsOpen map[hook]bool
}

func (t *timer) Start(ctx context.Context, _ string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	c := &call{timer: t, hook: hook{step: t.step}, began: time.Now()}
	config := trace.NewSpanStartConfig(options...)
	for _, attribute := range config.Attributes() {
		switch attribute.Key {
		case "configuration":
			c.hook.configuration = attribute.Value.AsString()
		case "webhook":
			c.hook.name = attribute.Value.AsString()
		}
	}
	if c.hook.name == "" {
		return ctx, noop.Span{}
	}
	return trace.ContextWithSpan(ctx, c), c
}

type call struct {
	noop.Span
	timer  *timer
	hook   hook
	began  time.Time
	answer bytes.Buffer
}

func (c *call) End(...trace.SpanEndOption) {
	var review struct{ Response *struct{ Allowed bool } }
	rejected := !c.timer.failsOpen[c.hook]
	if json.Unmarshal(c.answer.Bytes(), &review) == nil && review.Response != nil {
		rejected = !review.Response.Allowed
	}
	c.timer.durations.WithLabelValues(c.hook.name, c.hook.step, string(c.timer.operation), strconv.FormatBool(rejected)).
		Observe(time.Since(c.began).Seconds())
}
