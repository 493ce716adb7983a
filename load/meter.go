package load

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// meter is the transport of a behaviour's client. Below client-go's silent
// retries, it sees each HTTP request, and makes it a call like any other.
type meter struct {
	group             *group
	client            *client
	watches           *watchGroup
	agent, setupAgent string
	gzip              bool
	objects           string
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
	m.client.conn.close()
}

// RoundTrip implements http.RoundTripper.
func (m meter) RoundTrip(in *http.Request) (*http.Response, error) {
	r := request{method: in.Method, path: in.URL.Path, query: in.URL.RawQuery, header: in.Header.Clone()}
	r.header.Set("User-Agent", m.agent)
	if in.Body != nil {
		defer in.Body.Close()
		r.body, _ = io.ReadAll(in.Body) // it is in memory
	}
	if in.URL.Query().Get("watch") == "true" {
		return m.watch(in.Context(), r)
	}
	if m.gzip {
		r.header.Set("Accept-Encoding", "gzip")
	}
	c, err := m.admit(in.Context(), r)
	if err != nil {
		return nil, err
	}
	if c.series == nil {
		r.header.Set("User-Agent", m.setupAgent)
	}
	type answer struct {
		response *http.Response
		err      error
	}
	answered := make(chan answer, 1)
	m.flying.RLock()
	go func() {
		defer m.group.metered.leave()
		defer m.flying.RUnlock()
		response, err := m.send(in.Context(), c, r) //nolint:bodyclose // It is a copy in memory.
		answered <- answer{response, err}
	}()
	select {
	case a := <-answered:
		return a.response, a.err
	case <-in.Context().Done():
		return nil, in.Context().Err()
	}
}

// admit waits for a token. With no error, the caller must leave group.metered.
func (m meter) admit(ctx context.Context, r request) (c *call, err error) {
	g, e := m.group, m.group.engine
	now := time.Now()
	stage, loading := e.stages.at(now.Sub(e.start))
	if !loading || !g.metered.enter() {
		// The behaviour is about to be stopped. A prompt error could have it spin until then.
		sleep(ctx, backoff(0))
		return nil, context.Canceled
	}
	c = &call{group: g, client: m.client, due: now, deadline: g.deadline(now), series: e.recorder.seriesIn(stage, g.Name, verbOf(r), m.objects)}
	ready, taken := m.client.reserve(c.deadline)
	if wait := time.Until(ready); !ready.IsZero() {
		if c.throttle = max(wait, 0); !sleep(ctx, wait) {
			c.throttle = min(c.throttle, time.Since(now))
		}
	}
	if err = ctx.Err(); err == nil && taken {
		return c, nil
	}
	defer g.metered.leave()
	if !errors.Is(err, context.Canceled) {
		err = context.DeadlineExceeded
		e.recorder.finish(c, c.gaveUp(result.UnsentThrottle), time.Now())
	}
	return nil, err
}

// send goes on when the caller has lost interest, so that a slow answer is not
// left out. Only the caller's deadline, which is part of its behaviour, ends it early.
func (m meter) send(caller context.Context, c *call, r request) (*http.Response, error) {
	e := m.group.engine
	if deadline, ok := caller.Deadline(); ok && deadline.Before(c.deadline) {
		c.deadline = deadline
	}
	ctx, cancel := context.WithDeadline(e.wire, c.deadline)
	defer cancel()
	m.group.outstanding.Add(1)
	defer m.group.outstanding.Add(-1)

	began := time.Now()
	var got reply
	var body *bytes.Buffer
	response, err := m.client.conn.open(ctx, r)
	if err != nil {
		got.failure = transportFailure(ctx, err)
	} else {
		defer response.Body.Close()
		body = keepBody(response)
		got = consume(ctx, response, nil)
	}
	end := time.Now()
	c.server = end.Sub(began)
	e.recorder.attempt(c.series, got)
	m.group.checkCredentials(got)
	var out outcome
	if got.failure != nil {
		out = outcome{failed: true, timedOut: ranOutOfTime(got.failure.cause)}
	}
	e.recorder.finish(c, out, end)

	switch {
	case err != nil:
		return nil, err
	case succeeded(response) && got.failure != nil:
		return nil, got.failure
	}
	response.Body = io.NopCloser(body)
	if response.Header.Get("Content-Encoding") == "gzip" {
		response.Header.Del("Content-Encoding")
		plain, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(&boundedReader{from: plain, limit: maxKeptBody})
	}
	return response, nil
}

// keepBody returns a copy, yet to be filled, of all that is read of the response.
func keepBody(response *http.Response) *bytes.Buffer {
	kept := new(bytes.Buffer)
	response.Body = io.NopCloser(io.TeeReader(&boundedReader{from: response.Body, limit: maxKeptBody}, kept))
	return kept
}

func verbOf(r request) profiles.Verb {
	switch r.method {
	case http.MethodPost:
		return profiles.Create
	case http.MethodPut:
		return profiles.Update
	case http.MethodDelete:
		return profiles.Delete
	case http.MethodPatch:
		if strings.HasPrefix(r.header.Get("Content-Type"), "application/apply-patch") {
			return profiles.Apply
		}
		return profiles.Patch
	}
	// After /api/VERSION or /apis/GROUP/VERSION, a collection has one part, or three with its namespace.
	parts := strings.Split(strings.Trim(r.path, "/"), "/")
	rest := len(parts) - 3
	if parts[0] == "api" {
		rest++
	}
	if rest == 1 || rest == 3 && parts[len(parts)-3] == "namespaces" {
		return profiles.List
	}
	return profiles.Get
}
