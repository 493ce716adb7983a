//go:build e2e

package faults

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"time"
)

// Drip sends the server's answer in pieces, each after a pause. The header comes at once.
func Drip(pieces int, pause time.Duration) Fault {
	return func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := record(w, r, next)
		for left := pieces; left > 0; left-- {
			_ = http.NewResponseController(w).Flush() // a client that has gone ends the context
			select {
			case <-time.After(pause):
				_, _ = w.Write(answer.Next(answer.Len() / left))
			case <-r.Context().Done():
				return
			}
		}
	}
}

// Endless answers with head and then one letter, until the client hangs up.
func Endless(code int, head string) Fault {
	return func(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		flood(w, []byte(head), filler)
	}
}

// Bomb is Endless in gzip, where it takes next to no bytes.
func Bomb(code int, head string) Fault {
	return func(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(code)
		// The members of a gzip stream follow each other, so the filler is compressed only once.
		flood(w, gzipped([]byte(head)), gzipped(bytes.Repeat(filler, 16)))
	}
}

var filler = bytes.Repeat([]byte("a"), 64<<10)

func flood(w io.Writer, head, again []byte) {
	for _, err := w.Write(head); err == nil; {
		_, err = w.Write(again)
	}
}

func gzipped(plain []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(plain) // a Buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

// Abandon sends the server's header and half of its body, and then resets the stream.
func Abandon(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
	answer := record(w, r, next)
	_, _ = w.Write(answer.Next(answer.Len() / 2))
	_ = http.NewResponseController(w).Flush() // the stream ends either way
	panic(http.ErrAbortHandler)
}

// Shorten sends what keep leaves of the server's body, as if that were all of it.
func Shorten(keep func(body []byte) []byte) Fault {
	return func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		w.Header().Del("Content-Length")
		_, _ = w.Write(keep(answer.Body.Bytes()))
	}
}

// record passes on the header of the server's answer, and returns its body.
func record(w http.ResponseWriter, r *http.Request, next http.Handler) *bytes.Buffer {
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	return answer.Body
}
