package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Extension is a group and version that another server answers for.
type Extension struct {
	Proxy                          http.Handler
	GroupPriority, VersionPriority int32
	// Resources are what the server last listed. They are stale unless it is Available.
	Resources []metav1.APIResource
	Available bool
}

// Extensions take precedence over custom kinds of the same group and version.
type Extensions map[schema.GroupVersion]Extension

// Delegate replaces the extensions. The caller must not change them afterwards.
func (h *Handler) Delegate(extensions Extensions) {
	h.extensions.Store(&extensions)
	h.changed()
}

func (h *Handler) delegated() Extensions {
	if extensions := h.extensions.Load(); extensions != nil {
		return *extensions
	}
	return nil
}

// proxyOf returns nil for a request that the core answers itself.
func (h *Handler) proxyOf(req *http.Request) http.Handler {
	extensions := h.delegated()
	if len(extensions) == 0 {
		return nil
	}
	below, ok := strings.CutPrefix(strings.TrimPrefix(req.URL.Path, "/openapi/v3"), "/apis/")
	if !ok {
		return nil
	}
	group, below, _ := strings.Cut(below, "/")
	version, _, _ := strings.Cut(below, "/")
	return extensions[schema.GroupVersion{Group: group, Version: version}].Proxy
}

// lists reports whether an extension server has named a resource.
func (e Extensions) lists(r route) bool {
	name := strings.TrimSuffix(r.Resource+"/"+r.subresource, "/")
	return slices.ContainsFunc(e[r.GroupVersion()].Resources, func(resource metav1.APIResource) bool { return resource.Name == name })
}

// priorities gives what is not an extension those that kube-apiserver gives a custom kind.
func (e Extensions) priorities(of schema.GroupVersion) (group, version int32) {
	for gv, extension := range e {
		if gv.Group == of.Group {
			group = max(group, extension.GroupPriority)
		}
	}
	return cmp.Or(group, 1000), cmp.Or(e[of].VersionPriority, 100)
}
