package load

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// watch opens a behaviour's watch, and counts its frames as client-go reads them.
func (m meter) watch(ctx context.Context, r request) (*http.Response, error) {
	wg := m.watches
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	wg.count(func(s *WatchStats) { s.Attempts++ })
	began := time.Now()
	response, err := m.client.conn.open(ctx, r)
	if err != nil {
		if ctx.Err() == nil {
			wg.reject(transportFailure(ctx, err))
		}
		return nil, err
	}
	wire := response.Body
	if !succeeded(response) {
		defer wire.Close()
		kept := keepBody(response)
		wg.reject(consume(ctx, response, nil).failure)
		response.Body = io.NopCloser(kept)
		return response, nil
	}
	wg.count(func(s *WatchStats) { s.Opened++ })
	protobuf := isProtobuf(response.Header)
	query, _ := url.ParseQuery(r.query)                     // client-go encoded it
	seconds, _ := strconv.Atoi(query.Get("timeoutSeconds")) // 0 if there is none
	response.Body = &meteredStream{
		ctx: ctx, group: wg, wire: wire, frames: watchFrames(wire, protobuf), protobuf: protobuf,
		began: began, timeout: time.Duration(seconds) * time.Second,
	}
	return response, nil
}

// meteredStream passes a watch's body on, a frame at a time.
type meteredStream struct {
	ctx      context.Context
	group    *watchGroup
	wire     io.Closer
	frames   *bufio.Scanner
	protobuf bool
	began    time.Time
	timeout  time.Duration
	// unread is the rest of buffer, which holds the current frame.
	buffer, unread []byte
	// over says that the stream's end is accounted for, or is the client's own doing.
	over atomic.Bool
}

func (s *meteredStream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if !s.frames.Scan() {
			return 0, s.ended(s.frames.Err())
		}
		frame := s.frames.Bytes()
		s.count(frame)
		if s.protobuf {
			s.buffer = append(binary.BigEndian.AppendUint32(s.buffer[:0], uint32(len(frame))), frame...)
		} else {
			s.buffer = append(append(s.buffer[:0], frame...), '\n')
		}
		s.unread = s.buffer
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *meteredStream) count(frame []byte) {
	event, _ := readWatchEvent(frame, s.protobuf) // client-go will refuse what is not one
	var f *failure
	if event.kind == "ERROR" {
		f = eventFailure(event.status)
		s.group.reject(f)
		s.over.Store(true)
	}
	s.group.count(func(stats *WatchStats) {
		stats.Bytes += int64(len(frame))
		switch {
		case f != nil && f.cause == CauseExpired:
			stats.Expired++
		case f != nil:
			stats.Restarts++
		case event.kind == "BOOKMARK":
			stats.Bookmarks++
		case s.group.engine.measuring():
			stats.Events++
		}
	})
}

func (s *meteredStream) ended(err error) error {
	if !s.over.Swap(true) && s.ctx.Err() == nil && (err != nil || !ranItsTime(s.began, s.timeout)) {
		s.group.count(func(stats *WatchStats) { stats.Restarts++ })
		if err != nil {
			s.group.reject(transportFailure(s.ctx, err))
		}
	}
	if err == nil {
		return io.EOF
	}
	return err
}

func (s *meteredStream) Close() error {
	s.over.Store(true)
	return s.wire.Close()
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
