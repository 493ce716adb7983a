package watch

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Handler takes what a stream brings. Its functions run on the goroutine that reads the connection, and must not block.
type Handler struct {
	// Opened, which may be nil, is called when the server has accepted the watch.
	Opened func(*client.Reply)
	// Event borrows each event. An error ends the stream; client.ErrEnough does so as a success.
	Event func(wire.Event) error
}

// Follow sends a watch, and returns when its stream has ended. An ERROR event is handed on, and is then the failure.
func Follow(conn *client.Conn, r client.Request, handler Handler) client.Reply {
	stream := &frames{handler: handler}
	r.Stream = stream
	reply := conn.Do(&r)
	if reply.Failure == nil && len(stream.partial) > 0 {
		reply.Failure = client.NewFailure(result.CauseConnection, 0, io.ErrUnexpectedEOF.Error())
	}
	return reply
}

// frames splits a watch's body into events: lines of JSON, or protobuf behind its length.
type frames struct {
	handler  Handler
	code     int
	protobuf bool
	// partial is the start of a frame whose end has not come. It is let go afterwards, since most watches are idle.
	partial []byte
}

func (f *frames) Open(reply *client.Reply) error {
	f.code, f.protobuf = reply.Code, reply.IsProtobuf()
	if f.handler.Opened != nil {
		f.handler.Opened(reply)
	}
	return nil
}

func (f *frames) Data(p []byte) error {
	searched, buffered := len(f.partial), len(f.partial) > 0
	if buffered {
		p = append(f.partial, p...)
	}
	for f.partial = nil; len(p) > 0; searched, buffered = 0, false {
		frame, rest, whole := f.split(p, searched)
		switch {
		case len(frame) > wire.MaxObject || !whole && len(p) > wire.MaxObject:
			return client.NewFailure(result.CauseOther, 0, "a watch event cannot be read: "+wire.OversizeError(wire.MaxObject).Error())
		case !whole && buffered:
			f.partial = p
			return nil
		case !whole:
			f.partial = bytes.Clone(p)
			return nil
		}
		if err := f.deliver(frame); err != nil {
			return err
		}
		p = rest
	}
	return nil
}

// split need not look for a line's end in the bytes that it has searched before.
func (f *frames) split(p []byte, searched int) (frame, rest []byte, whole bool) {
	if !f.protobuf {
		i := bytes.IndexByte(p[searched:], '\n')
		if i < 0 {
			return nil, nil, false
		}
		return p[:searched+i], p[searched+i+1:], true
	}
	if len(p) < 4 || uint64(len(p)-4) < uint64(binary.BigEndian.Uint32(p)) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(p))
	return p[4:end], p[end:], true
}

func (f *frames) deliver(frame []byte) error {
	event, err := wire.ReadEvent(frame, f.protobuf)
	if err != nil {
		return client.NewFailure(result.CauseOther, f.code, err.Error())
	}
	if err = f.handler.Event(event); err == nil && event.Type == wire.Error {
		return client.EventFailure(event.Object())
	}
	return err
}

// AppendFrame is the inverse of the split, for passing an event on to client-go.
func AppendFrame(out, frame []byte, protobuf bool) []byte {
	if protobuf {
		return append(binary.BigEndian.AppendUint32(out, uint32(len(frame))), frame...)
	}
	return append(append(out, frame...), '\n')
}
