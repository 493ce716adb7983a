//go:build e2e

package cluster

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
)

// The line for a request's arrival is written before it is served, so whatever
// a client has had an answer to is in the log.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: None, users: ["system:apiserver"]}
  - {level: Metadata}
`

// Request is one request as the audit log has it.
type Request struct {
	AuditID string
	// Verb is "patch" for an apply too.
	Verb             string
	RequestURI       string
	UserAgent        string
	User             struct{ Username string }
	ImpersonatedUser struct{ Username string }
	ObjectRef        struct{ APIGroup, Resource, Subresource, Namespace, Name string }
}

// DryRun reports whether the request asked, in its query, that nothing be stored.
func (r Request) DryRun() bool { return strings.Contains(r.RequestURI, "dryRun=All") }

// Audit returns a function that reads the requests that have arrived since this call.
func (c *Cluster) Audit(t testing.TB) func() []Request {
	t.Helper()
	log, err := os.Open(c.path("audit.log"))
	must(t, err)
	t.Cleanup(func() { log.Close() })
	start, err := log.Seek(0, io.SeekEnd)
	must(t, err)
	return func() []Request {
		t.Helper()
		_, err := log.Seek(start, io.SeekStart)
		must(t, err)
		data, err := io.ReadAll(log)
		must(t, err)
		var requests []Request
		index := map[string]int{}
		for line := range bytes.Lines(data) {
			// The server may have been in the middle of the first line, or of the last.
			if !bytes.HasPrefix(line, []byte(`{"kind":"Event"`)) || !bytes.HasSuffix(line, []byte("\n")) {
				continue
			}
			var event struct {
				Request
				Stage string
			}
			must(t, json.Unmarshal(line, &event))
			if event.Stage == "RequestReceived" {
				index[event.AuditID] = len(requests)
				requests = append(requests, event.Request)
			} else if i, arrived := index[event.AuditID]; arrived {
				// Later stages add the impersonated user.
				requests[i] = event.Request
			}
		}
		return requests
	}
}
