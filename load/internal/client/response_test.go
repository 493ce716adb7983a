package client

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
)

func gzipped(plain string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // so that a long body stays long
	_, _ = io.WriteString(w, plain)
	w.Close()
	return packed.String()
}

func inProtobuf(kind string) string {
	envelope, _ := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: kind}, Raw: make([]byte, 100)}).Marshal()
	return "k8s\x00" + string(envelope)
}

func configMapOf(size int) string {
	return `{"kind":"ConfigMap","apiVersion":"v1","data":{"a":"` + strings.Repeat("x", size) + `"}}`
}

func TestOnlyAWholeResponseOfTheRightKindSucceeds(t *testing.T) {
	const bad = result.CauseBadResponse
	long, packed := configMapOf(100<<10), []string{"Content-Encoding", "gzip"}
	cases := []struct {
		name   string
		code   int
		header []string
		body   string
		reset  bool
		text   bool
		want   result.Cause
	}{
		{name: "an object", body: configMap},
		{name: "a long one", body: long},
		{name: "in gzip", header: packed, body: gzipped(long)},
		{name: "in protobuf", body: inProtobuf("ConfigMap")},
		{name: "text, where that will do", body: "ok", text: true},
		{name: "text", body: "ok", want: bad},
		{name: "nothing", want: bad},
		{name: "no content", code: 204, want: bad},
		{name: "JSON that is no object", body: `{"healthy":true}`, want: bad},
		{name: "a page, even where text will do", header: []string{"Content-Type", "text/html; charset=utf-8"}, body: "<p>", text: true, want: bad},
		{name: "another kind", body: `{"kind":"Pod"}`, want: bad},
		{name: "another kind in gzip", header: packed, body: gzipped(`{"kind":"Pod"}`), want: bad},
		{name: "another kind in protobuf", body: inProtobuf("Pod"), want: bad},
		{name: "a failure in a 200", body: `{"kind":"Status","status":"Failure"}`, want: bad},
		{name: "gzip that is not", header: packed, body: configMap, want: bad},
		{name: "cut off", body: long[:len(long)-10], want: bad},
		{name: "cut off in protobuf", body: inProtobuf("ConfigMap")[:60], want: bad},
		{name: "shorter than it says", header: []string{"Content-Length", "1000"}, body: configMap, want: result.CauseConnection},
		{name: "reset after the body", body: configMap, reset: true, want: result.CauseStreamReset},
		{name: "a redirect", code: 302, header: []string{"Location", "/0"}, want: result.CauseOther},
		{name: "a refusal in gzip", code: 403, header: packed, body: gzipped("exceeded quota: q"), want: result.CauseQuota},
		{name: "a refusal that is reset", code: 403, body: "no", reset: true, want: result.CauseForbidden},
		{name: "an unknown path", code: 404, header: []string{"Audit-Id", "a"}, body: "404 page not found", want: result.CauseNotFound},
		{name: "a gateway's 404", code: 404, body: "404 page not found", want: bad},
		{name: "a refusal past its limit", code: 503, body: configMapOf(2 * maxRefusal), want: result.CauseUnavailable},
		{name: "the inflight limit", code: 429, body: "Too many requests", want: result.CauseMaxInflight},
		{name: "flow control", code: 429, header: []string{"X-Kubernetes-PF-FlowSchema-UID", "u"}, body: "Too many requests", want: result.CauseAPF},
	}
	onEachPath(t, func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Content-Type", JSON)
		if header := cases[i].header; header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(cmp.Or(cases[i].code, http.StatusOK))
		_, _ = io.WriteString(w, cases[i].body)
		if cases[i].reset {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	}, func(t *testing.T, c *Conn) {
		for i, test := range cases {
			reply := c.Do(get(fmt.Sprint("/", i), Expect{Kinds: []string{"ConfigMap", "Status"}, Text: test.text}))
			check.Equal(t, test.name, causeOf(reply), test.want)
			check.Equal(t, test.name+": code", reply.Code, cmp.Or(test.code, http.StatusOK))
			if test.want == "" {
				check.Equal(t, test.name+": bytes", reply.Bytes, int64(len(test.body)))
			}
		}
	})
}

// Where a transport cuts a body into pieces is chance.
func TestAResponseIsTheSameInAnyPieces(t *testing.T) {
	body := []byte(gzipped(configMap))
	for size := 1; size <= len(body); size++ {
		r := response{Reply: Reply{Code: http.StatusOK}, gzipped: true}
		for piece := range slices.Chunk(body, size) {
			check.Must(t, r.Data(piece))
		}
		if f := r.finish(nil, false); f != nil || r.PlainBytes != int64(len(configMap)) {
			t.Errorf("in pieces of %d: %v, and %d plain bytes", size, f, r.PlainBytes)
		}
	}
}

