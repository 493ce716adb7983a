package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

type captured struct {
	Case    string
	Expect  Cause
	Status  int
	Headers map[string]string
	Body    string
	Binary  []byte `json:"body_base64"`
	Error   string
}

// replay passes a captured exchange through the code that reads real ones.
func (c captured) replay(t *testing.T) *failure {
	if c.Status == 0 {
		return transportFailure(t.Context(), errors.New(c.Error))
	}
	response := &http.Response{
		StatusCode: c.Status, Header: http.Header{},
		Body: io.NopCloser(bytes.NewReader(append(c.Binary, c.Body...))),
	}
	for name, value := range c.Headers {
		response.Header.Set(name, value)
	}
	if !succeeded(response) {
		return consume(t.Context(), response, nil).failure
	}
	protobuf := isProtobuf(response.Header)
	for frames := watchFrames(response.Body, protobuf); frames.Scan(); {
		event, err := readWatchEvent(frames.Bytes(), protobuf)
		if err != nil {
			t.Fatal(err)
		}
		if event.kind == "ERROR" {
			return eventFailure(event.status)
		}
	}
	return nil
}

func TestCapturedFailuresGetTheirCause(t *testing.T) {
	data, err := os.ReadFile("testdata/rejections.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for line := range bytes.Lines(data) {
		var c captured
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		count++
		var got Cause
		if f := c.replay(t); f != nil {
			got = f.cause
		}
		if got != c.Expect {
			t.Errorf("line %d (%s): got %q, want %q", count, c.Case, got, c.Expect)
		}
	}
	if count != 73 {
		t.Errorf("read %d captures, want 73", count)
	}
}

func TestAuthorsTextDoesNotChangeTheCause(t *testing.T) {
	for _, c := range []struct {
		code    int
		message string
		want    Cause
	}{
		{403, `admission webhook "a.example" denied the request: exceeded quota: violates PodSecurity`, CauseWebhookDenied},
		{500, `admission webhook "a.example" denied the request: etcdserver: mvcc: database space exceeded`, CauseWebhookDenied},
		{403, `pods "p" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: admission webhook "x" denied the request`, CausePolicyDenied},
		{500, `Internal error occurred: failed calling webhook "a.example": rpc error: code = Unavailable`, CauseWebhookFailed},
		{422, `ConfigMap "c" is invalid: data: Invalid value: "admission webhook \"x\" denied the request"`, CauseInvalid},
		{429, "slow down", CauseOther},
	} {
		body := `{"status":"Failure","message":` + string(quote(c.message)) + `}`
		if got := responseFailure(c.code, http.Header{}, []byte(body)).cause; got != c.want {
			t.Errorf("%d %s: got %s, want %s", c.code, c.message, got, c.want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{"16": 16 * time.Second, "0": 0, "": -1, "-3": -1, "soon": -1} {
		if got := responseFailure(429, http.Header{"Retry-After": {value}}, nil).retryAfter; got != want {
			t.Errorf("Retry-After %q: got %v, want %v", value, got, want)
		}
	}
}

func TestSamplesHoldNoCredential(t *testing.T) {
	r := &recorder{secrets: secrets{"static-token"}}
	got := r.sample("bad static-token in Authorization: Bearer from.a-plugin " + strings.Repeat("é", 1000))
	if strings.Contains(got, "static-token") || strings.Contains(got, "from.a-plugin") || len(got) > maxSampleLength+10 {
		t.Errorf("the sample is %q", got)
	}
}
