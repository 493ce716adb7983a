package h2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func TestNothingIsSentBeforeTheLimitIsKnown(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		for _, path := range []string{"/a", "/b", "/c"} {
			s.start(get(path))
		}
		p := s.answerDial()
		p.want()
		s.wantDials(0)
		must(t, p.WriteSettings(streamLimit(2)))
		p.want("HEADERS 1 /a", "HEADERS 3 /b")

		// The second connection stalls, so the third request takes the first place that comes free.
		s.answerDial()
		p.header(1, end, ":status=200")
		p.want("HEADERS 5 /c")
		s.wantDials(0)
	})
}

func TestAStalledDialIsTheOnlyOne(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		var dials atomic.Int32
		s.dial = func(ctx context.Context) (net.Conn, error) {
			dials.Add(1)
			<-ctx.Done()
			return nil, io.ErrNoProgress
		}
		patient := s.start(get("/"))
		for range 40 {
			k := s.start(within(time.Second, get("/")))
			time.Sleep(time.Second)
			s.wantEnded(k, context.DeadlineExceeded)
		}
		time.Sleep(5 * time.Second)
		s.wantEnded(patient, io.ErrNoProgress)
		if _, ok := errors.AsType[*DialError](patient.err); !ok || dials.Load() != 1 {
			t.Errorf("got %v after %d dials, want a DialError after one", patient.err, dials.Load())
		}
	})
}

func TestADialThatOutlivesCloseConnectionsIsNotUsed(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		dial := s.dial
		s.dial = func(ctx context.Context) (net.Conn, error) { time.Sleep(time.Second); return dial(ctx) }
		k := s.start(get("/old"))
		s.CloseConnections()
		s.wantEnded(k, ErrClosed)
		s.start(get("/new"))
		time.Sleep(time.Second)
		s.wantDials(1)
		if _, err := (<-s.dialed).Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the old connection gave %v, want it closed unused", err)
		}
		time.Sleep(time.Second)
		s.accept().want("HEADERS 1 /new")
	})
}

func TestAServerThatTakesNoRequestIsNotDialledForEver(t *testing.T) {
	goAway := appendFrame(nil, http2.FrameGoAway, 0, 0, make([]byte, 8))
	for name, c := range map[string]struct {
		play  func(*peer)
		dials int
		want  error
	}{
		"hangs up":    {func(p *peer) { p.socket.Close() }, 1, io.ErrUnexpectedEOF},
		"is silent":   {func(*peer) { time.Sleep(45 * time.Second) }, 1, ErrPingTimeout},
		"is HTTP/1":   {func(p *peer) { fmt.Fprint(p.socket, "HTTP/1.1 400 Bad Request\r\n") }, 1, ErrProtocol},
		"has no room": {func(p *peer) { _ = p.WriteSettings(streamLimit(0)) }, maxResends + 1, errNoStreams},
		"goes away":   {func(p *peer) { _ = p.WriteSettings(); _, _ = p.socket.Write(goAway) }, maxResends + 1, GoAwayError{}},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, func(_ *testing.T, s *script) {
				k := s.start(get("/"))
				for range c.dials {
					c.play(s.answerDial())
				}
				s.wantEnded(k, c.want)
				s.wantDials(0)
			})
		})
	}
}

func TestARefusedRequestIsResentAFewTimes(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		k := s.start(post("/", 5))
		p := s.accept()
		for i := range uint32(maxResends + 1) {
			id := 2*i + 1
			p.want(fmt.Sprint("HEADERS ", id, " /"), fmt.Sprint("DATA ", id, " 5 end"))
			must(t, p.WriteRSTStream(id, http2.ErrCodeRefusedStream))
		}
		s.wantEnded(k, StreamError{http2.ErrCodeRefusedStream})
		p.want()
	})
}

func TestAnAnsweredRequestIsNotResent(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		k := s.start(get("/"))
		p := s.accept()
		p.want("HEADERS 1 /")
		p.header(1, more, ":status=200")
		must(t, p.WriteRSTStream(1, http2.ErrCodeRefusedStream))
		s.wantEnded(k, StreamError{http2.ErrCodeRefusedStream})
		p.want()
	})
}

func TestGoAwayResendsOnlyWhatWasNotProcessed(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		answered, lost, resent := s.start(get("/a")), s.start(get("/b")), s.start(post("/c", 5))
		p := s.accept()
		p.want("HEADERS 1 /a", "HEADERS 3 /b", "HEADERS 5 /c", "DATA 5 5 end")
		must(t, p.WriteGoAway(3, http2.ErrCodeEnhanceYourCalm, []byte("slow down")))
		p.header(1, end, ":status=200")
		s.wantEnded(answered, nil)
		p.socket.Close()
		s.wantEnded(lost, GoAwayError{http2.ErrCodeEnhanceYourCalm, "slow down"})

		p = s.accept()
		p.want("HEADERS 1 /c", "DATA 1 5 end")
		must(t, p.WriteGoAway(1, http2.ErrCodeNo, nil))
		p.header(1, end, ":status=201")
		s.wantEnded(resent, nil)
		p.want("EOF")
	})
}

