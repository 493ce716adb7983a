// Package h2 is an HTTP/2 client that spends as little as it can on a request and on an idle connection.
//
// A request needs no goroutine, context or timer of its own, and a response is never buffered: it is handed over as it
// arrives. A request is sent again only if the server said that it did not process it. Nothing that a server sends, or
// fails to read, holds a request past its deadline or makes memory grow without bound.
//
// TLS, proxies, credentials, redirects and compression are left to the caller.
package h2

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// Receiver gets a response as it arrives, on the goroutine that reads the connection. It must not block, and must not
// keep the slices; the strings may be kept. An error resets the stream and is what Do returns. No method runs once Do
// has returned.
type Receiver interface {
	// Header is called once, first. The fields have lower-case names, and :status is not among them.
	Header(status int, fields []hpack.HeaderField) error
	// Data is called with each piece of the body. No piece is empty.
	Data(p []byte) error
}

// Client is one simulated client's connections to one server. It opens another only when those that it has are at the
// server's stream limit, broken or told to go away. It dials one at a time, so that a stalled server does not wake to
// hundreds of handshakes.
type Client struct {
	// A connection that has been silent for PingAfter gets a ping, and is dead if it stays silent for PingTimeout more.
	// Without a positive PingAfter it gets none. The defaults are client-go's. Change them only before the first request.
	PingAfter, PingTimeout time.Duration

	scheme, authority string
	dial              func(context.Context) (net.Conn, error)

	// mu guards the rest, and the client's connections and streams. It is never held during I/O or a call of a Receiver.
	mu         sync.Mutex
	conns      []*conn            // oldest first
	cancelDial context.CancelFunc // not nil while dial runs
	waiting    queue              // requests that no connection has taken, so nothing of them is on its way
	deadlines  deadlines
	waking     int       // callers whose request has ended, and who have yet to run
	spare      []*stream // for reuse
}

// NewClient returns a client that has no connection yet. dial returns a connection on which TLS and ALPN are done, and
// gives up when its context ends.
func NewClient(scheme, authority string, dial func(context.Context) (net.Conn, error)) *Client {
	c := &Client{PingAfter: 30 * time.Second, PingTimeout: 15 * time.Second, scheme: scheme, authority: authority, dial: dial}
	c.deadlines.onDue = c.expire
	return c
}

// Do sends a request and returns when its stream has ended, which for a watch may take hours. Any status is a success,
// and so is a response that is complete before the request's body has been sent.
//
// The error is the Receiver's own, context.DeadlineExceeded, context.Canceled, a StreamError, a *DialError or a
// *ConnError, or it wraps ErrInvalidRequest or ErrProtocol.
func (c *Client) Do(r *Request, to Receiver) error {
	if err := r.check(); err != nil {
		return err
	}

	c.mu.Lock()
	s := c.newStream(r, to)
	c.deadlines.add(s)
	c.waiting.pushBack(s)
	c.dispatch()
	c.mu.Unlock()

	if r.Cancel == nil {
		<-s.done
	} else {
		select {
		case <-s.done:
		case <-r.Cancel:
			c.mu.Lock()
			c.finish(s, context.Canceled)
			c.dispatch()
			c.mu.Unlock()
			<-s.done
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	err := s.err
	c.waking--
	*s = stream{done: s.done}
	c.spare = append(c.spare, s)
	return err
}

// CloseConnections fails every request in flight with a *ConnError that wraps ErrClosed, and abandons a dial. It does not
// wait for the server. The client stays usable, and dials again for the next request.
func (c *Client) CloseConnections() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.waiting.len > 0 {
		c.finish(c.waiting.front, &ConnError{ErrClosed})
	}
	for _, cn := range slices.Clone(c.conns) {
		cn.close(ErrClosed)
	}
	if c.cancelDial != nil {
		c.cancelDial()
	}
	c.deadlines.stop()
}

// Ping sends one on each connection where a request has no header yet. It does not wait for the answer.
func (c *Client) Ping() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cn := range c.conns {
		for _, s := range cn.streams {
			if !s.answered {
				cn.send(http2.FramePing, 0, 0, []byte(pingAlive))
				break
			}
		}
	}
}

// expire ends the requests whose deadline has passed.
func (c *Client) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for s := c.deadlines.due(now); s != nil; s = c.deadlines.due(now) {
		c.finish(s, context.DeadlineExceeded)
	}
	c.dispatch()
}
