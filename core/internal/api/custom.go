package api

import (
	"context"
	"maps"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/warning"

	"github.com/cpload/kubectl-cpload/core/internal/controllers"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// watchGrace lets the watches of a changed or deleted definition deliver what is on its way, such as the last deletions.
const watchGrace = time.Second

// Follow serves the built-in kinds and the stored CustomResourceDefinitions,
// calls ready, and keeps the endpoints in step with the definitions until ctx ends.
func (h *Handler) Follow(ctx context.Context, objects *registry.Registry, definitions *controllers.Definitions, ready func()) error {
	for _, resource := range append(objects.Builtins(), objects.Aliases()...) {
		if err := h.install(resource); err != nil {
			return err
		}
	}
	retire := map[string]context.CancelFunc{}
	return definitions.Follow(ctx, func(name string, versions []*registry.Resource) error {
		life, end := context.WithCancel(context.Background())
		endpoints, err := h.customEndpoints(life, versions)
		if err != nil {
			end()
			return err
		}
		h.mu.Lock()
		maps.DeleteFunc(h.endpoints, func(r route, e *endpoint) bool {
			return e.kind != nil && e.kind.Custom != nil && r.GroupResource().String() == name
		})
		maps.Copy(h.endpoints, endpoints)
		h.mu.Unlock()
		h.changed()

		if previous := retire[name]; previous != nil {
			time.AfterFunc(watchGrace, previous)
		}
		if retire[name] = end; len(versions) == 0 {
			delete(retire, name)
		}
		return nil
	}, ready)
}

// customEndpoints returns endpoints whose watches end with life.
func (h *Handler) customEndpoints(life context.Context, versions []*registry.Resource) (map[route]*endpoint, error) {
	all := map[route]*endpoint{}
	for _, resource := range versions {
		endpoints, err := h.endpointsOf(resource, h.customDialect(resource.Kind))
		if err != nil {
			return nil, err
		}
		for _, e := range endpoints {
			if watch := e.verbs["watch"]; watch != nil {
				// In kube-apiserver's order, which kubectl prints.
				e.discovery.Verbs = []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"}
				e.verbs["watch"] = until(life, watch)
			}
			if text := resource.Kind.Custom.Warning; text != "" {
				for verb, handler := range e.verbs {
					e.verbs[verb] = withWarning(text, handler)
				}
			}
		}
		maps.Copy(all, endpoints)
	}
	return all, nil
}

func until(life context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}

func withWarning(text string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		warning.AddWarning(req.Context(), "", text)
		next.ServeHTTP(w, req)
	})
}
