//go:build e2e

package faults

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"
)

// When applies f to the requests whose numbers it picks, and passes the others on.
func When(pick func(n int) bool, f Fault) Fault {
	return func(n int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if pick(n) {
			f(n, w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// Script applies one fault to each of the first requests, and passes the rest on.
func Script(steps ...Fault) Fault {
	return When(func(n int) bool { return n <= len(steps) },
		func(n int, w http.ResponseWriter, r *http.Request, next http.Handler) { steps[n-1](n, w, r, next) })
}

// Delay holds a request for d before the server gets it.
func Delay(d time.Duration) Fault {
	return func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case <-time.After(d):
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

// Alter changes a request before the server gets it, so that the refusal is the server's own.
func Alter(change func(*http.Request)) Fault {
	return func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		change(r)
		next.ServeHTTP(w, r)
	}
}

// Hang never answers, and the server never gets the request.
func Hang(_ int, _ http.ResponseWriter, r *http.Request, _ http.Handler) {
	// HTTP/1.1 notices a client that has gone only once the body is read.
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// TooManyRequests answers as kube-apiserver's inflight limit does, with a Retry-After of one second.
func TooManyRequests(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
}

// Expired answers a JSON watch as kube-apiserver does when the version is too old: with an ERROR event in a 200.
func Expired(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintln(w, `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure",`+
		`"message":"too old resource version: 1 (2)","reason":"Expired","code":410}}`)
}

// DelayEvents holds each change of a JSON watch for d. Changes that come closer together than that queue.
func DelayEvents(d time.Duration) Fault {
	return changes(func(int) verdict {
		time.Sleep(d)
		return forward
	})
}

// DropEvent removes the kth change, from 1, from a JSON watch.
func DropEvent(k int) Fault { return atChange(k, drop) }

// RepeatEvent sends the kth change, from 1, of a JSON watch twice.
func RepeatEvent(k int) Fault { return atChange(k, repeat) }

// CloseAtEvent ends a JSON watch cleanly in place of its kth change, from 1.
func CloseAtEvent(k int) Fault { return atChange(k, hangUp) }

type verdict int

const (
	forward verdict = iota
	drop
	hangUp
	repeat
)

func atChange(k int, v verdict) Fault {
	return changes(func(n int) verdict {
		if n == k {
			return v
		}
		return forward
	})
}

// changes judges MODIFIED events only, so that neither bookmarks nor a watch's initial state shift their numbers.
func changes(judge func(n int) verdict) Fault {
	return func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		filter := &eventFilter{ResponseWriter: w, judge: judge}
		defer func() {
			// The reverse proxy aborts when a write fails, which would reset the stream.
			if filter.closed {
				_ = recover()
			}
		}()
		r.Header.Del("Accept-Encoding")
		next.ServeHTTP(filter, r)
	}
}

type eventFilter struct {
	http.ResponseWriter
	judge   func(n int) verdict
	partial []byte
	seen    int
	closed  bool
}

// Unwrap lets the reverse proxy flush.
func (f *eventFilter) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func (f *eventFilter) Write(data []byte) (int, error) {
	f.partial = append(f.partial, data...)
	for {
		end := bytes.IndexByte(f.partial, '\n') + 1
		if end == 0 {
			return len(data), nil
		}
		event, v := f.partial[:end], forward
		f.partial = f.partial[end:]
		if bytes.HasPrefix(event, []byte(`{"type":"MODIFIED"`)) {
			f.seen++
			v = f.judge(f.seen)
		}
		switch v {
		case hangUp:
			f.closed = true
			return 0, io.ErrClosedPipe
		case repeat:
			event = bytes.Repeat(event, 2)
			fallthrough
		case forward:
			if _, err := f.ResponseWriter.Write(event); err != nil {
				return 0, err
			}
		}
	}
}
