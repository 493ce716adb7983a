package api

import (
	"cmp"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

// serverVersion is that of the API types served, marked so that nobody takes
// the core's figures for those of a Kubernetes release.
var serverVersion = version.Info{
	Major: "1", Minor: "37", GitVersion: "v1.37.0+cpload-core",
	GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
}

// discover serves every path that names no resource.
func (h *Handler) discover(w http.ResponseWriter, req *http.Request) {
	path := strings.TrimSuffix(req.URL.Path, "/")
	document := h.documents(req.Host)[path]
	switch {
	case document == nil && path != "/version":
		h.refuse(w, req, http.StatusNotFound)
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		h.refuse(w, req, http.StatusMethodNotAllowed)
	case document == nil:
		responsewriters.WriteRawJSON(http.StatusOK, serverVersion, w)
	default:
		h.write(w, req, metav1.Unversioned, http.StatusOK, document)
	}
}

// documents returns the legacy discovery documents, by path.
func (h *Handler) documents(host string) map[string]apiruntime.Object {
	resources := map[schema.GroupVersion][]metav1.APIResource{}
	h.mu.RLock()
	for route, endpoint := range h.endpoints {
		resources[route.GroupVersion()] = append(resources[route.GroupVersion()], endpoint.discovery)
	}
	h.mu.RUnlock()

	legacy := &metav1.APIVersions{ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: host}}}
	groups := &metav1.APIGroupList{}
	documents := map[string]apiruntime.Object{"/api": legacy, "/apis": groups}
	for _, gv := range slices.SortedFunc(maps.Keys(resources), byGroupThenPreference) {
		slices.SortFunc(resources[gv], func(a, b metav1.APIResource) int { return strings.Compare(a.Name, b.Name) })
		list := &metav1.APIResourceList{GroupVersion: gv.String(), APIResources: resources[gv]}
		if gv.Group == "" {
			legacy.Versions = append(legacy.Versions, gv.Version)
			documents["/api/"+gv.Version] = list
			continue
		}
		documents["/apis/"+gv.String()] = list
		served := metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}
		if n := len(groups.Groups); n == 0 || groups.Groups[n-1].Name != gv.Group {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: gv.Group, PreferredVersion: served})
		}
		group := &groups.Groups[len(groups.Groups)-1]
		group.Versions = append(group.Versions, served)
		documents["/apis/"+gv.Group] = group.DeepCopy()
	}
	return documents
}

func byGroupThenPreference(a, b schema.GroupVersion) int {
	return cmp.Or(strings.Compare(a.Group, b.Group), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
}
