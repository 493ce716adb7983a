package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file tells the API server's answers from those of what stands before it: an ingress, a load
// balancer or an access proxy. A gateway that has lost its route answers 404 to everything, and
// whoever believed that would take every object for deleted.

// ErrGateway marks an answer that says nothing about what was asked for.
var ErrGateway = errors.New("a gateway answered in place of the API server")

// maxStatus is how much of an answer is read to see whether it is a Status.
const maxStatus = 1 << 20

// IsStatus reports whether a body is an API server's refusal. Nothing else says anything about an object.
func IsStatus(body []byte) bool {
	return bytes.HasPrefix(body, []byte("k8s\x00")) || gjson.GetBytes(body, "status").Str == metav1.StatusFailure
}

// FromGateway reports whether an answer's code would speak of an object, though no API server sent it. The
// server's own 404 for an unknown path is plain text, but has an Audit-Id. A gateway may strip that from a Status.
func FromGateway(code int, auditID string, body []byte) bool {
	return speaksOfObject(code) && auditID == "" && !IsStatus(body)
}

func speaksOfObject(code int) bool {
	return code == http.StatusNotFound || code == http.StatusConflict || code == http.StatusGone
}

// screen makes an error of a gateway's answer, below client-go, which goes by the code alone.
func screen(response *http.Response) error {
	if !speaksOfObject(response.StatusCode) {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxStatus))
	if err != nil {
		return err
	}
	if FromGateway(response.StatusCode, response.Header.Get("Audit-Id"), body) {
		return fmt.Errorf("%w (HTTP %d)", ErrGateway, response.StatusCode)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

// checkKind keeps a login page or a default backend's "ok" from passing for an empty list, or for a write that was done.
func checkKind(body []byte) error {
	if gjson.GetBytes(body, "kind").Str == "" {
		return fmt.Errorf("%w, with something that is no Kubernetes object", ErrGateway)
	}
	return nil
}
