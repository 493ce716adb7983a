package load

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	flowSchemaHeader    = "X-Kubernetes-Pf-Flowschema-Uid"
	priorityLevelHeader = "X-Kubernetes-Pf-Prioritylevel-Uid"
)

// failure is one failed attempt.
type failure struct {
	cause   Cause
	code    int // 0: no response
	message string
	// retryAfter is the server's Retry-After, or negative without one.
	retryAfter time.Duration
}

func (f *failure) Error() string {
	if f.code == 0 {
		return f.message
	}
	return f.message + " (HTTP " + strconv.Itoa(f.code) + ")"
}

// mayHaveLanded reports whether a write that failed so might still be stored.
func (f *failure) mayHaveLanded() bool {
	if f.cause == CauseWebhookDenied || f.cause == CauseWebhookFailed {
		return false
	}
	return f.code < http.StatusBadRequest || f.code >= http.StatusInternalServerError
}

// transportFailure classifies an attempt that got no whole response.
func transportFailure(ctx context.Context, err error) *failure {
	f := &failure{cause: CauseConnection, message: err.Error(), retryAfter: -1}
	switch {
	case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) && deadlinePassed(ctx):
		f.cause, f.message = CauseClientTimeout, "no answer before the request's timeout or the end of the run"
	case errors.Is(err, bufio.ErrTooLong):
		f.cause, f.message = CauseOther, "a watch event cannot be read: "+oversizeError(maxFrame).Error()
	case isOversize(err):
		f.cause, f.message = CauseOther, "the response cannot be read: "+f.message
	case errors.Is(err, syscall.EMFILE):
		f.cause, f.message = CauseOther, "the generator ran out of file descriptors; raise `ulimit -n`"
	case strings.Contains(f.message, "stream error: stream ID"):
		// The HTTP/2 error types differ between net/http and x/net; the text does not.
		f.cause = CauseStreamReset
	case strings.Contains(f.message, "getting credentials"):
		f.cause = CauseUnauthorized
	}
	return f
}

func deadlinePassed(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

// responseFailure classifies a response that is not a success.
func responseFailure(code int, header http.Header, body []byte) *failure {
	status := decodeStatus(body)
	status.Code = int32(code)
	f := &failure{
		cause: classify(status, header.Get(flowSchemaHeader) != ""),
		code:  code, message: status.Message, retryAfter: -1,
	}
	if f.message == "" {
		f.message = http.StatusText(code)
	}
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 16); err == nil {
		f.retryAfter = time.Duration(seconds) * time.Second
	}
	return f
}

// eventFailure classifies the Status inside a watch's ERROR event.
func eventFailure(object []byte) *failure {
	status := decodeStatus(object)
	return &failure{cause: classify(status, false), code: int(status.Code), message: status.Message, retryAfter: -1}
}

// decodeStatus goes by the content, because a time-out's JSON may be labelled
// text/plain. A body that is no Status becomes the message of an empty one.
func decodeStatus(body []byte) metav1.Status {
	var status metav1.Status
	if bytes.HasPrefix(body, protobufMagic) {
		if status.Unmarshal(protobufObject(body)) != nil {
			return metav1.Status{Message: "a protobuf body that is not a Status"}
		}
		return status
	}
	if json.Unmarshal(body, &status) == nil && status.Status != "" {
		return status
	}
	return metav1.Status{Message: strings.TrimSpace(string(body))}
}

// These match from the start of a message, because the rest is text that a
// webhook's or a policy's author chose.
var (
	webhookDenied = regexp.MustCompile(`^admission webhook "[^"]*" (denied the request|does not support dry run)`)
	webhookFailed = regexp.MustCompile(`^(Internal error occurred: )?(failed calling webhook|admission webhook) "`)
	policyDenied  = regexp.MustCompile(`^(\S+ ("[^"]*" )?is forbidden: )?((Validating|Mutating)AdmissionPolicy|policy) '.*?' (with binding '.*?' )?denied request`)
)

