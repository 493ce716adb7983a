package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

// serverVersion is that of the API types served, marked so that nobody takes
// the core's figures for those of a Kubernetes release.
var serverVersion = version.Info{
	Major: "1", Minor: "37", GitVersion: "v1.37.0+cpload-core",
	GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
}

// checkTimeout is what kube-apiserver gives etcd in a health check.
const checkTimeout = 2 * time.Second

// servePath serves every path that names no resource.
func (h *Handler) servePath(w http.ResponseWriter, req *http.Request) {
	var handler http.Handler
	switch path := strings.TrimSuffix(req.URL.Path, "/"); path {
	case "/version":
		handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			responsewriters.WriteRawJSON(http.StatusOK, serverVersion, w)
		})
	case "/healthz", "/livez", "/readyz":
		handler = h.health(path[1:])
	case "/debug/api_priority_and_fairness/dump_requests":
		handler = h.options.FlowDump
	case "/metrics":
		handler = promhttp.HandlerFor(h.options.Metrics, promhttp.HandlerOpts{})
	default:
		handler = (*h.catalog.Load())()[path]
	}
	switch {
	case handler == nil:
		h.refuse(w, req, http.StatusNotFound)
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		h.refuse(w, req, http.StatusMethodNotAllowed)
	default:
		handler.ServeHTTP(w, req)
	}
}

func isHealth(path string) bool { return path == "/healthz" || path == "/livez" || path == "/readyz" }

func (h *Handler) health(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		ctx, cancel := context.WithTimeout(req.Context(), checkTimeout)
		defer cancel()
		var err error
		if name != "livez" {
			err = h.options.Ready(ctx)
		}
		if name == "readyz" && h.drain.begun.Load() {
			err = errors.New("the core is shutting down")
		}
		if err != nil {
			http.Error(w, fmt.Sprintf("%s check failed: %v", name, err), http.StatusInternalServerError)
			return
		}
		serveBytes("text/plain; charset=utf-8", func() []byte { return []byte("ok") }).ServeHTTP(w, req)
	}
}