func TestABrokenConnectionResendsOnlyWhatWasNotWritten(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		written := s.start(post("/written", 0))
		p := s.accept()
		p.want("HEADERS 1 /written")
		inDoubt := s.start(post("/stuck", 0)) // the writer blocks on this one
		s.start(post("/unwritten", 0))
		p.socket.Close()
		for _, k := range []*call{written, inDoubt} {
			<-k.done
			if _, ok := errors.AsType[*ConnError](k.err); !ok {
				t.Errorf("got %v, want a ConnError", k.err)
			}
		}
		s.accept().want("HEADERS 1 /unwritten")
	})
}

// halfBroken cannot write once it is told so, and can still read.
type halfBroken struct {
	net.Conn
	broken *atomic.Bool
}

func (c halfBroken) Write(p []byte) (int, error) {
	if c.broken.Load() {
		return 0, io.ErrShortWrite
	}
	return c.Conn.Write(p)
}

func TestAnswersAreStillReadAfterAFailedWrite(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		dial, broken := s.dial, new(atomic.Bool)
		s.dial = func(ctx context.Context) (net.Conn, error) {
			c, err := dial(ctx)
			return halfBroken{c, broken}, err
		}
		answered := s.start(get("/a"))
		p := s.accept()
		p.want("HEADERS 1 /a")
		broken.Store(true)
		lost := s.start(get("/b"))
		p.header(1, end, ":status=200")
		s.wantEnded(answered, nil)
		time.Sleep(lastWords)
		s.wantEnded(lost, io.ErrShortWrite)
	})
}

func TestStreamNumbersRunOut(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		s.start(get("/a"))
		p := s.accept()
		p.want("HEADERS 1 /a")
		s.mu.Lock()
		s.conns[0].nextID = maxStreamID
		s.mu.Unlock()
		last := s.start(get("/b"))
		s.start(get("/c"))
		p.want("HEADERS 2147483647 /b")
		s.accept().want("HEADERS 1 /c")
		p.header(maxStreamID, end, ":status=200")
		s.wantEnded(last, nil)
	})
}

func TestSendWindows(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		s.start(post("/large", 70_000))
		p := s.accept(streamWindow(10))
		p.want("HEADERS 1 /large", "DATA 1 10")
		s.start(post("/small", 4))
		p.want("HEADERS 3 /small", "DATA 3 4 end")

		must(t, p.WriteSettings(streamWindow(0))) // the stream's window is now -10
		must(t, p.WriteWindowUpdate(1, 10))
		p.want()
		must(t, p.WriteSettings(streamWindow(5)))
		p.want("DATA 1 5")

		must(t, p.WriteWindowUpdate(1, 1<<20)) // what is left of the connection's 65,535 is now the limit
		p.want("DATA 1 16384", "DATA 1 16384", "DATA 1 16384", "DATA 1 16364")
		must(t, p.WriteWindowUpdate(0, 1<<20))
		p.want("DATA 1 4469 end")
	})
}

func TestBodiesTakeTurns(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		s.start(post("/large", 20_000))
		s.start(post("/small", 1))
		s.accept().want("HEADERS 1 /large", "HEADERS 3 /small", "DATA 1 16384", "DATA 3 1 end", "DATA 1 3616 end")
	})
}

func TestAnEarlyAnswerEndsTheUpload(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		k := s.start(post("/", 100))
		p := s.accept(streamWindow(10))
		p.want("HEADERS 1 /", "DATA 1 10")
		p.header(1, end, ":status=413")
		s.wantEnded(k, nil)
		must(t, p.WriteWindowUpdate(1, 100))
		p.want("RST_STREAM 1")
	})
}

func TestTheServersHeaderSettings(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		large := s.start(Request{Method: "GET", Path: "/", Header: []hpack.HeaderField{{Name: "a", Value: strings.Repeat("x", 1000)}}})
		s.start(get("/a"))
		s.start(get("/a"))
		p := s.accept(http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: 1000}, http2.Setting{ID: http2.SettingHeaderTableSize})
		p.ReadMetaHeaders = hpack.NewDecoder(0, nil)
		p.want("HEADERS 1 /a", "HEADERS 3 /a")
		s.wantEnded(large, ErrInvalidRequest)
	})
}

