package client

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/util/connrotation"
)

// UsualStreams is how many requests kube-apiserver lets one HTTP/2 connection carry.
const UsualStreams = 100

// dialGate lets an HTTP/2 client open one connection at a time. Left alone,
// net/http dials for every request that finds the connections full, so a server
// that stalls would wake to hundreds of TLS handshakes of our making.
type dialGate struct {
	next http.RoundTripper
	// dialer is the one that next uses.
	dialer *connrotation.Dialer
	// turn is held from when a request looks for a connection until it has one.
	turn chan struct{}

	multiplexed atomic.Bool  // the server speaks HTTP/2
	broken      atomic.Bool  // the last request got no response
	streams     atomic.Int64 // requests whose bodies are not closed yet
}

func newDialGate(next http.RoundTripper, dialer *connrotation.Dialer) *dialGate {
	return &dialGate{next: next, dialer: dialer, turn: make(chan struct{}, 1)}
}

func (g *dialGate) RoundTrip(r *http.Request) (*http.Response, error) {
	crowded := g.streams.Add(1) > UsualStreams
	if g.multiplexed.Load() && (crowded || g.broken.Load()) {
		select {
		case g.turn <- struct{}{}:
		case <-r.Context().Done():
			g.streams.Add(-1)
			return nil, context.Cause(r.Context())
		}
		pass := sync.OnceFunc(func() { <-g.turn })
		defer pass()
		r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { pass() }}))
	}
	response, err := g.next.RoundTrip(r)
	if broken := err != nil; broken != g.broken.Load() {
		g.broken.Store(broken)
	}
	if err != nil {
		g.streams.Add(-1)
		return nil, err
	}
	if multiplexed := response.ProtoMajor == 2; multiplexed != g.multiplexed.Load() {
		g.multiplexed.Store(multiplexed)
	}
	response.Body = &countedStream{ReadCloser: response.Body, open: &g.streams}
	return response, nil
}

// countedStream takes its request off the count when it is closed.
type countedStream struct {
	io.ReadCloser
	open *atomic.Int64
}

func (s *countedStream) Close() error {
	if s.open != nil {
		s.open.Add(-1)
		s.open = nil
	}
	return s.ReadCloser.Close()
}
