package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client/h2"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Failure is one failed attempt.
type Failure struct {
	Cause result.Cause
	// Code is 0 if no response came.
	Code int
	// Message is in the server's words, and may hold a credential. Error has none.
	Message string
	// RetryAfter is the server's Retry-After, or negative without one.
	RetryAfter time.Duration
	// Absent says that the API server's own Status called the object not found. Code alone proves nothing.
	Absent bool
	// gateway says that Code is a gateway's, and would mislead.
	gateway bool
	// network is the transport's error, if it had one.
	network error
}

// NewFailure returns one with no Retry-After.
func NewFailure(cause result.Cause, code int, message string) *Failure {
	return &Failure{Cause: cause, Code: code, Message: message, RetryAfter: -1}
}

func (f *Failure) Error() string {
	if f.Code == 0 {
		return credentials.Hide(f.Message)
	}
	return credentials.Hide(f.Message) + " (HTTP " + strconv.Itoa(f.Code) + ")"
}

// Status lets package kube, and client-go's own tests of an error, judge a Failure.
func (f *Failure) Status() metav1.Status {
	if f.gateway {
		return metav1.Status{Message: f.Message}
	}
	return metav1.Status{Code: int32(f.Code), Message: f.Message}
}

// Is makes a gateway's answer a kube.ErrGateway.
func (f *Failure) Is(target error) bool { return f.gateway && target == kube.ErrGateway }

// ForClientGo returns the error that net/http would have given in f's place. It is by that error that client-go
// chooses whether to try again, to resume a watch or to list anew.
func (f *Failure) ForClientGo() error {
	_, goneAway := errors.AsType[h2.GoAwayError](f.network)
	_, lost := errors.AsType[*h2.ConnError](f.network)
	switch {
	case errors.Is(f.network, h2.ErrPingTimeout):
		return errors.New("http2: client connection lost")
	case goneAway, lost && errors.Is(f.network, io.EOF), errors.Is(f.network, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF
	case f.network == io.EOF: //nolint:errorlint // client-go knows only the error itself
		return io.EOF
	case f.network == nil || f.Cause != result.CauseConnection:
		return errors.New(f.Error())
	}
	return hiddenError{f.Error(), f.network}
}

// hiddenError keeps the type of an error whose words may hold a credential.
type hiddenError struct {
	text string
	err  error
}

func (e hiddenError) Error() string { return e.text }
func (e hiddenError) Unwrap() error { return e.err }

// Timeout is for url.Error, which does not unwrap.
func (e hiddenError) Timeout() bool { return utilnet.IsTimeout(e.err) }

// MayHaveLanded reports whether a write that failed so might still be stored.
func (f *Failure) MayHaveLanded() bool {
	if f.Cause == result.CauseWebhookDenied || f.Cause == result.CauseWebhookFailed {
		return false
	}
	return f.gateway || f.Code < http.StatusBadRequest || f.Code >= http.StatusInternalServerError
}

// RanOutOfTime reports whether a request that ends so belongs in the total
// latency: it was not refused, it was never answered.
func (f *Failure) RanOutOfTime() bool {
	c := f.Cause
	return c == result.CauseClientTimeout || c == result.CauseServerTimeout || c == result.CauseStreamReset || c == result.CauseStorageError
}

// resetByServer matches net/http's error, whose type it does not export. Without the last words, it was net/http that gave up on a malformed response.
var resetByServer = regexp.MustCompile(`stream error: stream ID .*received from peer`)

// transportFailure classifies an attempt that got no whole response. gaveUp says that we ended it.
func transportFailure(err error, gaveUp bool) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	f := NewFailure(result.CauseConnection, 0, err.Error())
	f.network = err
	_, reset := errors.AsType[h2.StreamError](err)
	switch {
	case gaveUp || errors.Is(err, context.Canceled):
		f.Cause, f.Message = result.CauseClientTimeout, "no answer before the request's timeout or the end of the run"
	case wire.IsOversize(err):
		f.Cause, f.Message = result.CauseOther, "the response cannot be read: "+f.Message
	case errors.Is(err, syscall.EMFILE):
		f.Cause, f.Message = result.CauseOther, "the generator ran out of file descriptors; raise `ulimit -n`"
	case reset || resetByServer.MatchString(f.Message):
		f.Cause = result.CauseStreamReset
	case kube.IsCredentialFailure(err):
		f.Cause = result.CauseUnauthorized
	}
	return f
}

// refusal classifies a response that is not a success.
func refusal(reply *Reply, body []byte) *Failure {
	if kube.FromGateway(reply.Code, reply.AuditID, body) {
		f := NewFailure(result.CauseBadResponse, reply.Code, kube.ErrGateway.Error())
		f.gateway = true
		return f
	}
	status := decodeStatus(body)
	status.Code = int32(reply.Code)
	f := NewFailure(classify(status, reply.FlowSchema != ""), reply.Code, status.Message)
	f.Absent = f.Cause == result.CauseNotFound && kube.IsStatus(body)
	if f.Message == "" {
		f.Message = http.StatusText(reply.Code)
	}
	if seconds, err := strconv.ParseUint(reply.RetryAfter, 10, 16); err == nil {
		f.RetryAfter = time.Duration(seconds) * time.Second
	}
	return f
}

// EventFailure classifies the Status inside a watch's ERROR event.
func EventFailure(object []byte) *Failure {
	status := decodeStatus(object)
	return NewFailure(classify(status, false), int(status.Code), status.Message)
}
