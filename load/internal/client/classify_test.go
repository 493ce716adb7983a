package client

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/result"
)

func TestAuthorsTextDoesNotChangeTheCause(t *testing.T) {
	for _, c := range []struct {
		code    int
		message string
		want    result.Cause
	}{
		{403, `admission webhook "a.example" denied the request: exceeded quota: violates PodSecurity`, result.CauseWebhookDenied},
		{500, `admission webhook "a.example" denied the request: etcdserver: mvcc: database space exceeded`, result.CauseWebhookDenied},
		{403, `pods "p" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: admission webhook "x" denied the request`, result.CausePolicyDenied},
		{500, `Internal error occurred: failed calling webhook "a.example": rpc error: code = Unavailable`, result.CauseWebhookFailed},
		{422, `ConfigMap "c" is invalid: data: Invalid value: "admission webhook \"x\" denied the request"`, result.CauseInvalid},
		{429, "slow down", result.CauseOther},
		{429, "limit reached on type Server for key ", result.CauseEventRateLimit},
		{429, "Too many requests, please try again later.", result.CauseAPF},
		{409, `Operation cannot be fulfilled on resourcequotas "q": the object has been modified`, result.CauseQuota},
	} {
		body := `{"status":"Failure","message":` + strconv.Quote(c.message) + `}`
		if got := refusal(&Reply{Code: c.code, FlowSchema: "uid"}, []byte(body)).Cause; got != c.want {
			t.Errorf("%d %s: got %s, want %s", c.code, c.message, got, c.want)
		}
	}
}

func TestOnlyTheServersStatusSpeaksOfAnObject(t *testing.T) {
	const status, page = `{"kind":"Status","status":"Failure"}`, "<html>nginx</html>"
	for _, c := range []struct {
		code          int
		auditID, body string
		want          result.Cause
		absent        bool
	}{
		{404, "a", status, result.CauseNotFound, true},
		{404, "", status, result.CauseNotFound, true},
		{404, "a", "404 page not found", result.CauseNotFound, false},
		{404, "a", `{"status":"Failure","message":"admission webhook \"w\" denied the request"}`, result.CauseWebhookDenied, false},
		{404, "", page, result.CauseBadResponse, false},
		{404, "", `{"status":"error","message":"no route"}`, result.CauseBadResponse, false},
		{409, "", status, result.CauseConflict, false},
		{409, "", page, result.CauseBadResponse, false},
		{410, "", status, result.CauseExpired, false},
		{410, "", "", result.CauseBadResponse, false},
	} {
		f, gateway := refusal(&Reply{Code: c.code, AuditID: c.auditID}, []byte(c.body)), c.want == result.CauseBadResponse
		if f.Cause != c.want || f.Absent != c.absent || f.MayHaveLanded() != gateway || kube.IsTransient(f) != gateway {
			t.Errorf("%+v: got %#v", c, f)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{"16": 16 * time.Second, "0": 0, "": -1, "-3": -1, "soon": -1} {
		if got := refusal(&Reply{Code: 429, RetryAfter: value}, nil).RetryAfter; got != want {
			t.Errorf("Retry-After %q: got %v, want %v", value, got, want)
		}
	}
}

func FuzzErrorBodies(f *testing.F) {
	status := &metav1.Status{Status: "Failure", Message: `admission webhook "w" denied the request`, Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: "DisruptionBudget"}}}}
	asJSON, _ := json.Marshal(status)
	raw, _ := status.Marshal()
	envelope, _ := (&runtime.Unknown{Raw: raw}).Marshal()
	f.Add(uint16(429), "1", asJSON)
	f.Add(uint16(403), "-1", append([]byte("k8s\x00"), envelope...))
	f.Add(uint16(502), "Fri, 31 Dec 1999 23:59:59 GMT", []byte("<html>token s3cr3t\x1b[2J"))
	f.Fuzz(func(t *testing.T, code uint16, retryAfter string, body []byte) {
		got := refusal(&Reply{Code: int(code), RetryAfter: retryAfter}, body)
		if got.Cause == "" || got.Code != int(code) || got.RetryAfter < -1 || got.Message == "" && http.StatusText(got.Code) != "" {
			t.Errorf("got %#v", got)
		}
		// These say that no response came.
		if got.Cause == result.CauseConnection || got.Cause == result.CauseClientTimeout || got.Cause == result.CauseStreamReset {
			t.Errorf("a response has the cause %s", got.Cause)
		}
	})
}

func TestRunningOutOfDescriptorsIsNotTheServersFault(t *testing.T) {
	f := transportFailure(&net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)}, false)
	check.Equal(t, "cause", f.Cause, result.CauseOther)
	check.Equal(t, "the way out", strings.Contains(f.Message, "ulimit -n"), true)
}
