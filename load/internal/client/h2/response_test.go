package h2

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func TestUnusualResponses(t *testing.T) {
	for name, play := range map[string]func(*peer){
		"interim responses and trailers": func(p *peer) {
			p.header(1, more, ":status=100")
			p.header(1, more, ":status=103", "link=x")
			p.header(1, more, ":status=200", "content-length=2")
			p.data(1, more, "ok")
			p.header(1, end, "checksum=1")
		},
		"padding, priority and continuation": func(p *peer) {
			b := block(":status=200", "a=b")
			_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: b[:3], PadLength: 7, Priority: http2.PriorityParam{Weight: 9}})
			_ = p.WriteContinuation(1, false, nil)
			_ = p.WriteContinuation(1, true, b[3:])
			_ = p.WriteDataPadded(1, false, []byte("o"), make([]byte, 255))
			_ = p.WriteDataPadded(1, true, []byte("k"), []byte{})
		},
		"unknown and empty frames": func(p *peer) {
			p.header(1, more, ":status=200")
			p.raw(0xee, 0xff, 99, make([]byte, 3*bufferSize+1)...)
			_ = p.WritePriority(1, http2.PriorityParam{})
			p.data(1, more, "ok")
			p.data(1, end, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, func(t *testing.T, s *script) {
				k := s.start(get("/"))
				p := s.accept()
				p.want("HEADERS 1 /")
				play(p)
				s.wantEnded(k, nil)
				if k.status != 200 || k.headers != 1 || string(k.body) != "ok" {
					t.Errorf("got %+v", k.response)
				}
				p.want()
			})
		})
	}
}

func TestAMalformedResponseFailsOnlyItsRequest(t *testing.T) {
	header := func(fields ...string) func(*peer) { return func(p *peer) { p.header(1, more, fields...) } }
	for name, play := range map[string]func(*peer){
		"short body":        func(p *peer) { p.header(1, more, ":status=200", "content-length=3"); p.data(1, end, "ok") },
		"long body":         func(p *peer) { p.header(1, more, ":status=200", "content-length=1"); p.data(1, more, "ok") },
		"missing body":      func(p *peer) { p.header(1, end, ":status=200", "content-length=1") },
		"early trailers":    func(p *peer) { p.header(1, more, ":status=200", "content-length=1"); p.header(1, end, "a=b") },
		"body first":        func(p *peer) { p.data(1, end, "") },
		"two headers":       func(p *peer) { p.header(1, more, ":status=200"); p.header(1, more, ":status=200") },
		"ends when interim": func(p *peer) { p.header(1, end, ":status=100") },
		"endless interim": func(p *peer) {
			for range maxInterim + 1 {
				p.header(1, more, ":status=100")
			}
		},
		"no fields":         header(),
		"no status":         header("a=200"),
		"long status":       header(":status=2000"),
		"low status":        header(":status=099"),
		"two statuses":      header(":status=200", ":status=500"),
		"upper case":        header(":status=200", "A=b"),
		"control character": header(":status=200", "warning=\x1b[2J"),
		"negative length":   header(":status=200", "content-length=-1"),
		"two lengths":       header(":status=200", "content-length=1", "content-length=2"),
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, func(_ *testing.T, s *script) {
				k, other := s.start(get("/a")), s.start(get("/b"))
				p := s.accept()
				p.want("HEADERS 1 /a", "HEADERS 3 /b")
				play(p)
				s.wantEnded(k, ErrProtocol)
				p.header(3, end, ":status=304", "content-length=10")
				s.wantEnded(other, nil)
			})
		})
	}
}

