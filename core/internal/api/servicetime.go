package api

import (
	"net/http"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/cpload/kubectl-cpload/core/internal/flow"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

// ServiceTime is slept, behind flow control, by requests for stored objects other than watches.
type ServiceTime struct {
	Read, Mutating time.Duration
	// Webhook takes the place of both for the calls that admission webhooks make.
	Webhook time.Duration
}

func (h *Handler) read(next http.Handler) http.Handler {
	return h.withServiceTime(h.options.ServiceTime.Read, next)
}

func (h *Handler) mutating(next http.Handler) http.Handler {
	return h.withServiceTime(h.options.ServiceTime.Mutating, next)
}

// withServiceTime sleeps first, so that a request that gives up has changed nothing.
func (h *Handler) withServiceTime(usual time.Duration, next http.Handler) http.Handler {
	if h.options.ServiceTime == (ServiceTime{}) {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		duration := usual
		switch caller, _ := request.UserFrom(req.Context()); {
		case caller == loopbackUser:
			duration = 0
		case slices.Contains(caller.GetGroups(), flow.WebhookGroup):
			duration = h.options.ServiceTime.Webhook
		}
		if !pause.For(req.Context(), duration) {
			h.writeError(w, req, flow.TimedOut())
			return
		}
		next.ServeHTTP(w, req)
	})
}
