package h2

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// server is Go's HTTP/2 server over TLS, with kube-apiserver's limits, and a client of it.
type server struct {
	*Client
	http  *httptest.Server
	dials atomic.Int32
	deaf  atomic.Bool // it has stopped reading
}

func serve(t testing.TB, handler http.HandlerFunc) *server {
	s := &server{http: httptest.NewUnstartedServer(handler)}
	s.http.EnableHTTP2 = true
	s.http.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReceiveBufferPerStream: 256 << 10, MaxReceiveBufferPerConnection: 4<<20 - 1}
	s.http.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.http.Listener = listener{s.http.Listener, &s.deaf, t.Context()}
	s.http.StartTLS()
	config := s.http.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	config.ServerName, config.NextProtos = "example.com", []string{http2.NextProtoTLS}
	s.Client = NewClient("https", "example.com", func(ctx context.Context) (net.Conn, error) {
		s.dials.Add(1)
		tcp, err := new(net.Dialer).DialContext(ctx, "tcp", s.http.Listener.Addr().String())
		if err != nil {
			return nil, err
		}
		socket := tls.Client(FastSocket(tcp), config)
		return socket, socket.HandshakeContext(ctx)
	})
	t.Cleanup(func() {
		s.CloseConnections()
		s.http.Close()
	})
	return s
}

type listener struct {
	net.Listener
	deaf *atomic.Bool
	test context.Context
}

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return deafConn{c, l}, err
}

type deafConn struct {
	net.Conn
	listener listener
}

func (c deafConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.listener.deaf.Load() {
		<-c.listener.test.Done()
	}
	return n, err
}

func (s *server) do(t testing.TB, r Request) *response {
	t.Helper()
	var got response
	must(t, s.Do(&r, &got))
	return &got
}

func (s *server) wantDials(t *testing.T, want int32) {
	t.Helper()
	if got := s.dials.Load(); got != want {
		t.Errorf("%d dials, want %d", got, want)
	}
}

func (k *call) wait(t *testing.T, want error) {
	t.Helper()
	if <-k.done; !errors.Is(k.err, want) {
		t.Fatalf("got %v, want %v", k.err, want)
	}
}

// watches serves /watch as one event and then silence, and reports each that the client ends. Other paths are empty.
func watches(ended chan<- struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/watch" {
			fmt.Fprint(w, "event")
			w.(http.Flusher).Flush()
			if <-r.Context().Done(); ended != nil {
				ended <- struct{}{}
			}
		}
	}
}

// watch returns when the first event has come.
func (s *server) watch(t *testing.T) *call {
	event := make(chan struct{})
	k := start(s.Client, get("/watch"), func([]byte) error { close(event); return nil })
	select {
	case <-event:
	case <-k.done:
		t.Errorf("the watch ended with %v", k.err)
	}
	return k
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestTheServerSeesWhatNetHTTPSends(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		w.Header().Set("Seen", fmt.Sprint(r.Proto, r.Method, r.Host, r.RequestURI, r.Header, r.ContentLength, string(body), err))
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "Checksum")
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, "tea")
		w.Header().Set("Checksum", "1")
	})
	header := []hpack.HeaderField{
		{Name: "user-agent", Value: "test"}, {Name: "accept-encoding", Value: "gzip"},
		{Name: "impersonate-group", Value: "a"}, {Name: "impersonate-group", Value: strings.Repeat("needs CONTINUATION;", 3000)},
	}
	for _, c := range []struct{ method, body string }{{"GET", ""}, {"POST", "{}"}, {"PUT", ""}, {"DELETE", ""}, {"PATCH", "[1]"}, {"HEAD", ""}} {
		const path = "/a%2Fb?limit=1"
		r, err := http.NewRequest(c.method, s.http.URL+path, strings.NewReader(c.body))
		must(t, err)
		r.Host = "example.com"
		for _, f := range header {
			r.Header.Add(f.Name, f.Value)
		}
		want, err := s.http.Client().Do(r)
		must(t, err)
		body, err := io.ReadAll(want.Body)
		must(t, err)
		want.Body.Close()

		got := s.do(t, Request{Method: c.method, Path: path, Header: header, Body: []byte(c.body)})
		seen := hpack.HeaderField{Name: "seen", Value: want.Header.Get("Seen")}
		if got.status != http.StatusTeapot || got.headers != 1 || !bytes.Equal(got.body, body) || !slices.Contains(got.fields, seen) {
			t.Errorf("%s: got %d %.200v %q, want %.200v %q", c.method, got.status, got.fields, got.body, seen, body)
		}
	}
	s.wantDials(t, 1)
}

