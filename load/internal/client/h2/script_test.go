package h2

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// response is a Receiver that keeps what it gets.
type response struct {
	status  int
	headers int // calls of Header
	fields  []hpack.HeaderField
	body    []byte
	onData  func(p []byte) error // if set, it gets the body instead
}

func (r *response) Header(status int, fields []hpack.HeaderField) error {
	r.status, r.fields = status, slices.Clone(fields)
	r.headers++
	return nil
}

func (r *response) Data(p []byte) error {
	if r.onData != nil {
		return r.onData(p)
	}
	r.body = append(r.body, p...)
	return nil
}

// call is a request in flight.
type call struct {
	response
	err  error
	done chan struct{}
}

func start(c *Client, r Request, onData func([]byte) error) *call {
	k := &call{response: response{onData: onData}, done: make(chan struct{})}
	go func() {
		defer close(k.done)
		k.err = c.Do(&r, k)
	}()
	return k
}

func get(path string) Request { return Request{Method: "GET", Path: path} }

func post(path string, size int) Request {
	return Request{Method: "POST", Path: path, Body: make([]byte, size)}
}

func within(d time.Duration, r Request) Request {
	r.Deadline = time.Now().Add(d)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// script is a client whose server is played by the test, frame by frame and on a fake clock.
type script struct {
	*Client
	t      *testing.T
	dialed chan net.Conn
}

// scripted also fails if the client leaves a goroutine behind after CloseConnections.
func scripted(t *testing.T, story func(*testing.T, *script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, dialed: make(chan net.Conn, 100)}
		s.Client = NewClient("https", "server", func(context.Context) (net.Conn, error) {
			near, far := net.Pipe()
			s.dialed <- far
			return near, nil
		})
		defer s.CloseConnections()
		story(t, s)
	})
}

func (s *script) start(r Request) *call {
	defer synctest.Wait()
	return start(s.Client, r, nil)
}

// wantEnded checks that the call has returned, with an error that wraps want or with none.
func (s *script) wantEnded(k *call, want error) {
	s.t.Helper()
	synctest.Wait()
	select {
	case <-k.done:
	default:
		s.t.Fatalf("the request is still running, want %v", want)
	}
	if !errors.Is(k.err, want) {
		s.t.Fatalf("got %v, want %v", k.err, want)
	}
}

func (s *script) wantRunning(k *call) {
	s.t.Helper()
	synctest.Wait()
	select {
	case <-k.done:
		s.t.Fatalf("the request has ended, with %v", k.err)
	default:
	}
}

func (s *script) wantDials(n int) {
	s.t.Helper()
	synctest.Wait()
	if len(s.dialed) != n {
		s.t.Fatalf("%d new connections, want %d", len(s.dialed), n)
	}
}

// peer is the server's end of a connection. It reads only when asked to, and the pipe has no buffer.
type peer struct {
	*http2.Framer
	t        *testing.T
	socket   net.Conn
	lastPing [8]byte
}

// answerDial takes the one new connection, and reads the client's preface.
func (s *script) answerDial() *peer {
	s.t.Helper()
	s.wantDials(1)
	socket := <-s.dialed
	p := &peer{Framer: http2.NewFramer(socket, socket), t: s.t, socket: socket}
	p.AllowIllegalWrites = true
	p.ReadMetaHeaders = hpack.NewDecoder(headerTableSize, nil)
	p.SetMaxReadFrameSize(sendFrameSize)
	_, err := io.CopyN(io.Discard, socket, int64(len(http2.ClientPreface)))
	must(s.t, err)
	p.want("SETTINGS", "WINDOW_UPDATE 0")
	return p
}

// accept also sends the server's SETTINGS.
func (s *script) accept(settings ...http2.Setting) *peer {
	s.t.Helper()
	p := s.answerDial()
	must(s.t, p.WriteSettings(settings...))
	return p
}

func streamLimit(n uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: n}
}

func streamWindow(n uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: n}
}

// frames describes what the client sends until it falls silent, leaving out its acknowledgements of SETTINGS.
func (p *peer) frames() (got []string) {
	p.t.Helper()
	_ = p.socket.SetReadDeadline(time.Now().Add(time.Microsecond)) // a closed pipe shows in the read
	for {
		frame, err := p.ReadFrame()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return got
		} else if errors.Is(err, io.EOF) {
			return append(got, "EOF")
		}
		must(p.t, err)
		h := frame.Header()
		text := fmt.Sprint(h.Type, " ", h.StreamID)
		switch f := frame.(type) {
		case *http2.SettingsFrame:
			if text = "SETTINGS"; f.IsAck() {
				continue
			}
		case *http2.MetaHeadersFrame:
			text += " " + f.PseudoValue("path")
		case *http2.DataFrame:
			if text += fmt.Sprint(" ", h.Length); f.StreamEnded() {
				text += " end"
			}
		case *http2.PingFrame:
			if text, p.lastPing = "PING", f.Data; f.IsAck() {
				text += " ack"
			}
		}
		got = append(got, text)
	}
}

func (p *peer) want(frames ...string) {
	p.t.Helper()
	if got := p.frames(); !slices.Equal(got, frames) {
		p.t.Fatalf("the client sent %q, want %q", got, frames)
	}
}

// block encodes fields that are written as name=value.
func block(fields ...string) []byte {
	var b bytes.Buffer
	encoder := hpack.NewEncoder(&b)
	for _, f := range fields {
		name, value, _ := strings.Cut(f, "=")
		_ = encoder.WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true})
	}
	return b.Bytes()
}

const (
	more = false
	end  = true
)

// The client may hang up in the middle of these. What it makes of them is checked on its side.

func (p *peer) header(id uint32, last bool, fields ...string) {
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, EndStream: last, EndHeaders: true, BlockFragment: block(fields...)})
}

func (p *peer) data(id uint32, last bool, body string) { _ = p.WriteData(id, last, []byte(body)) }

func (p *peer) raw(kind http2.FrameType, flags http2.Flags, id uint32, payload ...byte) {
	_ = p.WriteRawFrame(kind, flags, id, payload)
}
