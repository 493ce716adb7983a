package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
)

// catalog is every document that describes the API at one moment, by path.
type catalog map[string]http.Handler

// changed must follow each change of the endpoints.
func (h *Handler) changed() {
	h.catalog.Store(new(sync.OnceValue(h.newCatalog)))
	h.meter.prune()
}

func (h *Handler) newCatalog() catalog {
	served := map[schema.GroupVersion][]*endpoint{}
	h.mu.RLock()
	for route, endpoint := range h.endpoints {
		served[route.GroupVersion()] = append(served[route.GroupVersion()], endpoint)
	}
	h.mu.RUnlock()
	resources := map[schema.GroupVersion][]metav1.APIResource{}
	for gv, all := range served {
		slices.SortFunc(all, func(a, b *endpoint) int { return strings.Compare(a.discovery.Name, b.discovery.Name) })
		for _, e := range all {
			resources[gv] = append(resources[gv], e.discovery)
		}
	}
	extensions := h.delegated()
	for gv, extension := range extensions {
		resources[gv] = extension.Resources
		delete(served, gv)
	}
	c := catalog{}
	h.addDiscovery(c, resources, extensions)
	addOpenAPI(c, served, extensions)
	return c
}

// addDiscovery adds the legacy documents, and the aggregated ones that /api and /apis give when asked.
func (h *Handler) addDiscovery(c catalog, resources map[schema.GroupVersion][]metav1.APIResource, extensions Extensions) {
	document := func(obj runtime.Object) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			// Encoding sets the kind on what it is given.
			h.write(w, req, metav1.Unversioned, http.StatusOK, obj.DeepCopyObject())
		})
	}
	var core, named apidiscoveryv2.APIGroupDiscoveryList
	groups := &metav1.APIGroupList{}
	ordered := slices.SortedFunc(maps.Keys(resources), func(a, b schema.GroupVersion) int { return h.byPreference(a, b, extensions) })
	for _, gv := range ordered {
		c[pathOf(gv)] = document(&metav1.APIResourceList{GroupVersion: gv.String(), APIResources: resources[gv]})
		described := h.aggregate(gv, resources[gv])
		if extension, ok := extensions[gv]; ok && !extension.Available {
			described.Freshness = apidiscoveryv2.DiscoveryFreshnessStale
		}
		if gv.Group == "" {
			core.Items = []apidiscoveryv2.APIGroupDiscovery{{Versions: []apidiscoveryv2.APIVersionDiscovery{described}}}
			continue
		}
		entry := metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}
		if n := len(groups.Groups); n == 0 || groups.Groups[n-1].Name != gv.Group {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: gv.Group, PreferredVersion: entry})
			named.Items = append(named.Items, apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: gv.Group}})
		}
		group, item := &groups.Groups[len(groups.Groups)-1], &named.Items[len(named.Items)-1]
		group.Versions, item.Versions = append(group.Versions, entry), append(item.Versions, described)
		c["/apis/"+gv.Group] = document(group.DeepCopy())
	}
	versions := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		h.write(w, req, metav1.Unversioned, http.StatusOK, &metav1.APIVersions{
			Versions:                   []string{"v1"},
			ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: req.Host}},
		})
	})
	c["/api"] = aggregated.WrapAggregatedDiscoveryToHandler(versions, aggregatedDocument(core), nil)
	c["/apis"] = aggregated.WrapAggregatedDiscoveryToHandler(document(groups), aggregatedDocument(named), nil)
}

// aggregatedDocument does without upstream's ResourceManager, which writes a line for each group to the process-wide log.
func aggregatedDocument(groups apidiscoveryv2.APIGroupDiscoveryList) http.Handler {
	data, _ := json.Marshal(groups) // an API type always encodes
	etag := fmt.Sprintf("%X", sha256.Sum256(data))
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		sent := groups // encoding sets the kind on what it is given
		aggregated.ServeHTTPWithETag(&sent, etag, apidiscoveryv2.SchemeGroupVersion, discoveryCodecs, w, req)
	})
}

// discoveryCodecs have a scheme of their own, since a group in the Handler's scheme counts as built in.
var discoveryCodecs = func() serializer.CodecFactory {
	scheme := runtime.NewScheme()
	utilruntime.Must(apidiscoveryv2.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme)
}()

func (h *Handler) aggregate(gv schema.GroupVersion, resources []metav1.APIResource) apidiscoveryv2.APIVersionDiscovery {
	described := apidiscoveryv2.APIVersionDiscovery{Version: gv.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent}
	var err error
	if described.Resources, err = endpoints.ConvertGroupVersionIntoToDiscovery(resources); err != nil {
		described.Freshness = apidiscoveryv2.DiscoveryFreshnessStale
	}
	if h.options.Scheme.IsGroupRegistered(gv.Group) {
		return described
	}
	// kube-apiserver spells out the group and version of custom kinds only.
	qualify := func(kind *metav1.GroupVersionKind) {
		if kind != nil && kind.Version == "" {
			kind.Group, kind.Version = gv.Group, gv.Version
		}
	}
	for _, resource := range described.Resources {
		qualify(resource.ResponseKind)
		for _, part := range resource.Subresources {
			qualify(part.ResponseKind)
		}
	}
	return described
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

// byPreference puts built-in groups first, so that a custom kind never takes over a name such as "deployments".
func (h *Handler) byPreference(a, b schema.GroupVersion, extensions Extensions) int {
	rank := func(gv schema.GroupVersion) int {
		if h.options.Scheme.IsGroupRegistered(gv.Group) {
			return 0
		}
		return 1
	}
	groupA, versionA := extensions.priorities(a)
	groupB, versionB := extensions.priorities(b)
	return cmp.Or(rank(a)-rank(b), cmp.Compare(groupB, groupA), strings.Compare(a.Group, b.Group),
		cmp.Compare(versionB, versionA), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
}
