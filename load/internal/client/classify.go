package client

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
)

// decodeStatus goes by the content, because a time-out's JSON may be labelled
// text/plain. A body that is no Status becomes the message of an empty one.
func decodeStatus(body []byte) metav1.Status {
	var status metav1.Status
	if wire.IsProtobuf(body) {
		if status.Unmarshal(wire.ProtobufObject(body)) != nil {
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

// classify names the cause. sawAPF says that Priority and Fairness classified the request. That
// tells its 429 from the inflight limit's, which has the same text, but it is on every admitted response too.
func classify(status metav1.Status, sawAPF bool) result.Cause {
	message := status.Message
	switch {
	case webhookDenied.MatchString(message):
		return result.CauseWebhookDenied
	case webhookFailed.MatchString(message):
		return result.CauseWebhookFailed
	case policyDenied.MatchString(message):
		return result.CausePolicyDenied
	case hasCause(status, metav1.CauseTypeResourceVersionTooLarge):
		return result.CauseVersionTooNew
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
			return result.CauseTooLarge
		}
		return result.CauseInvalid
	case http.StatusUnauthorized:
		return result.CauseUnauthorized
	case http.StatusNotFound:
		return result.CauseNotFound
	case http.StatusGone:
		return result.CauseExpired
	case http.StatusRequestEntityTooLarge:
		return result.CauseTooLarge
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType:
		return result.CauseBadRequest
	case http.StatusGatewayTimeout, http.StatusRequestTimeout:
		return result.CauseServerTimeout
	}
	if status.Code >= http.StatusInternalServerError {
		return classifyServerError(status)
	}
	return result.CauseOther
}

func classifyOverload(status metav1.Status, sawAPF bool) result.Cause {
	switch message := status.Message; {
	case hasCause(status, "DisruptionBudget") || strings.Contains(message, "disruption budget"):
		return result.CauseDisruptionBudget
	case strings.Contains(message, "storage is (re)initializing"):
		return result.CauseStorageInitializing
	case strings.Contains(message, "apiserver is shutting down"):
		return result.CauseServerShuttingDown
	case strings.Contains(message, "priority queue is full"):
		return result.CausePriorityQueue
	case strings.Contains(message, "limit reached on type "):
		return result.CauseEventRateLimit
	case !strings.HasPrefix(message, "Too many requests"):
		return result.CauseOther // a proxy's, a gateway's or an extension server's own limit
	case sawAPF:
		return result.CauseAPF
	}
	return result.CauseMaxInflight
}

func classifyForbidden(status metav1.Status) result.Cause {
	switch message := status.Message; {
	case hasCause(status, "NamespaceTerminating"):
		return result.CauseNamespaceTerminating
	case kube.Mentions(message, "exceeded quota:", "status unknown for quota:", "failed quota:", "insufficient quota to"):
		return result.CauseQuota
	case strings.Contains(message, "violates PodSecurity"):
		return result.CausePodSecurity
	}
	return result.CauseForbidden
}

func classifyConflict(status metav1.Status) result.Cause {
	switch {
	case status.Reason == metav1.StatusReasonAlreadyExists:
		return result.CauseAlreadyExists
	case hasCause(status, metav1.CauseTypeFieldManagerConflict):
		return result.CauseFieldConflict
	case strings.Contains(status.Message, kube.QuotaConflict):
		return result.CauseQuota
	}
	return result.CauseConflict
}

func classifyServerError(status metav1.Status) result.Cause {
	switch message := status.Message; {
	case strings.Contains(message, "database space exceeded"):
		return result.CauseStorageFull
	case kube.Mentions(message, "request is too large", "message larger than max"):
		return result.CauseTooLarge
	case kube.Mentions(message, "etcdserver: ", "rpc error: "):
		return result.CauseStorageError
	case strings.Contains(message, "apiserver is shutting down"):
		return result.CauseServerShuttingDown
	case status.Reason == metav1.StatusReasonServerTimeout || status.Reason == metav1.StatusReasonTimeout:
		return result.CauseServerTimeout
	case status.Code == http.StatusServiceUnavailable || status.Code == http.StatusBadGateway:
		return result.CauseUnavailable
	}
	return result.CauseServerError
}

func hasCause(status metav1.Status, want metav1.CauseType) bool {
	return status.Details != nil && slices.ContainsFunc(status.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Type == want })
}