func TestAReplyHasTheFirstOfEachHeader(t *testing.T) {
	names := [...]string{"Retry-After", "Warning", "Audit-Id", "X-Kubernetes-Pf-Flowschema-Uid", "X-Kubernetes-Pf-Prioritylevel-Uid"}
	onEachPath(t, func(w http.ResponseWriter, r *http.Request) {
		for _, name := range names {
			w.Header()[name] = []string{name, "second"}
		}
		answerConfigMap(w, r)
	}, func(t *testing.T, c *Conn) {
		r := c.Do(get("/", Expect{}))
		check.Equal(t, "headers", [...]string{r.RetryAfter, r.Warning, r.AuditID, r.FlowSchema, r.PriorityLevel}, names)
	})
}

func TestReadGetsThePlainBody(t *testing.T) {
	plain := map[string]string{"/short": configMap, "/long": configMapOf(maxHeld + 100<<10)}
	sent := map[string]string{"/short?gzip": gzipped(plain["/short"]), "/long?gzip": gzipped(plain["/long"])}
	onEachPath(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			w.Header().Set("Content-Encoding", "gzip")
		}
		_, _ = io.WriteString(w, cmp.Or(sent[r.RequestURI], plain[r.URL.Path]))
	}, func(t *testing.T, c *Conn) {
		for _, path := range []string{"/short", "/long", "/short?gzip", "/long?gzip"} {
			want := plain[strings.TrimSuffix(path, "?gzip")]
			var got strings.Builder
			reply := c.Do(get(path, Expect{Read: func(body io.Reader) error { _, err := io.Copy(&got, body); return err }}))
			check.Equal(t, path+" is read whole", reply.Failure == nil && got.String() == want, true)

			reply = c.Do(get(path, Expect{Read: func(io.Reader) error { return nil }}))
			check.Equal(t, path+", unread", causeOf(reply), "")
			check.Equal(t, path+", unread: bytes", [2]int{int(reply.Bytes), int(reply.PlainBytes)}, [2]int{len(cmp.Or(sent[path], want)), len(want)})

			reply = c.Do(get(path, Expect{Read: func(io.Reader) error { return errors.New("nonsense") }}))
			check.Equal(t, path+", unreadable", causeOf(reply), result.CauseOther)
		}
	})
}

func TestReadGetsARefusalOnlyIfItAsks(t *testing.T) {
	onEachPath(t, http.NotFound, func(t *testing.T, c *Conn) {
		for refusals, want := range map[bool]string{true: "404 page not found\n", false: ""} {
			var got strings.Builder
			expect := Expect{Read: func(body io.Reader) error { _, err := io.Copy(&got, body); return err }}
			if refusals {
				expect.ReadRefusal = expect.Read
			}
			reply := c.Do(get("/", expect))
			check.Equal(t, "cause", causeOf(reply), result.CauseBadResponse)
			check.Equal(t, "body", got.String(), want)
		}
	})
}

// onData is a Stream.
type onData func() error

func (onData) Open(*Reply) error   { return nil }
func (f onData) Data([]byte) error { return f() }

func TestEachWayToEndAStream(t *testing.T) {
	onEachPath(t, func(w http.ResponseWriter, r *http.Request) {
		answerConfigMap(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}, func(t *testing.T, c *Conn) {
		follow := func(deadline time.Time, cancel chan struct{}, f onData) result.Cause {
			r := get("/", Expect{Stream: f})
			r.Deadline, r.Cancel = deadline, cancel
			return causeOf(c.Do(r))
		}
		never, cancel := time.Time{}, make(chan struct{})
		check.Equal(t, "enough", follow(never, nil, func() error { return ErrEnough }), "")
		check.Equal(t, "its own failure", follow(never, nil, func() error { return NewFailure(result.CauseExpired, 410, "") }), result.CauseExpired)
		check.Equal(t, "a deadline", follow(time.Now().Add(20*time.Millisecond), nil, func() error { return nil }), result.CauseClientTimeout)
		check.Equal(t, "cancelled", follow(never, cancel, func() error { close(cancel); return nil }), result.CauseClientTimeout)
		check.Equal(t, "disconnected", follow(never, nil, func() error { c.Disconnect(); return nil }), result.CauseConnection)
		check.Equal(t, "closed", follow(never, nil, func() error { c.Close(); return nil }), result.CauseClientTimeout)
		check.Equal(t, "after that", follow(never, nil, func() error { return ErrEnough }), result.CauseClientTimeout)
	})
}
