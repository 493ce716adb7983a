package h2

import (
	"bytes"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// assumedStreamLimit applies if the server states no limit. It is client-go's.
const assumedStreamLimit = 1000

// The payloads that tell the uses of a ping apart.
const (
	pingAlive  = "is alive"
	pingResets = "resets  "
)

// conn is one connection. It has one goroutine that reads, and at most one that writes.
// The client's lock guards its fields, and its methods need that lock unless they say otherwise.
type conn struct {
	client *Client
	socket net.Conn

	ready   bool  // the server's first SETTINGS have come
	retired error // why it takes no more requests; it closes with its last stream
	closed  bool

	streams   map[uint32]*stream
	nextID    uint32
	receiving *stream // the stream whose Receiver is running

	// The server's settings.
	streamLimit   int
	streamWindow  int64
	headerListMax uint64

	hasWriter  bool
	work       sync.Cond // wakes the writer
	control    []byte    // frames that go out before anything else
	sending    queue     // streams with some body to send, and some window for it
	sendWindow int64
	encoder    *hpack.Encoder
	encoded    bytes.Buffer // the encoder's output
	lengthText string       // the last content-length, which the next request tends to share
	length     int

	resets       int // streams that we reset, and that the server is not known to have seen reset
	resetsPinged int // how many of them the ping in flight will confirm
	unheard      int // how many of them met with silence on the whole connection, from their start to their reset

	opened    time.Time
	lastHeard atomic.Int64 // nanoseconds from opened to the last read; needs no lock
	pinged    time.Duration
	health    *time.Timer // nil without pings
}

func newConn(c *Client, socket net.Conn) *conn {
	cn := &conn{
		client:        c,
		socket:        socket,
		streams:       map[uint32]*stream{},
		nextID:        1,
		streamLimit:   assumedStreamLimit,
		streamWindow:  defaultWindow,
		headerListMax: math.MaxUint64,
		control:       appendPreface(nil),
		sendWindow:    defaultWindow,
		lengthText:    "0",
		opened:        time.Now(),
	}
	cn.encoder = hpack.NewEncoder(&cn.encoded)
	cn.work.L = &c.mu
	if c.PingAfter > 0 {
		cn.health = time.AfterFunc(c.PingAfter, cn.checkHealth)
	}
	cn.wakeWriter()
	go newReader(cn).run()
	return cn
}

// room returns how many more streams the connection can open now.
func (cn *conn) room() int {
	// A stalled server would otherwise wake to any number of requests that were reset. Go's server takes five times its
	// stream limit of them for an attack, and drops the connection with every watch on it.
	if !cn.ready || cn.retired != nil || cn.resets/2 >= cn.streamLimit {
		return 0
	}
	// As in net/http, a connection that may be dead loses no more requests than it has places.
	return max(0, cn.streamLimit-len(cn.streams)-cn.unheard)
}

// release takes a stream off the connection, and resets it if the server still holds it open.
func (cn *conn) release(s *stream) {
	delete(cn.streams, s.id)
	if !s.closed {
		cn.send(http2.FrameRSTStream, 0, s.id, uint32Payload(uint32(http2.ErrCodeCancel)))
		cn.resets++
		if !s.answered && s.lastHeard == cn.lastHeard.Load() {
			cn.unheard++
		}
		cn.confirmResets()
	}
	if cn.retired != nil && len(cn.streams) == 0 {
		cn.close(cn.retired)
	}
}

// confirmResets asks whether the server is there and keeping up, well before room would have to assume that it is not.
func (cn *conn) confirmResets() {
	if cn.resetsPinged == 0 && (cn.resets >= cn.streamLimit || cn.unheard > 0) {
		cn.resetsPinged = cn.resets
		cn.send(http2.FramePing, 0, 0, []byte(pingResets))
	}
}

// retire lets the open streams run to their end, and opens no more.
func (cn *conn) retire(cause error) {
	first := cn.retired == nil
	cn.retired = cause
	if first && cn.nextID == 1 {
		cn.client.wasted(cn, cause)
	}
	if len(cn.streams) == 0 {
		cn.close(cause)
	}
}

// close ends the connection now, and fails its streams.
func (cn *conn) close(cause error) {
	if cn.closed {
		return
	}
	cn.closed = true
	c := cn.client
	c.conns = slices.DeleteFunc(c.conns, func(other *conn) bool { return other == cn })
	cn.retire(cause)
	for _, s := range cn.streams {
		c.finish(s, &ConnError{cause})
	}
	if cn.health != nil {
		cn.health.Stop()
	}
	cn.work.Signal()
	go cn.socket.Close() // TLS says goodbye first, which can take seconds if the server is not reading
}

// checkHealth pings a silent server, and closes the connection if it stays silent. It takes the lock.
func (cn *conn) checkHealth() {
	c := cn.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if cn.closed {
		return
	}
	now, heard := time.Since(cn.opened), time.Duration(cn.lastHeard.Load())
	switch {
	case heard < cn.pinged:
		cn.close(ErrPingTimeout)
		c.dispatch()
	case now-heard < c.PingAfter:
		cn.health.Reset(heard + c.PingAfter - now)
	default:
		cn.pinged = now
		cn.send(http2.FramePing, 0, 0, []byte(pingAlive))
		cn.health.Reset(c.PingTimeout)
	}
}
