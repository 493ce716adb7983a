package engine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// meter is the transport of a behaviour's client. Below client-go's silent
// retries, it sees each HTTP request, and makes it a call like any other.
type meter struct {
	group   *group
	client  *simulatedClient
	objects string
	// drains lets requests through after the load, unmeasured.
	drains bool
	// flying is held for reading by each request on the wire.
	flying *sync.RWMutex
}

// Config implements actor.Client. The host is never dialled: the connection has its own.
func (m meter) Config(objects string) *rest.Config {
	m.objects = objects
	return &rest.Config{Host: "http://cpload.invalid", Transport: m, QPS: -1, WarningHandler: rest.NoWarnings{}}
}

// Disconnect implements actor.Client. A request that it cut off would look like the server's failure.
func (m meter) Disconnect() {
	m.flying.Lock()
	defer m.flying.Unlock()
	m.client.conn.Disconnect()
}

// RoundTrip implements http.RoundTripper.
func (m meter) RoundTrip(in *http.Request) (*http.Response, error) {
	var body []byte
	keep := func(from io.Reader) (err error) {
		body, err = wire.ReadAll(from, wire.MaxList)
		return err
	}
	r := client.Request{Method: in.Method, Path: in.URL.RequestURI(), Expect: client.Expect{Read: keep, ReadRefusal: keep}}
	tap := actor.TapOf(in.Context())
	if tap.Page != nil {
		r.Read, r.List, r.Soon = tap.Page, true, true
	}
	if in.Body != nil {
		defer in.Body.Close()
		r.Body, _ = io.ReadAll(in.Body) // it is in memory
	}
	header := func(agent string, gzip bool) *client.Header {
		return client.NewHeader(agent, in.Header.Get("Accept"), in.Header.Get("Content-Type"), gzip)
	}
	answer := func(reply client.Reply) (*http.Response, error) {
		switch f := reply.Failure; {
		case f == nil:
		case reply.Accepted(): // client-go does not send again a request whose answer had begun
			broken := newEventPipe(func() {})
			broken.end(f.ForClientGo())
			return responseOf(&reply, broken), nil
		case reply.Code == 0 || errors.Is(f, kube.ErrGateway):
			return nil, f.ForClientGo()
		}
		return responseOf(&reply, io.NopCloser(bytes.NewReader(body))), nil
	}
	if in.URL.Query().Get("watch") == "true" {
		r.Header = header(m.group.agent, m.group.Gzip)
		return m.watch(in, r, tap, answer)
	}

	c, err := m.admit(in)
	if err != nil {
		return nil, err
	}
	if r.Deadline, r.Header = c.deadline, header(m.group.agent, m.group.Gzip); c.series == nil {
		r.Header = header(m.group.engine.setupAgent(), m.group.Gzip)
	}
	// The attempt goes on when the caller has lost interest, so that a slow answer is not left out.
	replied := make(chan client.Reply, 1)
	m.flying.RLock()
	handedOver := time.Now()
	go func() {
		// A behaviour has no schedule to be late for: its request is due when it reaches the transport.
		c.due = c.due.Add(time.Since(handedOver))
		defer m.group.metered.leave()
		defer m.flying.RUnlock()
		answered := m.group.engine.sets[m.objects].enter(c, in.URL.Path)
		reply := c.send(&r)
		answered(body, reply.Failure != nil)
		c.finish(outcomeOf(reply.Failure))
		replied <- reply
	}()
	select {
	case reply := <-replied:
		return answer(reply)
	case <-in.Context().Done():
		return nil, in.Context().Err()
	}
}

// responseOf has the headers that client-go acts on.
func responseOf(reply *client.Reply, body io.ReadCloser) *http.Response {
	response := &http.Response{StatusCode: reply.Code, Header: http.Header{"Content-Type": {reply.ContentType}}, Body: body}
	if reply.RetryAfter != "" {
		response.Header.Set("Retry-After", reply.RetryAfter)
	}
	return response
}

// admit waits for a token. With no error, the caller must finish the call and leave group.metered.
func (m meter) admit(in *http.Request) (*call, error) {
	g, e, ctx, now := m.group, m.group.engine, in.Context(), time.Now()
	stage, loading := e.stages.At(now.Sub(e.start))
	loading = loading && e.loading.Err() == nil
	if !loading && (!m.drains || e.sending.Err() != nil) || !g.metered.enter() {
		// The behaviour is about to be stopped. A prompt error could have it spin until then.
		pause.For(ctx, pause.Backoff(0))
		return nil, context.Canceled
	}
	c := &call{group: g, client: m.client, verb: verbOf(in), objects: m.objects, due: now, deadline: g.deadline(now), waitsForAnswers: true}
	if loading {
		c.series = e.recorder.Series(record.Key{Stage: stage, Clients: g.Name, Objects: c.objects, Verb: c.verb})
	}
	c.admit()
	if c.awaitToken(ctx) && ctx.Err() == nil {
		if deadline, ok := ctx.Deadline(); ok && deadline.Before(c.deadline) { // it is part of the behaviour
			c.deadline = deadline
		}
		return c, nil
	}
	defer g.metered.leave()
	if errors.Is(ctx.Err(), context.Canceled) {
		c.withdraw()
		return nil, ctx.Err()
	}
	c.finish(c.gaveUp(result.UnsentThrottle))
	return nil, context.DeadlineExceeded
}

func verbOf(r *http.Request) profiles.Verb {
	switch r.Method {
	case http.MethodPost:
		return profiles.Create
	case http.MethodPut:
		return profiles.Update
	case http.MethodDelete:
		return profiles.Delete
	case http.MethodPatch:
		if strings.HasPrefix(r.Header.Get("Content-Type"), applyMedia) {
			return profiles.Apply
		}
		return profiles.Patch
	}
	if target := kube.TargetOf(r.URL.Path); target.Resource != "" && target.Name == "" {
		return profiles.List
	}
	return profiles.Get
}

// turnstile counts the calls that goroutines of client-go's may begin at any time.
type turnstile struct {
	mu     sync.Mutex
	closed bool
	inside sync.WaitGroup
}

func (t *turnstile) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.inside.Add(1)
	}
	return !t.closed
}

func (t *turnstile) leave() { t.inside.Done() }

// close lets no more in, and waits for those inside.
func (t *turnstile) close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.inside.Wait()
}
