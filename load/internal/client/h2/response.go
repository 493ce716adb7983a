package h2

import (
	"strconv"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	unknownLength = -1
	// maxInterim bounds the 1xx responses to one request.
	maxInterim = 16
)

// onHeader handles a response's header, a 1xx response or trailers.
func (r *reader) onHeader(id uint32, fields []hpack.HeaderField, last bool) error {
	status, length, malformed := parseHeader(fields)

	cn := r.conn
	cn.client.mu.Lock()
	defer cn.client.mu.Unlock()
	s, err := cn.responseStream(id, last)
	if s == nil {
		return err
	}
	switch {
	case s.answered && last: // trailers
	case s.answered:
		err = protocolError("a second header in the middle of a response")
	case malformed != nil:
		err = malformed
	case status < 200:
		if s.interim++; last || s.interim > maxInterim {
			err = protocolError("only interim responses")
		}
	default:
		s.answered, s.expected = true, length
		if s.req.Method == "HEAD" || status == 204 || status == 304 {
			s.expected = 0 // content-length is that of a body which is not sent
		}
		if !cn.callReceiver(s, func() { err = s.to.Header(status, fields[1:]) }) {
			return nil
		}
	}
	cn.settle(s, err, last)
	return nil
}

// onData handles a piece of a body, which used up cost bytes of the windows.
func (r *reader) onData(id uint32, p []byte, cost int, last bool) error {
	cn := r.conn
	cn.client.mu.Lock()
	defer cn.client.mu.Unlock()
	cn.refill(0, &r.consumed, cost)
	s, err := cn.responseStream(id, last)
	if s == nil {
		return err
	}
	if !last {
		cn.refill(id, &s.consumed, cost)
	}
	switch {
	case !s.answered:
		err = protocolError("a body before the header")
	case s.expected != unknownLength && int64(len(p)) > s.expected:
		err = protocolError("the body is longer than its content-length")
	case len(p) > 0:
		if s.expected != unknownLength {
			s.expected -= int64(len(p))
		}
		if !cn.callReceiver(s, func() { err = s.to.Data(p) }) {
			return nil
		}
	}
	cn.settle(s, err, last)
	return nil
}

// responseStream returns the stream that a HEADERS or DATA frame is for, or nil if that has ended. An error ends the connection.
func (cn *conn) responseStream(id uint32, last bool) (*stream, error) {
	if id == 0 {
		return nil, protocolError("a response on stream 0")
	}
	if err := cn.checkFrame(id); err != nil {
		return nil, err
	}
	s := cn.streams[id]
	if s != nil && last && len(s.unsent) == 0 {
		s.closed = true
	}
	return s, nil
}

func (cn *conn) refill(id uint32, consumed *int, cost int) {
	if *consumed += cost; *consumed >= refillAfter {
		cn.send(http2.FrameWindowUpdate, 0, id, uint32Payload(uint32(*consumed)))
		*consumed = 0
	}
}

// callReceiver runs call without the lock. It returns false if the stream ended meanwhile, and then s must not be used.
func (cn *conn) callReceiver(s *stream, call func()) bool {
	cn.receiving = s
	cn.client.mu.Unlock()
	func() {
		defer cn.client.mu.Lock() // so that a panic is not hidden by the failure of the caller's deferred Unlock
		call()
	}()
	cn.receiving = nil
	if s.ended {
		s.done <- struct{}{}
		return false
	}
	return true
}

// settle ends the stream if its latest frame gave an error or was its last.
func (cn *conn) settle(s *stream, err error, last bool) {
	if err == nil && last && s.expected > 0 {
		err = protocolError("the body is %d bytes shorter than its content-length", s.expected)
	}
	if err != nil || last {
		cn.client.finish(s, err)
		cn.client.dispatch()
	}
}

// parseHeader checks a response's fields, of which :status must be the first.
func parseHeader(fields []hpack.HeaderField) (status int, length int64, err error) {
	if len(fields) == 0 || fields[0].Name != ":status" {
		return 0, 0, errNoStatus
	}
	code, err := strconv.ParseUint(fields[0].Value, 10, 16)
	if err != nil || len(fields[0].Value) != 3 || code < 100 {
		return 0, 0, errNoStatus
	}
	length = unknownLength
	for _, f := range fields[1:] {
		if !validName(f.Name) || !httpguts.ValidHeaderFieldValue(f.Value) {
			return 0, 0, protocolError("the header %.40q is malformed", f.Name)
		}
		if f.Name == "content-length" {
			n, err := strconv.ParseUint(f.Value, 10, 63)
			if err != nil || length != unknownLength && length != int64(n) {
				return 0, 0, protocolError("the content-length is not one number")
			}
			length = int64(n)
		}
	}
	return int(code), length, nil
}

var errNoStatus = protocolError("a response has no valid status")
