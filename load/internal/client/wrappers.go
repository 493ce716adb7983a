package client

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/client/h2"
)

// This file takes a request through client-go's chain of wrappers. The function
// at the chain's end travels in the request's context.

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type chainEndKey struct{}

// roundTrip ends the chain. A request that a caller's own wrapper has made up goes to net/http.
func (c *Conn) roundTrip(r *http.Request) (*http.Response, error) {
	if end, ok := r.Context().Value(chainEndKey{}).(roundTripFunc); ok {
		return end(r)
	}
	return c.gate.Load().RoundTrip(r)
}

func (c *Conn) chain(ctx context.Context, r *http.Request, end roundTripFunc) (*http.Response, error) {
	return c.wrappers.RoundTrip(r.WithContext(context.WithValue(ctx, chainEndKey{}, end)))
}

// throughWrappers sends with builtin, which then has read the whole response, or else with net/http.
func (c *Conn) throughWrappers(ctx context.Context, x *exchange, builtin *h2.Client) (*http.Response, error) {
	path, query, _ := strings.Cut(x.request.Path, "?")
	plain, _ := url.PathUnescape(path) // we escaped it
	out := &http.Request{
		Method: x.request.Method, Host: c.base.Host, Header: maps.Clone(x.header.plain), // the exec plugin writes into it
		URL: &url.URL{Scheme: c.base.Scheme, Host: c.base.Host, Path: plain, RawPath: path, RawQuery: query},
	}
	if body := x.request.Body; body != nil {
		// net/http needs GetBody to resend what a GOAWAY says was not processed.
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		out.Body, _ = out.GetBody()
		out.ContentLength = int64(len(body))
	}
	var onWire time.Duration
	began := time.Now()
	response, err := c.chain(ctx, out, func(r *http.Request) (*http.Response, error) {
		defer func(sent time.Time) { onWire += time.Since(sent) }(time.Now())
		if builtin == nil {
			return c.gate.Load().RoundTrip(r)
		}
		x.request.Header = appendFields(x.request.Header[:0], r.Header)
		if err := builtin.Do(&x.request, &x.response); err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: x.Code, Body: http.NoBody, Request: r}, nil // a 401 makes a plugin refresh
	})
	if c.plugin {
		x.Credentials += time.Since(began) - onWire // a request that falls back comes here twice
	}
	return response, err
}
