package h2

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
)

// FuzzServerFrames plays the same frames on every connection that the client opens. Each frame of the input is a type,
// flags, a stream, a length and the payload, so that most mutations still make frames. The type 255 is raw bytes.
func FuzzServerFrames(f *testing.F) {
	frame := func(kind http2.FrameType, flags http2.Flags, id byte, payload ...byte) []byte {
		return append([]byte{byte(kind), byte(flags), id, byte(len(payload))}, payload...)
	}
	settings := frame(http2.FrameSettings, 0, 0)
	ok := frame(http2.FrameHeaders, 4, 1, block(":status=200", "content-length=2")...)
	for _, seed := range [][][]byte{
		{settings, ok, frame(http2.FrameData, 1, 1, 'o', 'k')},
		{settings, frame(http2.FrameHeaders, 0x28, 3, 1, 0, 0, 0, 0, 0, 0x88, 0), frame(http2.FrameContinuation, 4, 3), frame(http2.FrameData, 9, 3, 1, 'x', 0)},
		{settings, frame(http2.FrameHeaders, 4, 5, block(":status=100")...), frame(http2.FrameRSTStream, 0, 5, 0, 0, 0, 7)},
		{settings, ok, frame(http2.FrameGoAway, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0), frame(http2.FramePing, 0, 0, []byte(pingResets)...)},
		{frame(http2.FrameSettings, 0, 0, 0, 3, 0, 0, 0, 1, 0, 4, 0, 0, 0, 9), frame(http2.FrameWindowUpdate, 0, 1, 0, 1, 0, 0)},
		{frame(255, 0, 0, []byte("HTTP/1.1 200 OK\r\n")...)},
	} {
		for mode := range byte(8) {
			f.Add(mode, slices.Concat(seed...))
		}
	}

	f.Fuzz(func(t *testing.T, mode byte, input []byte) {
		reads, hangsUp, pauses := mode&1 != 0, mode&2 != 0, mode&4 != 0
		scripted(t, func(t *testing.T, s *script) {
			dials := 0
			s.dial = func(context.Context) (net.Conn, error) {
				dials++
				near, far := net.Pipe()
				if reads {
					go func() { _, _ = io.Copy(io.Discard, far) }()
				}
				go func() {
					if play(far, input, pauses); hangsUp {
						far.Close()
					}
				}()
				return near, nil
			}
			began := time.Now()
			requests := []Request{get("/a"), post("/b", 70_000), get("/c"), post("/d", 1)}
			calls := make([]*call, len(requests))
			for i, r := range requests {
				calls[i] = s.start(within(time.Duration(i+1)*time.Second, r))
			}
			for i, k := range calls {
				time.Sleep(time.Until(began.Add(time.Duration(i+1) * time.Second)))
				synctest.Wait()
				select {
				case <-k.done:
					checkOutcome(t, k)
				default:
					t.Fatalf("request %d outlasted its deadline", i)
				}
			}

			time.Sleep(time.Hour) // long enough for the frames to end, and for pings to find that out
			s.mu.Lock()
			defer s.mu.Unlock()
			if len(s.conns) > 0 || s.waiting.len > 0 || len(s.deadlines.streams) > 0 || s.waking != 0 {
				t.Errorf("left over: %d connections, %d waiting, %d deadlines, %d waking", len(s.conns), s.waiting.len, len(s.deadlines.streams), s.waking)
			}
			if dials > len(calls)*(maxResends+2) {
				t.Errorf("%d dials", dials)
			}
		})
	})
}

func play(to net.Conn, input []byte, pauses bool) {
	for len(input) >= 4 {
		payload := input[4:min(len(input), 4+int(input[3]))]
		b := payload
		if input[0] != 255 {
			b = appendFrame(nil, http2.FrameType(input[0]), http2.Flags(input[1]), uint32(input[2]), payload)
		}
		if pauses {
			time.Sleep(100 * time.Millisecond)
		}
		if _, err := to.Write(b); err != nil {
			return
		}
		input = input[4+len(payload):]
	}
}

func checkOutcome(t *testing.T, k *call) {
	if k.headers > 1 || k.headers == 0 && (k.err == nil || len(k.body) > 0) || k.headers == 1 && k.status < 200 {
		t.Errorf("%d headers, status %d, %d bytes and the error %v", k.headers, k.status, len(k.body), k.err)
	}
	if k.err != nil {
		if !errors.Is(k.err, context.DeadlineExceeded) && !errors.Is(k.err, ErrProtocol) && !errors.Is(k.err, ErrInvalidRequest) &&
			!errors.As(k.err, new(StreamError)) && !errors.As(k.err, new(*ConnError)) {
			t.Errorf("an error of no known kind: %v", k.err)
		}
		return
	}
	for _, f := range k.fields {
		if n, _ := strconv.Atoi(f.Value); f.Name == "content-length" && n != len(k.body) && k.status != 204 && k.status != 304 {
			t.Errorf("%d bytes passed for a content-length of %s", len(k.body), f.Value)
		}
	}
}
