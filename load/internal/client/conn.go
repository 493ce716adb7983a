package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2/hpack"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client/h2"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Conn is one simulated client's own connection to one server.
type Conn struct {
	// Server is the address, without any credentials.
	Server string
	base   *url.URL
	config *rest.Config

	// wrappers is client-go's chain, which adds credentials and impersonation and ends in roundTrip.
	wrappers http.RoundTripper
	// plugin says that the chain may run a program.
	plugin bool
	// fixed is what the chain adds, if that never changes. The builtin transport then goes around it.
	fixed []hpack.HeaderField

	// builtin is nil where net/http sends the requests. gate is nil until then.
	builtin atomic.Pointer[h2.Client]
	gate    atomic.Pointer[dialGate]

	// open ends with Close.
	open  context.Context
	close context.CancelFunc
}

// Options choose how a Conn speaks.
type Options struct {
	HTTP2 bool
	// Transport is a wish: client-go's also serves what the builtin one does not.
	Transport result.Transport
	// Dialers may be nil.
	Dialers *Dialers
}

// New sends nothing to the server.
func New(config *rest.Config, options Options) (c *Conn, err error) {
	c = &Conn{config: config, plugin: config.ExecProvider != nil || config.AuthProvider != nil}
	if c.Server, err = kube.Address(config); err != nil {
		return nil, err
	}
	if c.base, err = url.Parse(c.Server); err != nil {
		return nil, err
	}
	if err = c.chooseTransport(options); err != nil {
		return nil, fmt.Errorf("the credentials or TLS settings cannot be used: %w", credentials.HideIn(err))
	}
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

func (c *Conn) chooseTransport(options Options) (err error) {
	tracked := rest.CopyConfig(c.config)
	credentials.Track(tracked, func(end http.RoundTripper) http.RoundTripper { return end })
	if c.wrappers, err = rest.HTTPWrappersForConfig(tracked, roundTripFunc(c.roundTrip)); err != nil {
		return err
	}
	callersOwn := c.config.Transport != nil || c.config.WrapTransport != nil || len(c.config.NextProtos) > 0
	if options.HTTP2 && options.Transport != result.ClientGoTransport && !callersOwn {
		network, err := cmp.Or(options.Dialers, new(Dialers)).network(c.config)
		if err != nil || c.useBuiltin(network) {
			return err
		}
	}
	return c.useNetHTTP(options.HTTP2)
}

// Transport returns the one that is in use.
func (c *Conn) Transport() result.Transport {
	if c.builtin.Load() != nil {
		return result.BuiltinTransport
	}
	return result.ClientGoTransport
}

// Multiplexed reports whether the server has spoken HTTP/2.
func (c *Conn) Multiplexed() bool { return c.builtin.Load() != nil || c.gate.Load().multiplexed.Load() }

// Disconnect fails what is in flight. The next request pays for a new connection.
func (c *Conn) Disconnect() {
	if builtin := c.builtin.Load(); builtin != nil {
		builtin.CloseConnections()
	}
	if gate := c.gate.Load(); gate != nil {
		gate.dialer.CloseAll()
	}
}

// Close ends what is in flight, and any later request, as if its time had run out.
func (c *Conn) Close() {
	c.close()
	c.Disconnect()
}

// Closed reports whether Close has been called.
func (c *Conn) Closed() bool { return c.open.Err() != nil }

// exchange is one attempt under way.
type exchange struct {
	response
	request h2.Request
	header  *Header
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// Do sends a request, and reads the response to its last byte.
func (c *Conn) Do(r *Request) Reply {
	x := exchanges.Get().(*exchange)
	defer exchanges.Put(x)
	*x = exchange{
		response: response{Expect: r.Expect, held: x.held[:0]}, header: r.Header,
		request: h2.Request{
			Method: r.Method, Path: c.base.EscapedPath() + r.Path, Header: x.request.Header[:0], Body: r.Body, Deadline: r.Deadline, Cancel: r.Cancel,
		},
	}
	x.Server, x.Sent = c.Server, time.Now()
	err := c.send(x)
	x.Answered = time.Now()
	x.Failure = x.finish(err, c.Closed() || !r.Deadline.IsZero() && !x.Answered.Before(r.Deadline))
	return x.Reply
}

func (c *Conn) send(x *exchange) error {
	if err := c.open.Err(); err != nil {
		return err
	}
	builtin := c.builtin.Load()
	var err error
	switch {
	case builtin == nil:
		return c.sendWithNetHTTP(x)
	case c.fixed != nil:
		x.request.Header = append(append(x.request.Header, x.header.fields...), c.fixed...)
		err = builtin.Do(&x.request, &x.response)
	default:
		var response *http.Response
		if response, err = c.throughWrappers(context.Background(), x, builtin); err == nil {
			response.Body.Close()
		}
	}
	if !errors.Is(err, errNoHTTP2) {
		return err
	}
	// Nothing was sent. The builtin transport is given up for good.
	if err := c.useNetHTTP(true); err != nil {
		return err
	}
	return c.sendWithNetHTTP(x)
}
