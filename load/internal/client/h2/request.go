package h2

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2/hpack"
)

// Request is what Do sends. Do never changes it, and does not use it after returning.
type Request struct {
	Method string
	Path   string // escaped, with the query
	// Header has lower-case names. The client adds the pseudo-headers and content-length, and nothing else.
	Header   []hpack.HeaderField
	Body     []byte
	Deadline time.Time       // for the whole response; zero for none
	Cancel   <-chan struct{} // closing it ends the request; may be nil
}

// check says why the request must not be sent. It never quotes a header's value, which may be a credential.
func (r *Request) check() error {
	if !httpguts.ValidHeaderFieldName(r.Method) { // a method is a token, as a name is
		return fmt.Errorf("%w: %q is not a method", ErrInvalidRequest, r.Method)
	}
	if !validPath(r.Path) {
		return fmt.Errorf("%w: the path %q must start with a slash, and have spaces and control characters escaped", ErrInvalidRequest, r.Path)
	}
	for _, f := range r.Header {
		switch {
		case !validName(f.Name):
			return fmt.Errorf("%w: %q is not a header name in lower case", ErrInvalidRequest, f.Name)
		case !httpguts.ValidHeaderFieldValue(f.Value):
			return fmt.Errorf("%w: the value of the header %s has a control character", ErrInvalidRequest, f.Name)
		case reserved(f):
			return fmt.Errorf("%w: the header %s belongs to the transport; leave it out", ErrInvalidRequest, f.Name)
		}
	}
	select {
	case <-r.Cancel:
		return context.Canceled
	default:
	}
	if !r.Deadline.IsZero() && time.Until(r.Deadline) <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func validPath(path string) bool {
	for i := range len(path) {
		if path[i] <= ' ' || path[i] == 0x7f {
			return false
		}
	}
	return strings.HasPrefix(path, "/")
}

var nameBytes = func() (allowed [256]bool) {
	for b := range rune(len(allowed)) {
		allowed[b] = httpguts.IsTokenRune(b) && !unicode.IsUpper(b)
	}
	return allowed
}()

func validName(name string) bool {
	for i := range len(name) {
		if !nameBytes[name[i]] {
			return false
		}
	}
	return name != ""
}

// reserved reports whether HTTP/2 forbids the field, or the client sets it itself.
func reserved(f hpack.HeaderField) bool {
	switch f.Name {
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade", "host", "content-length":
		return true
	case "te":
		return f.Value != "trailers"
	}
	return false
}

// declaresLength reports whether net/http would send a content-length with the request.
func (r *Request) declaresLength() bool {
	return len(r.Body) > 0 || r.Method == "POST" || r.Method == "PUT" || r.Method == "PATCH"
}
