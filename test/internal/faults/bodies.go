//go:build e2e

package faults

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// Drip sends the server's answer in pieces, each after a pause. The header comes at once.
func Drip(pieces int, pause time.Duration) Fault {
	return func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		for left := pieces; left > 0; left-- {
			_ = http.NewResponseController(w).Flush() // a client that has gone ends the context
			select {
			case <-time.After(pause):
				_, _ = w.Write(answer.Body.Next(answer.Body.Len() / left))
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
		flood(w, head)
	}
}

// Bomb is Endless in gzip, where it takes next to no bytes.
func Bomb(code int, head string) Fault {
	return func(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(code)
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		flood(packed, head)
	}
}

func flood(w io.Writer, head string) {
	filler := bytes.Repeat([]byte("a"), 64<<10)
	for _, err := io.WriteString(w, head); err == nil; {
		_, err = w.Write(filler)
	}
}

// GoAway serves the request, and then has HTTP/2 send a GOAWAY, as kube-apiserver's --goaway-chance does.
func GoAway(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
	w.Header().Set("Connection", "close")
	next.ServeHTTP(w, r)
}