func TestRequestsThatAreNotSent(t *testing.T) {
	s := serve(t, watches(nil))
	with := func(name, value string) Request {
		return Request{Method: "GET", Path: "/", Header: []hpack.HeaderField{{Name: name, Value: value}}}
	}
	for _, r := range []Request{
		{Path: "/"}, {Method: "G T", Path: "/"}, get(""), get("api"), get("/a b"), get("/\n"),
		with("Accept", "secret"), with("", "secret"), with(":path", "secret"), with("authorization", "secret\r\nx: y"),
		with("connection", "close"), with("content-length", "1"), with("host", "secret"), with("te", "gzip"),
	} {
		if err := s.Do(&r, nil); !errors.Is(err, ErrInvalidRequest) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v gave %v", r, err)
		}
	}
	cancelled := make(chan struct{})
	close(cancelled)
	start(s.Client, Request{Method: "GET", Path: "/", Cancel: cancelled}, nil).wait(t, context.Canceled)
	start(s.Client, within(-1, get("/")), nil).wait(t, context.DeadlineExceeded)
	s.wantDials(t, 0)
}

func TestLargeWrites(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	body := noise(3 << 20)
	var calls []*call
	for range 3 {
		calls = append(calls, start(s.Client, Request{Method: "PUT", Path: "/", Body: body}, nil))
	}
	for _, k := range calls {
		if k.wait(t, nil); !bytes.Equal(k.body, body) {
			t.Errorf("%d bytes came back, and they differ", len(k.body))
		}
	}
}

func TestALargeList(t *testing.T) {
	piece, sent, received := noise(1_000_000), crc32.NewIEEE(), crc32.NewIEEE()
	for range 100 {
		sent.Write(piece)
	}
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for range 100 {
			_, _ = w.Write(piece)
		}
	})
	start(s.Client, get("/"), func(p []byte) error { received.Write(p); return nil }).wait(t, nil)
	if received.Sum32() != sent.Sum32() {
		t.Error("the list arrived changed")
	}
}

func TestAnAnswerBeforeTheBodyIsSent(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "later", http.StatusTooManyRequests) })
	for range 30 { // more than the connection's window, if it leaked
		if got := s.do(t, post("/", 3<<20)); got.status != http.StatusTooManyRequests || string(got.body) != "later\n" {
			t.Fatalf("got %d %q", got.status, got.body)
		}
	}
	s.wantDials(t, 1)
}

func TestConnectionsFillToTheStreamLimit(t *testing.T) {
	s := serve(t, watches(nil))
	for _, step := range []struct{ watches, dials int32 }{{100, 1}, {1, 2}, {199, 3}} {
		var group sync.WaitGroup
		for range step.watches {
			group.Go(func() { s.watch(t) })
		}
		group.Wait()
		s.wantDials(t, step.dials)
	}
}

func TestEndingARequestResetsOnlyItsStream(t *testing.T) {
	ended := make(chan struct{}, 10)
	s := serve(t, watches(ended))
	other := s.watch(t)

	start(s.Client, get("/watch"), func([]byte) error { return io.ErrShortBuffer }).wait(t, io.ErrShortBuffer)
	<-ended

	cancel := make(chan struct{})
	start(s.Client, Request{Method: "GET", Path: "/watch", Cancel: cancel}, func([]byte) error { close(cancel); return nil }).wait(t, context.Canceled)
	<-ended

	for timeout := 20 * time.Millisecond; ; timeout *= 2 { // on a busy machine, the first may pass before the request is sent
		k := start(s.Client, within(timeout, get("/watch")), nil)
		if k.wait(t, context.DeadlineExceeded); k.status != 0 {
			break
		}
	}
	<-ended

	s.wantDials(t, 1)
	s.CloseConnections()
	other.wait(t, ErrClosed)
	s.do(t, get("/"))
	s.wantDials(t, 2)
}

