package h2

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

type discard struct{}

func (discard) Header(int, []hpack.HeaderField) error { return nil }
func (discard) Data([]byte) error                     { return nil }

// answerKiB answers each request with 1 KiB, and allocates nothing while it does, so that what is counted is the client's.
func answerKiB(socket net.Conn) {
	var (
		head    [frameHeaderSize]byte
		status  = []byte{0x88} // :status 200, from the static table
		payload = make([]byte, sendFrameSize)
		out     = appendFrame(nil, http2.FrameSettings, 0, 0, nil)
	)
	_, err := io.CopyN(io.Discard, socket, int64(len(http2.ClientPreface)))
	for err == nil {
		if len(out) > 0 {
			_, _ = socket.Write(out) // the next read fails too
			out = out[:0]
		}
		if _, err = io.ReadFull(socket, head[:]); err != nil {
			return
		}
		h := parseFrameHeader(&head)
		_, err = io.ReadFull(socket, payload[:h.length])
		if h.kind == http2.FrameData {
			out = appendFrame(out, http2.FrameWindowUpdate, 0, 0, uint32Payload(uint32(h.length)))
		}
		if h.stream != 0 && h.flags.Has(http2.FlagDataEndStream) {
			out = appendFrame(out, http2.FrameHeaders, http2.FlagHeadersEndHeaders, h.stream, status)
			out = appendFrame(out, http2.FrameData, http2.FlagDataEndStream, h.stream, payload[:1024])
		}
	}
}

// patcher returns a function that sends one patch of 1 KiB, on a connection that is warm.
func patcher(t testing.TB) func() {
	c := NewClient("https", "server", func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go answerKiB(far)
		return near, nil
	})
	t.Cleanup(c.CloseConnections)
	header := []hpack.HeaderField{{Name: "authorization", Value: "Bearer token"}, {Name: "accept", Value: "application/json"}}
	body := make([]byte, 1024)
	patch := func() {
		r := Request{Method: "PATCH", Path: "/api/v1/namespaces/a/configmaps/b", Header: header, Body: body, Deadline: time.Now().Add(time.Minute)}
		if err := c.Do(&r, discard{}); err != nil {
			t.Error(err)
		}
	}
	for range busyAfter {
		patch()
	}
	return patch
}

func BenchmarkPatch(b *testing.B) {
	patch := patcher(b)
	b.ReportAllocs()
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			patch()
		}
	})
}