func TestABadFrameFailsTheConnection(t *testing.T) {
	for name, play := range map[string]func(*peer){
		"stream never opened": func(p *peer) { p.data(3, end, "") },
		"server's stream":     func(p *peer) { p.header(2, end, ":status=200") },
		"data on stream 0":    func(p *peer) { p.data(0, end, "") },
		"push":                func(p *peer) { _ = p.WritePushPromise(http2.PushPromiseParam{StreamID: 1, PromiseID: 2}) },
		"lone continuation":   func(p *peer) { _ = p.WriteContinuation(1, true, nil) },
		"interrupted header":  func(p *peer) { p.raw(http2.FrameHeaders, 0, 1); p.data(1, end, "") },
		"bad compression":     func(p *peer) { p.raw(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 1, 0xfe) },
		"too much padding":    func(p *peer) { p.raw(http2.FrameData, http2.FlagDataPadded, 1, 2, 0) },
		"no padding length":   func(p *peer) { p.raw(http2.FrameData, http2.FlagDataPadded, 1) },
		"huge frame":          func(p *peer) { p.data(1, end, strings.Repeat("x", receiveFrameSize+1)) },
		"huge goaway":         func(p *peer) { _ = p.WriteGoAway(1, 0, make([]byte, bufferSize)) },
		"short goaway":        func(p *peer) { p.raw(http2.FrameGoAway, 0, 0, 0) },
		"short reset":         func(p *peer) { p.raw(http2.FrameRSTStream, 0, 1, 0) },
		"short ping":          func(p *peer) { p.raw(http2.FramePing, 0, 0, 0) },
		"short setting":       func(p *peer) { p.raw(http2.FrameSettings, 0, 0, 0) },
		"bad setting":         func(p *peer) { _ = p.WriteSettings(streamWindow(maxWindow + 1)) },
		"window overflow":     func(p *peer) { _ = p.WriteWindowUpdate(1, maxWindow) },
		"empty window update": func(p *peer) { _ = p.WriteWindowUpdate(0, 0) },
		"header that expands": func(p *peer) {
			var b bytes.Buffer
			encoder := hpack.NewEncoder(&b)
			for range 2000 {
				_ = encoder.WriteField(hpack.HeaderField{Name: "a", Value: strings.Repeat("x", 1000)})
			}
			p.raw(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 1, b.Bytes()...)
		},
		"endless header": func(p *peer) {
			p.raw(http2.FrameHeaders, 0, 1)
			_, _ = p.socket.Write(bytes.Repeat(appendFrame(nil, http2.FrameContinuation, 0, 1, nil), maxHeaderList/frameHeaderSize))
		},
		"pings whose answers are not read": func(p *peer) {
			ping := appendFrame(nil, http2.FramePing, 0, 0, make([]byte, 8))
			_, _ = p.socket.Write(ping)
			synctest.Wait() // the writer is now stuck
			_, _ = p.socket.Write(bytes.Repeat(ping, maxControlBacklog/len(ping)+2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, func(t *testing.T, s *script) {
				k := s.start(get("/"))
				p := s.accept()
				p.want("HEADERS 1 /")
				play(p)
				s.wantEnded(k, ErrProtocol)
				if _, ok := errors.AsType[*ConnError](k.err); !ok {
					t.Errorf("got %v, want a ConnError", k.err)
				}
				p.want("EOF")
				s.wantDials(0)
			})
		})
	}
}

func TestACutResponseIsNotEOF(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		k := s.start(get("/"))
		p := s.accept()
		p.want("HEADERS 1 /")
		p.header(1, more, ":status=200")
		p.socket.Close()
		s.wantEnded(k, io.ErrUnexpectedEOF)
	})
}

func TestDoOutlastsTheReceiver(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		release, calls := make(chan struct{}), 0
		k := start(s.Client, within(time.Second, get("/")), func([]byte) error { calls++; <-release; return nil })
		p := s.accept()
		p.want("HEADERS 1 /")
		p.header(1, more, ":status=200")
		p.data(1, more, "first")
		time.Sleep(2 * time.Second)
		s.wantRunning(k)
		close(release)
		s.wantEnded(k, context.DeadlineExceeded)
		p.data(1, end, "late")
		p.want("RST_STREAM 1")
		if calls != 1 {
			t.Errorf("%d calls of Data, want 1", calls)
		}
	})
}

func TestFramesOfAnEndedStreamStillCount(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		s.start(within(time.Second, get("/a")))
		k := s.start(get("/b"))
		p := s.accept()
		p.want("HEADERS 1 /a", "HEADERS 3 /b")
		time.Sleep(time.Second)
		p.want("RST_STREAM 1", "PING")

		var b bytes.Buffer
		encoder := hpack.NewEncoder(&b)
		for _, id := range []uint32{1, 3} { // the second header refers to the first
			b.Reset()
			_ = encoder.WriteField(hpack.HeaderField{Name: ":status", Value: "429"})
			p.raw(http2.FrameHeaders, http2.FlagHeadersEndHeaders, id, b.Bytes()...)
		}
		for _, id := range []uint32{1, 3} {
			for range refillAfter / receiveFrameSize {
				p.want()
				p.raw(http2.FrameData, 0, id, make([]byte, receiveFrameSize)...)
			}
			if id == 1 {
				p.want("WINDOW_UPDATE 0")
			}
		}
		p.want("WINDOW_UPDATE 0", "WINDOW_UPDATE 3")
		synctest.Wait()
		if k.status != 429 {
			t.Errorf("status %d, want 429", k.status)
		}
	})
}
