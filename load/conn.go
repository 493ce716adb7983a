package load

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

const (
	mediaJSON     = "application/json"
	mediaProtobuf = "application/vnd.kubernetes.protobuf"

	dialTimeout = 15 * time.Second
	// maxErrorBody is how much of a refusal is read to find its cause.
	maxErrorBody = 1 << 20
	// longBody is how much of a body has come before it is worth a large buffer.
	longBody = 64 << 10
)

// conn is one identity's own connection to the server. It uses client-go for
// credentials and transport only: it never retries, waits or follows a redirect.
type conn struct {
	transport http.RoundTripper
	base      url.URL
	dialer    *connrotation.Dialer
	// copyHeader is set where the transport may write into the header that it is
	// given, as client-go's exec plugin does with its token.
	copyHeader bool
}

func newConn(config *rest.Config, http2 bool) (*conn, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 0               // it would end watches silently
	config.DisableCompression = true // asked for by hand, so that bytes are counted as they came
	if !http2 {
		config.NextProtos = []string{"http/1.1"}
	}
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
	}
	// A dialer of its own also keeps client-go from sharing the connection.
	dialer := connrotation.NewDialer(dial)
	config.Dial = dialer.DialContext

	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, errors.New("the server's address is not a URL or a host:port pair") // err would repeat any password in it
	}
	base.Path = strings.TrimSuffix(base.Path, "/")
	base.User = nil
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("the credentials or TLS settings cannot be used: %w", err)
	}
	return &conn{
		transport: newDialGate(transport), base: *base, dialer: dialer,
		copyHeader: config.ExecProvider != nil || config.AuthProvider != nil || config.WrapTransport != nil || config.Transport != nil,
	}, nil
}

func (c *conn) close() { c.dialer.CloseAll() }

// request is one HTTP request. header is shared between requests, and never changed.
type request struct {
	method, path, query string
	header              http.Header
	body                []byte
}

func newHeader(agent, accept, contentType string, gzip bool) http.Header {
	header := http.Header{"User-Agent": {agent}, "Accept": {accept}}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	if gzip {
		header.Set("Accept-Encoding", "gzip")
	}
	return header
}

// open sends r and returns as soon as the response's header has come.
func (c *conn) open(ctx context.Context, r request) (*http.Response, error) {
	target := c.base
	target.Path, target.RawPath, target.RawQuery = target.Path+r.path, "", r.query
	out := http.Request{Method: r.method, URL: &target, Host: target.Host, Header: r.header}
	if c.copyHeader {
		out.Header = maps.Clone(r.header)
	}
	if r.body != nil {
		// HTTP/2 needs GetBody to resend what a GOAWAY says was not processed.
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.body)), nil }
		out.Body, _ = out.GetBody()
		out.ContentLength = int64(len(r.body))
	}
	return c.transport.RoundTrip(out.WithContext(ctx))
}

// reply is how one attempt went.
type reply struct {
	header  http.Header // nil without a response
	bytes   int64
	failure *failure // nil on success
}

// bodyReader reads what it needs of a successful response's body, decompressed.
type bodyReader func(body io.Reader, protobuf bool) error

// exchange sends r and reads the response to its last byte. read may be nil.
func (c *conn) exchange(ctx context.Context, r request, read bodyReader) reply {
	response, err := c.open(ctx, r)
	if err != nil {
		return reply{failure: transportFailure(ctx, err)}
	}
	defer response.Body.Close()
	return consume(ctx, response, read)
}

func consume(ctx context.Context, response *http.Response, read bodyReader) reply {
	wire := &countingReader{from: response.Body}
	out := reply{header: response.Header}
	var refusal []byte
	if !succeeded(response) {
		read = func(body io.Reader, _ bool) (err error) {
			refusal, err = io.ReadAll(&boundedReader{from: body, limit: maxErrorBody})
			return err
		}
	}
	var unreadable error
	if read != nil {
		unreadable = readDecompressed(wire, response.Header, read)
	}
	if wire.err == nil && !isOversize(unreadable) {
		wire.drain()
	}
	out.bytes = wire.n
	switch {
	case !succeeded(response):
		out.failure = responseFailure(response.StatusCode, response.Header, refusal)
	case wire.err != nil:
		out.failure = transportFailure(ctx, wire.err)
	case unreadable != nil:
		out.failure = &failure{
			cause: CauseOther, code: response.StatusCode, retryAfter: -1,
			message: "the response cannot be read: " + unreadable.Error(),
		}
	}
	return out
}

func succeeded(response *http.Response) bool {
	return response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusMultipleChoices
}

func isProtobuf(header http.Header) bool {
	return strings.HasPrefix(header.Get("Content-Type"), mediaProtobuf)
}

func readDecompressed(body io.Reader, header http.Header, read bodyReader) error {
	if header.Get("Content-Encoding") == "gzip" {
		plain, err := gzip.NewReader(body)
		if err != nil {
			return err
		}
		body = plain
	}
	return read(body, isProtobuf(header))
}

// readAll keeps a body of at most limit bytes.
func readAll(into *[]byte, limit int64) bodyReader {
	return func(body io.Reader, _ bool) (err error) {
		*into, err = io.ReadAll(&boundedReader{from: body, limit: limit})
		return err
	}
}

// countingReader counts bytes, and remembers a failure of the transport so that
// it is not taken for a malformed body.
type countingReader struct {
	from io.Reader
	n    int64
	err  error
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.n += int64(n)
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}

var (
	smallBuffers = sync.Pool{New: func() any { return new([8 << 10]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}
)

// drain reads to the end or to an error. HTTP/2 answers each read of 4 KiB or more
// with a write, so a body that turns out to be long is read in long steps.
func (r *countingReader) drain() {
	small := smallBuffers.Get().(*[8 << 10]byte)
	defer smallBuffers.Put(small)
	for r.n < longBody {
		if _, err := r.Read(small[:]); err != nil {
			return
		}
	}
	large := largeBuffers.Get().(*[256 << 10]byte)
	defer largeBuffers.Put(large)
	for {
		if _, err := r.Read(large[:]); err != nil {
			return
		}
	}
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// backoff returns the pause after the nth failure in a row, counted from zero.
func backoff(n int) time.Duration {
	return min(100*time.Millisecond<<min(n, 6), 5*time.Second)
}

// withGrace returns a context that ends interruptGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(lenient, interruptGrace)
		cancel()
	})
	return lenient, func() { stop(); cancel() }
}
