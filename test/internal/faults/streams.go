//go:build e2e

package faults

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"k8s.io/client-go/util/cert"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// Fate is what a FrameRelay does to one request.
type Fate int

// The fates. The server never gets a request that is Refused or TurnedAway. It carries out the others.
const (
	Served Fate = iota
	// Refused resets the stream with REFUSED_STREAM.
	Refused
	// TurnedAway sends a GOAWAY that leaves out this stream and all later ones.
	TurnedAway
	// Reset puts a reset with INTERNAL_ERROR in the place of the answer.
	Reset
	// Cut closes the connection in the place of the answer.
	Cut
	// CutAfterGoAway first sends a GOAWAY that includes the stream.
	CutAfterGoAway
)

// FrameRelay passes HTTP/2 frames on to a server, for the faults that no http.Handler can produce. The
// streams, the settings and the flow control are the real server's. It suits small bodies only, as it does
// not give back the window of what it drops.
type FrameRelay struct {
	cluster.Endpoint
	fate func(group string, n int) Fate

	mu      sync.Mutex
	headers map[string][][]hpack.HeaderField // by group
}

// NewFrameRelay listens on loopback until the test ends. fate is asked about each group's nth request, from 1.
func NewFrameRelay(t testing.TB, to cluster.Endpoint, fate func(group string, n int) Fate) *FrameRelay {
	t.Helper()
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	own, err := tls.X509KeyPair(chain, key)
	if err != nil {
		t.Fatal(err)
	}
	settings := &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: rootsOf(to), NextProtos: []string{http2.NextProtoTLS}}
	r := &FrameRelay{fate: fate, headers: map[string][][]hpack.HeaderField{}}
	r.Endpoint = cluster.Endpoint{CA: chain, URL: listen(t, func(client net.Conn) {
		defer client.Close()
		if server, err := tls.Dial("tcp", addressOf(to), settings); err == nil {
			r.serve(tls.Server(client, settings), server)
		}
	})}
	return r
}

// Headers returns the fields of a group's requests as they were on the wire, resent ones included.
func (r *FrameRelay) Headers(group string) [][]hpack.HeaderField {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.headers[group])
}

func (r *FrameRelay) arrived(fields []hpack.HeaderField) Fate {
	var group string
	for _, f := range fields {
		if _, name, found := strings.Cut(f.Value, " ("); found && f.Name == "user-agent" {
			group = strings.TrimSuffix(name, ")")
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.headers[group] = append(r.headers[group], fields)
	return r.fate(group, len(r.headers[group]))
}

func (r *FrameRelay) serve(clientConn, serverConn net.Conn) {
	defer serverConn.Close()
	if _, err := io.CopyN(serverConn, clientConn, int64(len(http2.ClientPreface))); err != nil {
		return
	}
	client, server := newEnd(clientConn), newEnd(serverConn)
	var fates sync.Map // by stream
	fateOf := func(id uint32) Fate {
		fate, _ := fates.LoadOrStore(id, Served)
		return fate.(Fate)
	}

	go server.passTo(client, func(f http2.Frame) bool {
		id := f.Header().StreamID
		fate := fateOf(id)
		if f.Header().Type == http2.FrameHeaders {
			switch fate {
			case Reset:
				client.send(func(w *http2.Framer) error { return w.WriteRSTStream(id, http2.ErrCodeInternal) })
			case CutAfterGoAway:
				client.send(func(w *http2.Framer) error { return w.WriteGoAway(id, http2.ErrCodeNo, nil) })
				client.Close()
			case Cut:
				client.Close()
			}
		}
		return fate == Served
	})

	goneAway := false
	client.passTo(server, func(f http2.Frame) bool {
		id := f.Header().StreamID
		if request, opens := f.(*http2.MetaHeadersFrame); opens && goneAway {
			fates.Store(id, TurnedAway)
		} else if opens {
			fates.Store(id, r.arrived(request.Fields))
			switch fateOf(id) {
			case Refused:
				client.send(func(w *http2.Framer) error { return w.WriteRSTStream(id, http2.ErrCodeRefusedStream) })
			case TurnedAway:
				goneAway = true
				client.send(func(w *http2.Framer) error { return w.WriteGoAway(max(id, 2)-2, http2.ErrCodeNo, nil) })
			}
		}
		return fateOf(id) != Refused && fateOf(id) != TurnedAway
	})
}

// end is one of a FrameRelay's two connections.
type end struct {
	net.Conn
	mu     sync.Mutex
	writer *http2.Framer
}

func newEnd(conn net.Conn) *end { return &end{Conn: conn, writer: http2.NewFramer(conn, nil)} }

func (e *end) send(write func(*http2.Framer) error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if write(e.writer) != nil {
		e.Close()
	}
}

// passTo copies the frames that keep accepts, and closes the other end when this one ends.
// Headers are encoded anew, because each refers to those before it and some are dropped.
func (e *end) passTo(other *end, keep func(http2.Frame) bool) {
	defer other.Close()
	var raw, block bytes.Buffer
	reader, encoder := http2.NewFramer(nil, io.TeeReader(e, &raw)), hpack.NewEncoder(&block)
	reader.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	for ; ; raw.Reset() {
		f, err := reader.ReadFrame()
		if err != nil {
			return
		}
		if !keep(f) {
			continue
		}
		other.send(func(w *http2.Framer) error {
			header, is := f.(*http2.MetaHeadersFrame)
			if !is {
				_, err := other.Write(raw.Bytes())
				return err
			}
			block.Reset()
			for _, field := range header.Fields {
				_ = encoder.WriteField(field) // a bytes.Buffer does not fail
			}
			return w.WriteHeaders(http2.HeadersFrameParam{StreamID: header.StreamID, BlockFragment: block.Bytes(), EndStream: header.StreamEnded(), EndHeaders: true})
		})
	}
}

func rootsOf(e cluster.Endpoint) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(e.CA)
	return roots
}