// classify names the cause. sawAPF says that Priority and Fairness classified
// the request, which is all that tells its 429 from the inflight limit's.
func classify(status metav1.Status, sawAPF bool) Cause {
	message := status.Message
	switch {
	case webhookDenied.MatchString(message):
		return CauseWebhookDenied
	case webhookFailed.MatchString(message):
		return CauseWebhookFailed
	case policyDenied.MatchString(message):
		return CausePolicyDenied
	case hasCause(status, metav1.CauseTypeResourceVersionTooLarge):
		return CauseVersionTooNew
	}
	switch status.Code {
	case http.StatusTooManyRequests:
		return classifyOverload(status, sawAPF)
	case http.StatusForbidden:
		return classifyForbidden(status)
	case http.StatusConflict:
		return classifyConflict(status)
	case http.StatusUnprocessableEntity:
		if hasCause(status, metav1.CauseTypeTooLong) && strings.Contains(message, " bytes") && !strings.Contains(message, "metadata.name") {
			return CauseTooLarge
		}
		return CauseInvalid
	case http.StatusUnauthorized:
		return CauseUnauthorized
	case http.StatusNotFound:
		return CauseNotFound
	case http.StatusGone:
		return CauseExpired
	case http.StatusRequestEntityTooLarge:
		return CauseTooLarge
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType:
		return CauseBadRequest
	case http.StatusGatewayTimeout, http.StatusRequestTimeout:
		return CauseServerTimeout
	}
	if status.Code >= http.StatusInternalServerError {
		return classifyServerError(status)
	}
	return CauseOther
}

func classifyOverload(status metav1.Status, sawAPF bool) Cause {
	switch message := status.Message; {
	case hasCause(status, "DisruptionBudget") || strings.Contains(message, "disruption budget"):
		return CauseDisruptionBudget
	case strings.Contains(message, "storage is (re)initializing"):
		return CauseStorageInitializing
	case strings.Contains(message, "apiserver is shutting down"):
		return CauseServerShuttingDown
	case strings.Contains(message, "priority queue is full"):
		return CausePriorityQueue
	case sawAPF:
		return CauseAPF
	case strings.HasPrefix(message, "Too many requests"):
		return CauseMaxInflight
	}
	return CauseOther // a proxy's or a gateway's own limit
}

func classifyForbidden(status metav1.Status) Cause {
	switch message := status.Message; {
	case hasCause(status, "NamespaceTerminating"):
		return CauseNamespaceTerminating
	case containsAny(message, "exceeded quota:", "status unknown for quota:", "failed quota:", "insufficient quota to"):
		return CauseQuota
	case strings.Contains(message, "violates PodSecurity"):
		return CausePodSecurity
	}
	return CauseForbidden
}

func classifyConflict(status metav1.Status) Cause {
	switch {
	case status.Reason == metav1.StatusReasonAlreadyExists:
		return CauseAlreadyExists
	case hasCause(status, metav1.CauseTypeFieldManagerConflict):
		return CauseFieldConflict
	}
	return CauseConflict
}

func classifyServerError(status metav1.Status) Cause {
	switch message := status.Message; {
	case strings.Contains(message, "database space exceeded"):
		return CauseStorageFull
	case containsAny(message, "request is too large", "message larger than max"):
		return CauseTooLarge
	case containsAny(message, "etcdserver: ", "rpc error: "):
		return CauseStorageError
	case strings.Contains(message, "apiserver is shutting down"):
		return CauseServerShuttingDown
	case status.Reason == metav1.StatusReasonServerTimeout || status.Reason == metav1.StatusReasonTimeout:
		return CauseServerTimeout
	case status.Code == http.StatusServiceUnavailable || status.Code == http.StatusBadGateway:
		return CauseUnavailable
	}
	return CauseServerError
}

func hasCause(status metav1.Status, want metav1.CauseType) bool {
	if status.Details == nil {
		return false
	}
	for _, cause := range status.Details.Causes {
		if cause.Type == want {
			return true
		}
	}
	return false
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}

// ranOutOfTime reports whether a request that ends so belongs in the total
// latency: it was not refused, it was never answered.
func ranOutOfTime(c Cause) bool {
	return c == CauseClientTimeout || c == CauseServerTimeout || c == CauseStreamReset || c == CauseStorageError
}
