package flow

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server/filters"
	"k8s.io/client-go/rest"
)

// Filter guards a handler. The requests that reach it carry their RequestInfo and their user.
// Under APF a watch holds its seats until the handler calls upstream's WatchInitialized.
type Filter func(http.Handler) http.Handler

// WebhookGroup holds the users that admission webhooks call back into the API as.
const WebhookGroup = "cpload:webhooks"

// Environment is what flow control may use of its core.
type Environment struct {
	// Loopback reaches the core as a member of system:masters, once Control.Run is called.
	Loopback *rest.Config
	// Metrics belongs to this core alone.
	Metrics prometheus.Registerer
	// Stored returns the number of objects of a resource, and their size in the store.
	Stored func(schema.GroupResource) (count, bytes int64)
}

// Control is one mode of flow control.
type Control struct {
	// Filter admits the loopback client even before Run.
	Filter Filter
	// Run, if not nil, calls ready once its configuration is in force, and returns
	// when ctx has ended and so have its goroutines, or if it cannot start.
	Run func(ctx context.Context, ready func()) error
	// Dump, if not nil, lists the requests that are queued or running, as kube-apiserver does.
	Dump http.Handler
	// Settle, if not nil, returns once the configuration stored before the call is in force.
	Settle func(ctx context.Context) error
}

// None admits every request.
func None(next http.Handler) http.Handler { return next }

// MaxInflight is kube-apiserver's own pair of limits; zero means none. Watches
// take no seat, and system:masters is served even when none is free.
func MaxInflight(reads, writes int) Filter {
	return func(next http.Handler) http.Handler {
		return filters.WithMaxInFlightLimit(next, reads, writes, LongRunning)
	}
}

// LongRunning tells the requests that have neither a seat nor a deadline.
func LongRunning(_ *http.Request, info *request.RequestInfo) bool {
	return info.Verb == "watch"
}

// TimedOut is kube-apiserver's answer to a request whose deadline passed while it waited.
func TimedOut() *apierrors.StatusError {
	return apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0)
}
