package h2

import (
	"context"
	"errors"
	"slices"
	"time"
)

// dialTimeout bounds a dial function that has no limit of its own.
const dialTimeout = 45 * time.Second

// dispatch gets the waiting requests on their way: it wakes the writers of the connections that have room, and dials if
// that is not enough. Whoever adds a request, or changes a connection's room, calls it before unlocking.
func (c *Client) dispatch() {
	left := c.waiting.len
	for _, cn := range c.conns {
		if left <= 0 {
			return
		}
		if room := cn.room(); room > 0 {
			cn.wakeWriter()
			left -= room
		}
	}
	// A connection is still being dialled until its SETTINGS have come, for only they say how much room it has.
	if left > 0 && c.cancelDial == nil && !slices.ContainsFunc(c.conns, func(cn *conn) bool { return !cn.ready }) {
		ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
		c.cancelDial = cancel
		go c.connect(ctx)
	}
}

// connect dials once. It carries on when the requests that wanted it have given up, since the next ones will want it too.
func (c *Client) connect(ctx context.Context) {
	socket, err := c.dial(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	abandoned := errors.Is(ctx.Err(), context.Canceled)
	c.cancelDial()
	c.cancelDial = nil
	switch {
	case abandoned:
		if err == nil {
			go socket.Close()
		}
	case err != nil:
		for _, s := range c.stranded() {
			c.finish(s, &DialError{err})
		}
	default:
		c.conns = append(c.conns, newConn(c, socket))
	}
	c.dispatch()
}

// wasted deals with a connection that is out of use before it has carried a request. Those that waited for it fail if
// the server never spoke HTTP/2. Otherwise it counts as a resend, or a server that always did this would be dialled for ever.
func (c *Client) wasted(cn *conn, cause error) {
	for _, s := range c.stranded() {
		if !cn.ready || s.resends == maxResends {
			c.finish(s, &ConnError{cause})
		} else {
			s.resends++
		}
	}
}

// stranded returns the waiting requests for which no connection has room.
func (c *Client) stranded() []*stream {
	n := c.waiting.len
	for _, cn := range c.conns {
		n = max(0, n-cn.room())
	}
	streams := make([]*stream, 0, n)
	for s := c.waiting.back; len(streams) < n; s = s.prev {
		streams = append(streams, s)
	}
	return streams
}
