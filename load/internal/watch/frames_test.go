package watch

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
)

type answerer func() (*http.Response, error)

func (a answerer) RoundTrip(*http.Request) (*http.Response, error) { return a() }

// follow returns the frames of a response, and how it ended.
func follow(t testing.TB, answer answerer) (frames []string, f *client.Failure) {
	conn, err := client.New(&rest.Config{Host: "http://fake.invalid", Transport: answer}, client.Options{})
	check.Must(t, err)
	defer conn.Close()
	reply := Follow(conn, client.Request{Method: http.MethodGet, Path: "/", Header: client.NewHeader("test", client.JSON, "", false)}, Handler{
		Event: func(event wire.Event) error {
			frames = append(frames, string(event.Frame))
			return nil
		},
	})
	return frames, reply.Failure
}

func streamOf(body io.Reader, protobuf bool) answerer {
	header := http.Header{"Content-Type": {client.Accept(protobuf, false, false)}}
	return func() (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(body)}, nil
	}
}

func TestCapturedFailuresGetTheirCause(t *testing.T) {
	data, err := os.ReadFile("testdata/rejections.jsonl")
	check.Must(t, err)
	count := 0
	for line := range bytes.Lines(data) {
		var c struct {
			Case, Body, Error string
			Expect            result.Cause
			Status            int
			Headers           map[string]string
			Binary            []byte `json:"body_base64"`
		}
		check.Must(t, json.Unmarshal(line, &c))
		count++
		_, f := follow(t, func() (*http.Response, error) {
			if c.Status == 0 {
				return nil, errors.New(c.Error)
			}
			response := &http.Response{StatusCode: c.Status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(append(c.Binary, c.Body...)))}
			for name, value := range c.Headers {
				response.Header.Set(name, value)
			}
			return response, nil
		})
		var got result.Cause
		if f != nil {
			got = f.Cause
		}
		check.Equal(t, c.Case, got, c.Expect)
	}
	check.Equal(t, "captures", count, 73)
}

func TestACutOffFrameIsNoEvent(t *testing.T) {
	for stream, protobuf := range map[string]bool{`{"type":"ADDED","object":{"metadata":{"resourceVersion":"1`: false, "\x00\x00\x00\x09abc": true} {
		if frames, f := follow(t, streamOf(strings.NewReader(stream), protobuf)); len(frames) > 0 || f == nil || f.Cause != result.CauseConnection {
			t.Errorf("%q gave %q, %v", stream, frames, f)
		}
	}
}

func FuzzFrames(f *testing.F) {
	for _, protobuf := range []bool{false, true} {
		var stream []byte
		for _, kind := range []string{wire.Added, wire.Modified, wire.Error} {
			event := metav1.WatchEvent{Type: kind}
			event.Object.Raw = []byte(`{"metadata":{"resourceVersion":"4"},"status":"Failure","code":410}`)
			frame, _ := json.Marshal(event)
			if protobuf {
				frame, _ = event.Marshal()
			}
			stream = AppendFrame(stream, frame, protobuf)
			f.Add(stream, protobuf)
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte, protobuf bool) {
		whole, failure := follow(t, streamOf(bytes.NewReader(stream), protobuf))
		dripped, drippedFailure := follow(t, streamOf(iotest.OneByteReader(bytes.NewReader(stream)), protobuf))
		if !slices.Equal(whole, dripped) || (failure == nil) != (drippedFailure == nil) {
			t.Errorf("at once: %q, %v; by the byte: %q, %v", whole, failure, dripped, drippedFailure)
		}
		var again []byte
		for _, frame := range whole {
			again = AppendFrame(again, []byte(frame), protobuf)
		}
		if !bytes.HasPrefix(stream, again) || failure == nil && len(again) < len(stream) {
			t.Errorf("the frames hold %q of %q, and the failure is %v", again, stream, failure)
		}
	})
}
