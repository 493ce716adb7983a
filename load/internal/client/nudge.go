package client

import (
	"context"
	"net/http"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

// The first waits of Nudge. A request costs the server something, which a ping does not.
const (
	nudgeByPing    = 25 * time.Millisecond
	nudgeByRequest = 500 * time.Millisecond
)

// Nudge gives the other end something to answer, at growing intervals, until ctx ends. Over HTTP/2,
// nginx holds back the header of a quiet watch until it has another frame to send on that connection.
func (c *Conn) Nudge(ctx context.Context, header *Header) {
	wait := nudgeByRequest
	if c.builtin.Load() != nil {
		wait = nudgeByPing
	}
	for ; pause.For(ctx, wait); wait *= 2 {
		if builtin := c.builtin.Load(); builtin != nil {
			builtin.Ping()
		} else if c.Multiplexed() { // net/http has no way to ask for a ping
			c.Do(&Request{Method: http.MethodGet, Path: "/version", Header: header, Cancel: ctx.Done(), Expect: Expect{Text: true}})
		}
	}
}
