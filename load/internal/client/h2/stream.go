package h2

// maxResends is how often a request is sent again, in a row, to a server that says that it has not processed it.
const maxResends = 6

// stream is one call of Do. It starts in Client.waiting, moves to a connection when its HEADERS are about to be
// written, and goes back if the server turns it away unprocessed.
type stream struct {
	req     Request
	to      Receiver
	resends int
	attempt

	ended bool
	err   error
	done  chan struct{} // gets one value, once the stream has ended and its Receiver is not running

	queue         *queue // the one that it is in, if any
	prev, next    *stream
	deadlineIndex int // its place in Client.deadlines, if it has a deadline
}

// attempt is the state of a stream on one connection.
type attempt struct {
	conn       *conn
	id         uint32
	unsent     []byte // the rest of the request's body
	sendWindow int64
	closed     bool  // the server is done with the stream, so it needs no reset
	lastHeard  int64 // the connection's, when the stream was opened

	interim  int   // 1xx responses so far
	answered bool  // the final header has come
	expected int64 // bytes of the body still to come, or unknownLength
	consumed int   // bytes received since the last window update
}

func (c *Client) newStream(r *Request, to Receiver) *stream {
	var s *stream
	if last := len(c.spare) - 1; last >= 0 {
		s, c.spare = c.spare[last], c.spare[:last]
	} else {
		s = &stream{done: make(chan struct{}, 1)}
	}
	s.req, s.to = *r, to
	return s
}

// finish ends a stream, wherever it is. The first result stands.
func (c *Client) finish(s *stream, err error) {
	if s.ended {
		return
	}
	s.ended, s.err = true, err
	c.waking++
	c.deadlines.remove(s)
	s.leaveQueue()
	if cn := s.conn; cn != nil {
		cn.release(s)
		if cn.receiving == s {
			return // the reader wakes the caller when the Receiver has returned
		}
	}
	s.done <- struct{}{}
}

// resend takes a stream that the server says it did not process, and puts it first in line. If that has happened too
// often, or the server had begun to answer after all, the stream ends with err.
func (c *Client) resend(s *stream, err error) {
	s.closed = true
	if s.answered || s.resends == maxResends {
		c.finish(s, err)
		return
	}
	s.resends++
	s.leaveQueue()
	s.conn.release(s)
	s.attempt = attempt{}
	c.waiting.pushFront(s)
}