func TestFailedWritesAreNotResent(t *testing.T) {
	var (
		s       *server
		handled atomic.Int32
	)
	s = serve(t, func(w http.ResponseWriter, r *http.Request) {
		handled.Add(1)
		switch r.URL.Path {
		case "/reset":
			panic(http.ErrAbortHandler)
		case "/short":
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "short")
		case "/hang-up":
			s.http.CloseClientConnections()
		}
	})
	start(s.Client, post("/reset", 1), nil).wait(t, StreamError{http2.ErrCodeInternal})
	start(s.Client, post("/short", 1), nil).wait(t, ErrProtocol)
	if err := s.Do(new(post("/hang-up", 1)), new(response)); !errors.As(err, new(*ConnError)) {
		t.Errorf("got %v, want a ConnError", err)
	}
	if s.do(t, get("/")); handled.Load() != 4 {
		t.Errorf("the server handled %d requests, want 4", handled.Load())
	}
}

// kube-apiserver's --goaway-chance works by this header too.
func TestEachWriteLandsOnceDespiteGoAway(t *testing.T) {
	const callers, each = 32, 50
	var landed [callers * each]atomic.Int32
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var n int
		if _, err := fmt.Fscan(r.Body, &n); err != nil {
			t.Error(err)
		}
		if landed[n].Add(1); n%(callers*each/maxResends) == 100 {
			w.Header().Set("Connection", "close")
		}
		fmt.Fprint(w, n)
	})
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for n := caller; n < len(landed); n += callers {
				var got response
				err := s.Do(&Request{Method: "POST", Path: "/", Body: fmt.Append(nil, n)}, &got)
				if err != nil || string(got.body) != fmt.Sprint(n) || landed[n].Load() != 1 {
					t.Errorf("write %d landed %d times, and gave %q and %v", n, landed[n].Load(), got.body, err)
				}
			}
		})
	}
	if group.Wait(); s.dials.Load() < 2 {
		t.Error("the server never sent GOAWAY")
	}
}

func TestAServerThatStopsReading(t *testing.T) {
	s := serve(t, watches(nil))
	watch := s.watch(t)
	s.deaf.Store(true)
	var calls []*call
	for upload := post("/", 3<<20); len(calls) < 50; {
		calls = append(calls, start(s.Client, within(200*time.Millisecond, upload), nil))
	}
	for _, k := range calls {
		k.wait(t, context.DeadlineExceeded)
	}
	s.CloseConnections()
	watch.wait(t, ErrClosed)
}

func TestADeadConnectionIsFound(t *testing.T) {
	s := serve(t, watches(nil))
	watch := s.watch(t)
	s.deaf.Store(true)
	s.mu.Lock() // shortened only now, as the handshake may be slow
	s.PingAfter, s.PingTimeout = 10*time.Millisecond, 10*time.Millisecond
	s.conns[0].health.Reset(0)
	s.mu.Unlock()
	watch.wait(t, ErrPingTimeout)
}

// Requests end in every way at once. Each must get its own answer or an error that fits, and the race detector checks
// that no Receiver runs, and no body is read, after Do has returned.
func TestManyEndingsAtOnce(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(w, r.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
	})
	var group sync.WaitGroup
	for seed := range uint64(120) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 15 {
				r := Request{Method: "PUT", Path: "/", Body: bytes.Repeat([]byte{byte(seed)}, random.IntN(20_000))}
				allowed, soon := ErrClosed, time.Duration(random.IntN(20_000))*time.Microsecond
				switch n := random.IntN(300); {
				case n == 0:
					s.CloseConnections()
				case n < 75:
					r, allowed = within(soon, r), context.DeadlineExceeded
				case n < 150:
					cancel := make(chan struct{})
					time.AfterFunc(soon, func() { close(cancel) })
					r.Cancel, allowed = cancel, context.Canceled
				}
				var got response
				err := s.Do(&r, &got)
				if !bytes.HasPrefix(r.Body, got.body) || err == nil && len(got.body) != len(r.Body) {
					t.Errorf("%d bytes came back for %d, or they differ", len(got.body), len(r.Body))
				}
				if err != nil && !errors.Is(err, allowed) && !errors.Is(err, ErrClosed) {
					t.Errorf("got %v, want %v or no error", err, allowed)
				}
				clear(r.Body)
			}
		})
	}
	group.Wait()
}
