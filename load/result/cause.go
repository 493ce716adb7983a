package result

// Cause is why an attempt failed.
type Cause string

// The causes. A status code alone does not give one: 429 has six sources.
const (
	CauseAPF                  Cause = "apf"
	CauseMaxInflight          Cause = "max-inflight"
	CausePriorityQueue        Cause = "priority-queue"
	CauseStorageInitializing  Cause = "storage-initializing"
	CauseServerShuttingDown   Cause = "server-shutting-down"
	CauseWebhookDenied        Cause = "webhook-denied"
	CauseWebhookFailed        Cause = "webhook-failed"
	CausePolicyDenied         Cause = "policy-denied"
	CausePodSecurity          Cause = "pod-security"
	CauseQuota                Cause = "quota"
	CauseDisruptionBudget     Cause = "disruption-budget"
	CauseNamespaceTerminating Cause = "namespace-terminating"
	CauseUnauthorized         Cause = "unauthorized"
	CauseForbidden            Cause = "forbidden"
	CauseNotFound             Cause = "not-found"
	CauseAlreadyExists        Cause = "already-exists"
	CauseConflict             Cause = "conflict"
	CauseFieldConflict        Cause = "field-conflict"
	CauseExpired              Cause = "expired"
	CauseVersionTooNew        Cause = "version-too-new"
	CauseInvalid              Cause = "invalid"
	CauseBadRequest           Cause = "bad-request"
	CauseTooLarge             Cause = "too-large"
	CauseStorageFull          Cause = "storage-full"
	CauseStorageError         Cause = "storage-error"
	CauseServerTimeout        Cause = "server-timeout"
	CauseUnavailable          Cause = "unavailable"
	CauseServerError          Cause = "server-error"
	CauseClientTimeout        Cause = "client-timeout"
	CauseConnection           Cause = "connection"
	CauseStreamReset          Cause = "stream-reset"
	CauseEventRateLimit       Cause = "event-rate-limit"
	CauseBadResponse          Cause = "bad-response"
	CauseWatchEnded           Cause = "watch-ended"
	CauseNotRefused           Cause = "not-refused"
	CauseOther                Cause = "other"
)
