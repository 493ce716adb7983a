// Package flow decides which requests are served now and which are refused.
// A request holds its seat for as long as the handler behind the filter runs.
package flow

import (
	"net/http"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server/filters"
)

// Filter guards a handler. The requests that reach it carry their RequestInfo and their user.
type Filter func(http.Handler) http.Handler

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
