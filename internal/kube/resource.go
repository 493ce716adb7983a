package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/cpload/kubectl-cpload/internal/credentials"
)

// Resource is one version of a resource that the server offers.
type Resource struct {
	metav1.APIResource
	// Subresources names the parts of an object that have a path of their own.
	Subresources []string
}

// Known returns a resource that needs no discovery.
func Known(kind schema.GroupVersionKind, name string, namespaced bool) Resource {
	return Resource{APIResource: metav1.APIResource{Name: name, Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespaced: namespaced}}
}

// The resources that every run may use.
var (
	Namespaces = Known(corev1.SchemeGroupVersion.WithKind("Namespace"), "namespaces", false)
	Nodes      = Known(corev1.SchemeGroupVersion.WithKind("Node"), "nodes", false)
	Pods       = Known(corev1.SchemeGroupVersion.WithKind("Pod"), "pods", true)
	Leases     = Known(coordinationv1.SchemeGroupVersion.WithKind("Lease"), "leases", true)
)

// Place is a resource in one namespace, or in all of them.
type Place struct {
	Resource  Resource
	Namespace string
}

// In returns the resource's objects in a namespace. Empty means all.
func (r Resource) In(namespace string) Place { return Place{r, namespace} }

// Path returns that of the collection.
func (p Place) Path() string {
	r := p.Resource
	root := "/apis/"
	if r.Group == "" {
		root = "/api"
	}
	if r.Namespaced && p.Namespace != "" {
		return root + r.Group + "/" + r.Version + "/namespaces/" + p.Namespace + "/" + r.Name
	}
	return root + r.Group + "/" + r.Version + "/" + r.Name
}

// Is reports whether the two are the same resource, in any version.
func (r Resource) Is(other Resource) bool { return r.Name == other.Name && r.Group == other.Group }

// String gives the name that kubectl and RBAC errors use, such as deployments.apps.
func (r Resource) String() string {
	return schema.GroupResource{Group: r.Group, Resource: r.Name}.String()
}

// GVK returns the kind of its objects.
func (r Resource) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
}

// BuiltIn reports whether client-go knows the kind, and so can write it as protobuf.
func (r Resource) BuiltIn() bool { return scheme.Scheme.Recognizes(r.GVK()) }

// BuiltInGroup reports whether kube-apiserver serves an API group itself, and not from a definition or through another server.
func BuiltInGroup(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// IsReview reports whether a resource is a question about access or identity, which the server answers and never stores.
func IsReview(group, name string) bool {
	return (group == "authentication.k8s.io" || group == "authorization.k8s.io") && strings.HasSuffix(name, "reviews")
}

// IsReview is the function of that name, for r.
func (r Resource) IsReview() bool { return IsReview(r.Group, r.Name) }

// IsStream reports whether a request to a subresource lasts for as long as its caller likes.
func IsStream(subresource string) bool {
	return slices.Contains([]string{"log", "exec", "attach", "portforward", "proxy"}, subresource)
}

// Supports reports whether the server offers every one of the verbs.
func (r Resource) Supports(verbs ...string) bool {
	return !slices.ContainsFunc(verbs, func(verb string) bool { return !slices.Contains(r.Verbs, verb) })
}

// UnconditionalUpdate reports whether the server takes a PUT without a
// resourceVersion. Discovery does not say, so unknown resources get one.
func (r Resource) UnconditionalUpdate() bool {
	switch r.Group {
	case "", "apps", "batch", "events.k8s.io", "discovery.k8s.io", "rbac.authorization.k8s.io":
		return true
	}
	return false
}

// Catalog is what discovery lists: groups in the server's order of priority,
// and each group's preferred version first.
type Catalog []Resource

// Discover also returns the groups that did not answer, such as a dead extension server's.
func (c *Client) Discover(ctx context.Context) (Catalog, []string, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return nil, nil, err
	}
	var groups []*metav1.APIGroup
	var lists []*metav1.APIResourceList
	_ = Retry(ctx, func(ctx context.Context) error { // client-go has retried all else
		if groups, lists, err = client.ServerGroupsAndResourcesWithContext(ctx); errors.Is(err, ErrGateway) {
			return err
		}
		return nil
	})
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, fmt.Errorf("reading the server's discovery: %w", credentials.HideIn(err))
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
	var all Catalog
	for _, group := range groups {
		others := slices.DeleteFunc(slices.Clone(group.Versions), func(v metav1.GroupVersionForDiscovery) bool {
			return v == group.PreferredVersion
		})
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, others...) {
			for _, r := range byVersion[version.GroupVersion] {
				if !strings.Contains(r.Name, "/") {
					r.Group, r.Version = group.Name, version.Version
					all = append(all, Resource{r, subresources(byVersion[version.GroupVersion], r.Name)})
				}
			}
		}
	}
	return all, silent, nil
}

func subresources(listed []metav1.APIResource, of string) (names []string) {
	for _, r := range listed {
		if name, is := strings.CutPrefix(r.Name, of+"/"); is {
			names = append(names, name)
		}
	}
	return names
}

// Resolve finds a resource as kubectl does: by plural, singular, kind or short
// name, followed by a group or by a version and a group.
func (c Catalog) Resolve(typed string) (Resource, bool) {
	name, qualifier, _ := strings.Cut(strings.ToLower(typed), ".")
	named := []func(Resource) bool{
		func(r Resource) bool {
			return name == r.Name || name == r.SingularName || name == strings.ToLower(r.Kind)
		},
		func(r Resource) bool { return slices.Contains(r.ShortNames, name) },
	}
	qualified := []func(Resource) bool{
		func(r Resource) bool {
			return qualifier == "" || qualifier == r.Group || qualifier == r.Version+"."+r.Group ||
				r.Group == "" && qualifier == r.Version
		},
		func(r Resource) bool { return strings.HasPrefix(r.Group, qualifier) },
	}
	for _, inGroup := range qualified {
		for _, hasName := range named {
			if r, ok := c.Find(func(r Resource) bool { return hasName(r) && inGroup(r) }); ok {
				return r, true
			}
		}
	}
	return Resource{}, false
}

// Find returns the first resource that matches.
func (c Catalog) Find(match func(Resource) bool) (Resource, bool) {
	if i := slices.IndexFunc(c, match); i >= 0 {
		return c[i], true
	}
	return Resource{}, false
}

// Nearest returns the resource that typed is most likely a slip for, if any.
func (c Catalog) Nearest(typed string) (string, bool) {
	name, _, _ := strings.Cut(strings.ToLower(typed), ".")
	best, distance := "", len(name)/3+1
	for _, r := range c {
		if d := levenshtein.ComputeDistance(name, r.Name); d < distance {
			best, distance = r.String(), d
		}
	}
	return best, best != ""
}
