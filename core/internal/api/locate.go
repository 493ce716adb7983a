package api

import (
	"cmp"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// PathOf returns the URL path of an object, or false if its kind is not served.
func (h *Handler) PathOf(kind schema.GroupVersionKind, namespace, name string) (string, bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for route, e := range h.endpoints {
		if route.GroupVersion().WithKind(e.discovery.Kind) != kind || strings.Contains(e.discovery.Name, "/") {
			continue
		}
		prefix := pathOf(kind.GroupVersion())
		if e.discovery.Namespaced {
			prefix = path.Join(prefix, "namespaces", cmp.Or(namespace, "default"))
		}
		return path.Join(prefix, route.Resource, name), true
	}
	return "", false
}
