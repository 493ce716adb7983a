package client

import (
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"

	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

// The encodings on the wire.
const (
	JSON     = "application/json"
	Protobuf = "application/vnd.kubernetes.protobuf"
)

// Request is one HTTP request, and what its answer must be.
type Request struct {
	// Path is escaped, and has the query.
	Method, Path string
	Header       *Header
	Body         []byte
	// Deadline is zero for none. Closing Cancel, which may be nil, ends the request too.
	Deadline time.Time
	Cancel   <-chan struct{}
	Expect
}

// Expect says what makes a response a success, beyond its status, and what to do with its body.
type Expect struct {
	// Kinds are those that it may be. With none, it may be any Kubernetes object.
	Kinds []string
	// Text lets it be anything but a web page, which is how a proxy asks for a login.
	Text bool
	// List says that it is one, and Count has all of it read to count its items, if it is not too long to hold.
	List, Count bool
	// Meta asks for the metadata of the object that a success brings.
	Meta bool
	// Read, if not nil, is given a success's body, decompressed, and need not read it all. It has
	// returned by the time Do does. ReadRefusal is the same for any other answer.
	Read, ReadRefusal func(body io.Reader) error
	// Soon gives Read all but a short body as it arrives, so that thousands of lists in flight take little memory.
	Soon bool
	// Stream, if not nil, is given a success's body as it arrives, in place of every check above.
	Stream Stream
}

// Stream takes a body that has no end. Its methods run on the goroutine that reads the
// connection, so they must not block. An error ends the request; ErrEnough does so as a success.
type Stream interface {
	Open(reply *Reply) error
	Data(p []byte) error
}

// Reply is how one attempt went.
type Reply struct {
	// Server is the address that was asked.
	Server string
	// Code is 0 without a response.
	Code int
	// These are the headers of those names. Priority and Fairness gives its two as UIDs.
	ContentType, RetryAfter, Warning, AuditID, FlowSchema, PriorityLevel string
	// Bytes is the body as it came, and PlainBytes once decompressed, if it was whole.
	Bytes, PlainBytes int64
	// Sent and Answered are the ends of the attempt. Credentials is the part of it that was spent in a credential plugin.
	Sent, Answered time.Time
	Credentials    time.Duration
	// Items is those of a list, if they were Counted. Checking is the time after Answered that went on reading the whole body.
	Items    int
	Counted  bool
	Checking time.Duration
	// Meta is empty unless it was asked for.
	wire.Meta
	// Failure is nil on success.
	Failure *Failure
}

// Accepted reports whether the status was one of success, whatever became of the body.
func (r *Reply) Accepted() bool {
	return r.Code >= http.StatusOK && r.Code < http.StatusMultipleChoices
}

// IsProtobuf goes by the Content-Type.
func (r *Reply) IsProtobuf() bool { return strings.HasPrefix(r.ContentType, Protobuf) }

// Header is a request's header in the form that each transport takes. It never changes, so requests share it.
type Header struct {
	plain  http.Header
	fields []hpack.HeaderField
}

// NewHeader leaves out an empty contentType.
func NewHeader(agent, accept, contentType string, gzip bool) *Header {
	header := http.Header{"User-Agent": {agent}, "Accept": {accept}}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	if gzip {
		header.Set("Accept-Encoding", "gzip")
	}
	return &Header{header, appendFields(nil, header)}
}

func appendFields(fields []hpack.HeaderField, header http.Header) []hpack.HeaderField {
	for name, values := range header {
		for _, value := range values {
			fields = append(fields, hpack.HeaderField{Name: strings.ToLower(name), Value: value})
		}
	}
	return fields
}

// Accept returns the value of that header for objects or for a list of them.
func Accept(protobuf, metadataOnly, list bool) string {
	var form string
	if metadataOnly {
		form = ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
		if list {
			form += "List"
		}
	}
	if protobuf {
		return Protobuf + form + "," + JSON + form
	}
	return JSON + form
}
