package api

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

// drain lets the requests under way finish while it turns new ones away.
type drain struct {
	begun atomic.Bool
	// open counts requests other than watches, which never finish by themselves.
	open atomic.Int64
}

func (d *drain) filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// Counting comes first, so that Drain cannot miss a request that got past the flag.
		if info, _ := request.RequestInfoFrom(req.Context()); info.Verb != "watch" {
			d.open.Add(1)
			defer d.open.Add(-1)
		}
		if caller, _ := request.UserFrom(req.Context()); d.begun.Load() && caller != loopbackUser && !isHealth(req.URL.Path) {
			w.Header().Set("Retry-After", "5")
			http.Error(w, "The apiserver is shutting down, please try again later.", http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// Drain refuses new requests, as kube-apiserver does with --shutdown-send-retry-after,
// and returns when the others, watches apart, have been answered.
func (h *Handler) Drain(ctx context.Context) error {
	h.drain.begun.Store(true)
	for h.drain.open.Load() > 0 {
		if !pause.For(ctx, 5*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}
