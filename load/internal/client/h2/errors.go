package h2

import (
	"errors"
	"fmt"

	"golang.org/x/net/http2"
)

var (
	// ErrInvalidRequest marks a request that HTTP/2 or the server's limits do not allow. It was not sent.
	ErrInvalidRequest = errors.New("invalid request")
	// ErrProtocol marks a malformed response or, inside a ConnError, a frame that broke the whole connection.
	ErrProtocol = errors.New("the server broke the rules of HTTP/2")
	// ErrClosed is the cause of a ConnError after CloseConnections.
	ErrClosed = errors.New("closed by the client")
	// ErrPingTimeout is the cause of a ConnError when the server has fallen silent.
	ErrPingTimeout = errors.New("the server did not answer a ping")

	errNoStreams = errors.New("the connection takes no more requests")
)

// StreamError says that the server reset the request's stream.
type StreamError struct {
	Code http2.ErrCode
}

func (e StreamError) Error() string { return "the server reset the stream with " + e.Code.String() }

// DialError says that the dial function failed. The request was not sent.
type DialError struct {
	Err error
}

func (e *DialError) Error() string { return "cannot connect: " + e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// ConnError says that the connection ended before the response did. The server may have processed the request.
type ConnError struct {
	Err error
}

func (e *ConnError) Error() string { return "connection lost: " + e.Err.Error() }
func (e *ConnError) Unwrap() error { return e.Err }

// GoAwayError is the cause of a ConnError when the server had announced that the connection would end.
type GoAwayError struct {
	Code  http2.ErrCode
	Debug string // the start of the server's own explanation
}

func (e GoAwayError) Error() string {
	if e.Debug == "" {
		return fmt.Sprintf("the server sent GOAWAY with %v", e.Code)
	}
	return fmt.Sprintf("the server sent GOAWAY with %v: %q", e.Code, e.Debug)
}

func protocolError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}
