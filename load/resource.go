package load

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// resource is one version of a resource that the server offers.
type resource struct {
	metav1.APIResource
	hasStatus bool
}

var (
	namespaceResource = resource{APIResource: metav1.APIResource{Name: "namespaces", Version: "v1", Kind: "Namespace"}}
	leaseResource     = resource{APIResource: metav1.APIResource{
		Name: "leases", Group: "coordination.k8s.io", Version: "v1", Kind: "Lease", Namespaced: true,
	}}
)

// String gives the name that kubectl and RBAC errors use, such as deployments.apps.
func (r resource) String() string {
	return schema.GroupResource{Group: r.Group, Resource: r.Name}.String()
}

func (r resource) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
}

// builtIn reports whether client-go knows the kind, and so can write it as protobuf.
func (r resource) builtIn() bool { return scheme.Scheme.Recognizes(r.gvk()) }

func (r resource) supports(verbs ...string) bool {
	return !slices.ContainsFunc(verbs, func(verb string) bool { return !slices.Contains(r.Verbs, verb) })
}

// collection returns the path of the objects in a namespace, or in all of them.
func (r resource) collection(namespace string) string {
	path := "/apis/" + r.Group + "/" + r.Version
	if r.Group == "" {
		path = "/api/" + r.Version
	}
	if r.Namespaced && namespace != "" {
		path += "/namespaces/" + namespace
	}
	return path + "/" + r.Name
}

// unconditionalUpdate reports whether the server takes a PUT without a
// resourceVersion. Discovery does not say, so unknown resources get one.
func (r resource) unconditionalUpdate() bool {
	switch r.Group {
	case "", "apps", "batch", "events.k8s.io", "discovery.k8s.io", "rbac.authorization.k8s.io":
		return true
	}
	return false
}

// catalog is what discovery lists: groups in the server's order of priority,
// and each group's preferred version first.
type catalog []resource

// discover also returns the groups that did not answer, such as a dead extension server's.
func discover(ctx context.Context, a *admin) (catalog, []string, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(
		&rest.Config{Host: a.conn.base.String(), QPS: -1, WarningHandler: rest.NoWarnings{}},
		&http.Client{Transport: transport.NewUserAgentRoundTripper(a.agent, a.conn.transport), Timeout: adminPatience},
	)
	if err != nil {
		return nil, nil, err
	}
	groups, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, fmt.Errorf("reading the server's discovery: %s", a.secrets.hide(err.Error()))
	}
	var silent []string
	for gv := range failed {
		silent = append(silent, gv.String())
	}
	slices.Sort(silent)

	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	var all catalog
	for _, group := range groups {
		others := slices.DeleteFunc(slices.Clone(group.Versions), func(v metav1.GroupVersionForDiscovery) bool {
			return v == group.PreferredVersion
		})
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, others...) {
			for _, r := range byVersion[version.GroupVersion] {
				if !strings.Contains(r.Name, "/") {
					r.Group, r.Version = group.Name, version.Version
					isStatus := func(part metav1.APIResource) bool { return part.Name == r.Name+"/status" }
					all = append(all, resource{r, slices.ContainsFunc(byVersion[version.GroupVersion], isStatus)})
				}
			}
		}
	}
	return all, silent, nil
}

// resolve finds a resource as kubectl does: by plural, singular, kind or short
// name, followed by a group or by a version and a group.
func (c catalog) resolve(typed string) (resource, bool) {
	name, qualifier, _ := strings.Cut(strings.ToLower(typed), ".")
	named := []func(resource) bool{
		func(r resource) bool {
			return name == r.Name || name == r.SingularName || name == strings.ToLower(r.Kind)
		},
		func(r resource) bool { return slices.Contains(r.ShortNames, name) },
	}
	qualified := []func(resource) bool{
		func(r resource) bool {
			return qualifier == "" || qualifier == r.Group || qualifier == r.Version+"."+r.Group ||
				r.Group == "" && qualifier == r.Version
		},
		func(r resource) bool { return strings.HasPrefix(r.Group, qualifier) },
	}
	for _, inGroup := range qualified {
		for _, hasName := range named {
			if r, ok := c.find(func(r resource) bool { return hasName(r) && inGroup(r) }); ok {
				return r, true
			}
		}
	}
	return resource{}, false
}

func (c catalog) find(match func(resource) bool) (resource, bool) {
	if i := slices.IndexFunc(c, match); i >= 0 {
		return c[i], true
	}
	return resource{}, false
}

// nearest returns the resource that typed is most likely a slip for, if any.
func (c catalog) nearest(typed string) (string, bool) {
	name, _, _ := strings.Cut(strings.ToLower(typed), ".")
	best, distance := "", len(name)/3+1
	for _, r := range c {
		if d := levenshtein.ComputeDistance(name, r.Name); d < distance {
			best, distance = r.String(), d
		}
	}
	return best, best != ""
}
