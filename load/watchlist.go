package load

import (
	"bytes"
	"context"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// streamList is exchange for a watch-list: it reads to the end of the initial events, and hangs up.
func (c *conn) streamList(ctx context.Context, r request) reply {
	response, err := c.open(ctx, r)
	if err != nil {
		return reply{failure: transportFailure(ctx, err)}
	}
	defer response.Body.Close()
	if !succeeded(response) {
		return consume(ctx, response, nil)
	}
	out, wire, protobuf := reply{header: response.Header}, &countingReader{from: response.Body}, isProtobuf(response.Header)
	frames := watchFrames(wire, protobuf)
	for out.failure == nil && frames.Scan() {
		out.bytes = wire.n
		switch event, err := readWatchEvent(frames.Bytes(), protobuf); {
		case err != nil:
			out.failure = &failure{cause: CauseOther, code: response.StatusCode, message: err.Error(), retryAfter: -1}
		case event.kind == "ERROR":
			out.failure = eventFailure(event.status)
		case event.kind == "BOOKMARK" && bytes.Contains(frames.Bytes(), []byte(metav1.InitialEventsAnnotationKey)):
			return out
		}
	}
	if out.failure == nil {
		if err = frames.Err(); err == nil {
			err = io.ErrUnexpectedEOF
		}
		out.failure = transportFailure(ctx, err)
	}
	return out
}
