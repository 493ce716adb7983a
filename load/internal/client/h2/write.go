package h2

import (
	"fmt"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// batchSize is where the writer stops adding frames. It leaves room in the buffer for the last one.
	batchSize = bufferSize - sendFrameSize - frameHeaderSize
	// busyAfter is the number of requests after which a connection keeps its writer. Until then the writer ends when it
	// has nothing to write, so that a connection with only a watch on it does not pay for a second stack.
	busyAfter = 16
	// lastWords is how long the reader gets, after a write has failed, for what the server sent before it hung up.
	lastWords = time.Second
)

// send queues a control frame.
func (cn *conn) send(kind http2.FrameType, flags http2.Flags, stream uint32, payload []byte) {
	cn.control = appendFrame(cn.control, kind, flags, stream, payload)
	cn.wakeWriter()
}

func (cn *conn) wakeWriter() {
	if cn.hasWriter {
		cn.work.Signal()
	} else if !cn.closed {
		cn.hasWriter = true
		go cn.write()
	}
}

// write is the writer's goroutine. It takes the lock.
//
// Requests are encoded only now, a batch at a time. So a server that stops reading holds up one buffer and no caller,
// and a request that gives up in the meantime is never sent.
func (cn *conn) write() {
	c := cn.client
	c.mu.Lock()
	defer c.mu.Unlock()
	for !cn.closed {
		switch {
		case len(cn.control) > 0 || cn.canOpen() || cn.canSendData():
			if err := cn.writeBatch(); err != nil {
				cn.writeFailed(err)
				return // with hasWriter still set, so that none starts again
			}
		case cn.nextID/2 >= busyAfter:
			cn.work.Wait()
		default:
			cn.hasWriter = false
			return
		}
	}
}

func (cn *conn) canOpen() bool     { return cn.client.waiting.len > 0 && cn.room() > 0 }
func (cn *conn) canSendData() bool { return cn.sending.len > 0 && cn.sendWindow > 0 }

// writeBatch lets go of the lock while it writes.
func (cn *conn) writeBatch() (err error) {
	c := cn.client
	if c.waking > 0 {
		// Callers who were just answered are likely to ask again. Letting them run first saves a system call for each.
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
	}
	buffer := borrow(bufferSize)
	defer giveBack(buffer)
	if batch := cn.appendBatch(buffer[:0]); len(batch) > 0 {
		c.mu.Unlock()
		_, err = cn.socket.Write(batch)
		c.mu.Lock()
	}
	return err
}

// writeFailed leaves the open streams to the reader: their answers, or a GOAWAY that allows a resend, may have come
// already.
func (cn *conn) writeFailed(err error) {
	if cn.ready && cn.retired == nil {
		cn.retire(err)
		cn.client.dispatch()
	}
	time.AfterFunc(lastWords, func() { cn.fail(err) })
}

func (cn *conn) appendBatch(b []byte) []byte {
	if cn.closed {
		return b
	}
	// Resets go before the requests that take their places, so the server never counts more streams than its limit.
	b = append(b, cn.control...)
	cn.control = cn.control[:0]
	for len(b) < batchSize && cn.canOpen() {
		b = cn.appendRequest(b, cn.client.waiting.front)
	}
	for len(b) < batchSize && cn.canSendData() {
		b = cn.appendData(b, cn.sending.front)
	}
	return b
}

// appendRequest opens a stream for a waiting request.
func (cn *conn) appendRequest(b []byte, s *stream) []byte {
	block, err := cn.encode(&s.req)
	if err != nil {
		cn.client.finish(s, err)
		return b
	}
	s.leaveQueue()
	s.attempt = attempt{conn: cn, id: cn.nextID, unsent: s.req.Body, sendWindow: cn.streamWindow, lastHeard: cn.lastHeard.Load()}
	cn.streams[s.id] = s
	cn.offerBody(s)
	cn.nextID += 2
	if cn.nextID > maxStreamID {
		cn.retire(errNoStreams)
		cn.client.dispatch()
	}

	kind, flags := http2.FrameHeaders, http2.Flags(0)
	if len(s.unsent) == 0 {
		flags = http2.FlagHeadersEndStream
	}
	for len(block) > sendFrameSize {
		b = appendFrame(b, kind, flags, s.id, block[:sendFrameSize])
		kind, flags, block = http2.FrameContinuation, 0, block[sendFrameSize:]
	}
	return appendFrame(b, kind, flags|http2.FlagHeadersEndHeaders, s.id, block)
}

// encode returns the request's header block, which is good until the next call.
func (cn *conn) encode(r *Request) ([]byte, error) {
	pseudo := []hpack.HeaderField{
		{Name: ":authority", Value: cn.client.authority},
		{Name: ":method", Value: r.Method},
		{Name: ":path", Value: r.Path},
		{Name: ":scheme", Value: cn.client.scheme},
	}
	var length []hpack.HeaderField
	if r.declaresLength() {
		if cn.length != len(r.Body) {
			cn.length, cn.lengthText = len(r.Body), strconv.Itoa(len(r.Body))
		}
		length = []hpack.HeaderField{{Name: "content-length", Value: cn.lengthText}}
	}
	parts := [...][]hpack.HeaderField{pseudo, r.Header, length}

	// A server may drop the whole connection over a header that is too large.
	var size uint64
	for _, fields := range parts {
		for _, f := range fields {
			size += uint64(f.Size())
		}
	}
	if size > cn.headerListMax {
		return nil, fmt.Errorf("%w: its path and headers take %d bytes, and the server accepts %d", ErrInvalidRequest, size, cn.headerListMax)
	}

	cn.encoded.Reset()
	for _, fields := range parts {
		for _, f := range fields {
			_ = cn.encoder.WriteField(f) // a bytes.Buffer does not fail
		}
	}
	return cn.encoded.Bytes(), nil
}

// offerBody keeps the stream in cn.sending for as long as it can send. Call it when its body or window has changed.
func (cn *conn) offerBody(s *stream) {
	s.leaveQueue()
	if len(s.unsent) > 0 && s.sendWindow > 0 {
		cn.sending.pushBack(s)
	}
}

// appendData appends one frame of a body. Streams take turns, so a small write does not wait for a large one.
func (cn *conn) appendData(b []byte, s *stream) []byte {
	n := min(int64(len(s.unsent)), sendFrameSize, s.sendWindow, cn.sendWindow)
	piece := s.unsent[:n]
	s.unsent = s.unsent[n:]
	s.sendWindow -= n
	cn.sendWindow -= n
	cn.offerBody(s)
	var flags http2.Flags
	if len(s.unsent) == 0 {
		flags = http2.FlagDataEndStream
	}
	return appendFrame(b, http2.FrameData, flags, s.id, piece)
}