func TestEachDeadlineIsKept(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		calls := map[int]*call{}
		for _, seconds := range []int{5, 2, 4, 1, 3} {
			calls[seconds] = s.start(within(time.Duration(seconds)*time.Second, get("/")))
		}
		began := time.Now()
		p := s.accept()
		p.frames()
		p.header(7, end, ":status=200") // the timer was set for this one
		for seconds := 2; seconds <= 5; seconds++ {
			time.Sleep(time.Until(began.Add(time.Duration(seconds)*time.Second - 1)))
			s.wantRunning(calls[seconds])
			time.Sleep(time.Nanosecond)
			s.wantEnded(calls[seconds], context.DeadlineExceeded)
		}
		s.wantEnded(calls[1], nil)
	})
}

func TestRequestsThatGaveUpDoNotPileUp(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		s.start(get("/watch"))
		p := s.accept()
		p.want("HEADERS 1 /watch")
		for range 1000 {
			k := s.start(within(time.Millisecond, post("/", 1)))
			time.Sleep(time.Millisecond)
			s.wantEnded(k, context.DeadlineExceeded)
		}
		p.want("HEADERS 3 /", "DATA 3 1 end", "RST_STREAM 3", "PING")
		s.wantDials(0)
	})
}

func TestResetsDoNotRunAheadOfTheServer(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		s.start(get("/watch"))
		p := s.accept(streamLimit(2))
		p.want("HEADERS 1 /watch")
		p.header(1, more, ":status=200")
		var got []string
		for range 20 {
			s.start(within(time.Second, get("/")))
			got = append(got, p.frames()...)
			p.data(1, more, "alive")
			time.Sleep(time.Second)
			got = append(got, p.frames()...)
		}
		want := []string{
			"HEADERS 3 /", "RST_STREAM 3", "HEADERS 5 /", "RST_STREAM 5", "PING",
			"HEADERS 7 /", "RST_STREAM 7", "HEADERS 9 /", "RST_STREAM 9",
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the client sent %q, want %q", got, want)
		}
		s.start(get("/next"))
		must(t, p.WritePing(true, p.lastPing))
		p.want("PING", "HEADERS 11 /next")
	})
}

func TestASilentConnectionLosesNoMoreRequestsThanItHasPlaces(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		s.start(within(time.Second, get("/a")))
		p := s.accept(streamLimit(2))
		p.want("HEADERS 1 /a")
		time.Sleep(time.Second)
		p.want("RST_STREAM 1", "PING")
		s.start(within(time.Second, get("/b")))
		p.want("HEADERS 3 /b")
		time.Sleep(time.Second)
		p.want("RST_STREAM 3")
		s.start(get("/c"))
		s.accept(streamLimit(1)).want("HEADERS 1 /c")

		must(t, p.WritePing(true, p.lastPing)) // it was only slow
		s.start(get("/d"))
		p.want("HEADERS 5 /d")
	})
}

func TestAServerThatTakesOneRequestAConnectionGetsThemAllInOrder(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		var calls []*call
		for n := range 3 * maxResends {
			calls = append(calls, s.start(get(fmt.Sprint("/", n))))
		}
		for _, k := range calls {
			p := s.accept()
			p.frames()
			must(t, p.WriteGoAway(1, http2.ErrCodeNo, nil))
			p.header(1, end, ":status=200")
			s.wantEnded(k, nil)
		}
	})
}

func TestPingGoesOnlyWhereAHeaderIsAwaited(t *testing.T) {
	scripted(t, func(_ *testing.T, s *script) {
		s.start(get("/watch"))
		p := s.accept()
		p.want("HEADERS 1 /watch")
		s.Ping()
		p.want("PING")
		p.header(1, more, ":status=200")
		synctest.Wait()
		s.Ping()
		p.want()
	})
}

func TestPings(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		k := s.start(get("/watch"))
		p := s.accept()
		p.want("HEADERS 1 /watch")
		time.Sleep(29 * time.Second)
		must(t, p.WritePing(false, [8]byte{1}))
		if p.want("PING ack"); p.lastPing != [8]byte{1} {
			t.Errorf("the answer to a ping carried %v", p.lastPing)
		}
		for _, delay := range []time.Duration{0, 14 * time.Second, 0} {
			time.Sleep(29 * time.Second)
			p.want()
			time.Sleep(time.Second)
			p.want("PING")
			time.Sleep(delay)
			must(t, p.WritePing(true, p.lastPing))
		}
		time.Sleep(45*time.Second - 1)
		s.wantRunning(k)
		time.Sleep(time.Nanosecond)
		s.wantEnded(k, ErrPingTimeout)
	})
}

func TestOnlyABusyConnectionKeepsItsWriter(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		s.start(get("/"))
		p := s.accept()
		for n := 1; n <= busyAfter; n++ {
			p.want(fmt.Sprint("HEADERS ", 2*n-1, " /"))
			synctest.Wait()
			s.mu.Lock()
			if kept := s.conns[0].hasWriter; kept != (n == busyAfter) {
				t.Errorf("after %d requests, the writer was kept: %v", n, kept)
			}
			s.mu.Unlock()
			s.start(get("/"))
		}
	})
}
