// Package batch gathers the small writes of a busy HTTP/2 connection into few system calls.
//
// net/http flushes as soon as no frame is waiting, and Go runs a goroutine that was just woken
// first. So an event for 100 watchers on one connection leaves as 100 writes, one after another.
// Here a write on such a connection waits only until the goroutines that are ready have had their
// turn. It never waits for a timer, and a connection with few requests is written to at once.
package batch

import (
	"bufio"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// busy is how many open requests it takes for a connection's writes to be gathered.
	busy = 16
	// capacity bounds what one connection holds back. A client that does not read still blocks the writer.
	capacity = 64 << 10
	// closeWait is how long Close tries to send what is held back.
	closeWait = 100 * time.Millisecond
)

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, capacity) }}

// Listener accepts connections that are Conns.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn}, nil
}

// Conn keeps the order of its writes. The failure of one that was held back is returned by the next.
type Conn struct {
	net.Conn
	// Requests is how many are open on it, which its server must count.
	Requests atomic.Int32

	mu   sync.Mutex    // held while the connection is written to
	held *bufio.Writer // nil unless a flush is on its way
	err  error
}

func (c *Conn) Write(p []byte) (int, error) {
	n, first, err := c.write(p)
	if first {
		go func() {
			runtime.Gosched()
			c.flush()
		}()
		// The caller's pause lets the other requests queue their frames behind this one.
		runtime.Gosched()
	}
	return n, err
}

// write reports whether it began to hold writes back.
func (c *Conn) write(p []byte) (n int, first bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.err != nil:
		return 0, false, c.err
	case c.held == nil && c.Requests.Load() < busy:
		n, err = c.Conn.Write(p)
		return n, false, err
	case c.held == nil:
		c.held, first = buffers.Get().(*bufio.Writer), true
		c.held.Reset(c.Conn)
	}
	n, err = c.held.Write(p)
	return n, first, err
}

func (c *Conn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil {
		c.err = c.held.Flush()
		c.held.Reset(nil)
		buffers.Put(c.held)
		c.held = nil
	}
}

// Close sends what is held back, unless the client does not read.
func (c *Conn) Close() error {
	_ = c.SetWriteDeadline(time.Now().Add(closeWait)) // fails only when it is closed already
	c.flush()
	return c.Conn.Close()
}
