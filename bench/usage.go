package bench

import (
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
)

// UsageKind is the kind of a Usage.
const UsageKind = "Usage"

// Usage is what loaded a control plane over a stretch of time. A figure that could not be read is nil.
type Usage struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Target is nil if only an audit log was read.
	Target *Target `json:"target,omitempty"`
	// Endpoints are the replicas whose figures are added up. Without any, the figures are of the one that answered.
	Endpoints []string  `json:"endpoints,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	Seconds   float64   `json:"seconds"`
	// Samples counts the looks at flow control that the callers come from. AuditSeconds is set if they come from a log.
	Samples      int     `json:"samples"`
	AuditSeconds float64 `json:"auditSeconds,omitempty"`
	// CPUs and MemoryBytes are the API server's.
	CPUs        *float64 `json:"cpus,omitempty"`
	MemoryBytes *int64   `json:"memoryBytes,omitempty"`
	// Each list has the costliest first.
	Callers        []Caller         `json:"callers"`
	Requests       []RequestUsage   `json:"requests"`
	Resources      []ResourceUsage  `json:"resources"`
	PriorityLevels []LevelUsage     `json:"priorityLevels"`
	Findings       []result.Finding `json:"findings"`
	Warnings       []result.Warning `json:"warnings"`
}

// Caller is one user, or all the nodes.
type Caller struct {
	User string `json:"user"`
	// Seats is how many of flow control's seats it held on average, and SeatShare its part of all callers', from 0 to 1.
	// A list counts for at least a seat for each 100 kB of its answer, up to ten.
	// An audit log has no seats, so there they are estimated from each request's time.
	Seats     float64 `json:"seats"`
	SeatShare float64 `json:"seatShare"`
	// Running and Queued are its requests that were being served, and that were waiting, on average.
	Running float64 `json:"running"`
	Queued  float64 `json:"queued"`
	// BytesPerSecond is an estimate: the bytes of each kind of request, shared out by the seats that callers held for it.
	BytesPerSecond *float64 `json:"bytesPerSecond,omitempty"`
	// PerSecond and Agents come from an audit log; PriorityLevel and FlowSchemas from samples.
	PerSecond     *float64 `json:"perSecond,omitempty"`
	Agents        []string `json:"agents,omitempty"`
	PriorityLevel string   `json:"priorityLevel,omitempty"`
	FlowSchemas   []string `json:"flowSchemas,omitempty"`
	// Asks has its costliest kinds of request.
	Asks []Ask `json:"asks"`
}

// Ask is one kind of request of one caller.
type Ask struct {
	Verb          string  `json:"verb"`
	Resource      string  `json:"resource"`
	AllNamespaces bool    `json:"allNamespaces,omitempty"`
	Seats         float64 `json:"seats"`
}

// RequestUsage is everybody's requests with one verb for one resource, subresource or path.
type RequestUsage struct {
	Verb      string  `json:"verb"`
	Resource  string  `json:"resource"`
	PerSecond float64 `json:"perSecond"`
	// BytesPerSecond is of the answers as they were sent, so after any compression.
	BytesPerSecond *float64 `json:"bytesPerSecond,omitempty"`
	// MeanMs is of those that were not rejected. A watch has none.
	MeanMs *float64 `json:"meanMs,omitempty"`
	// Rejected counts the answers 429, and Failed those with any other error.
	Rejected int64 `json:"rejected"`
	Failed   int64 `json:"failed"`
}

// ResourceUsage is what is stored of one resource, and who follows it.
type ResourceUsage struct {
	Resource string `json:"resource"`
	Objects  *int64 `json:"objects,omitempty"`
	// Bytes is an estimate, from a mean size.
	Bytes    *int64 `json:"bytes,omitempty"`
	Watchers *int64 `json:"watchers,omitempty"`
	// EventsPerSecond counts an event once for each watcher that was sent it.
	EventsPerSecond *float64 `json:"eventsPerSecond,omitempty"`
	// LimitShare is the larger of Objects and Bytes as a part of what Kubernetes supports for one resource.
	LimitShare *float64 `json:"limitShare,omitempty"`
}

// LevelUsage is one priority level that served or refused a request.
type LevelUsage struct {
	Name      string  `json:"name"`
	PerSecond float64 `json:"perSecond"`
	// SeatLimit is what it may use now, and SeatUtilization the part of that which it used. An exempt level has neither.
	SeatLimit       *int64   `json:"seatLimit,omitempty"`
	SeatUtilization *float64 `json:"seatUtilization,omitempty"`
	MeanWaitMs      float64  `json:"meanWaitMs"`
	Rejected        int64    `json:"rejected"`
}

// Outcome is always Passed: a Usage judges nothing.
func (*Usage) Outcome() Outcome { return Passed }

func (*Usage) rule() ruling { return passed }
