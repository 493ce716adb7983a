package registry

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// UnresolvedError says why a Service leads nowhere.
type UnresolvedError struct {
	// Reason is the word that kube-apiserver puts in an APIService's Available condition.
	Reason  string
	message string
}

func (e *UnresolvedError) Error() string { return e.message }

// ResolveEndpoint returns where a port of a stored Service is served: at its
// external name, or else at a random ready address of its EndpointSlices or,
// failing those, its Endpoints. Nothing routes a cluster IP, so none is used.
func (r *Registry) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	key := cacheKey(namespace, name)
	stored, ok := r.cache.Snapshot("services").Get(key)
	if !ok {
		return nil, &UnresolvedError{"ServiceNotFound", fmt.Sprintf("service/%s in %q is not present", name, namespace)}
	}
	spec := as[*corev1.Service](stored).Spec
	if spec.Type == corev1.ServiceTypeExternalName {
		if spec.ExternalName == "" {
			return nil, &UnresolvedError{"MissingEndpoints", fmt.Sprintf("service/%s in %q has no spec.externalName", name, namespace)}
		}
		return &url.URL{Scheme: "https", Host: hostPort(spec.ExternalName, port)}, nil
	}
	i := slices.IndexFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
	if i < 0 {
		return nil, &UnresolvedError{"ServicePortError", fmt.Sprintf("service/%s in %q is not listening on port %d", name, namespace, port)}
	}
	portName := spec.Ports[i].Name
	hosts := r.sliceHosts(namespace, name, portName)
	if len(hosts) == 0 {
		hosts = r.endpointsHosts(key, portName)
	}
	if len(hosts) == 0 {
		return nil, &UnresolvedError{"MissingEndpoints", fmt.Sprintf(
			"service/%s in %q has no ready address with port name %q: create an EndpointSlice for it, as the core makes none", name, namespace, portName)}
	}
	return &url.URL{Scheme: "https", Host: hosts[rand.IntN(len(hosts))]}, nil
}

func (r *Registry) sliceHosts(namespace, service, portName string) (hosts []string) {
	for _, obj := range r.cache.Snapshot("endpointslices.discovery.k8s.io").Range(cacheKey(namespace, ""), "") {
		if obj.GetLabels()[discoveryv1.LabelServiceName] != service {
			continue
		}
		slice := as[*discoveryv1.EndpointSlice](obj)
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return p.Port != nil && (p.Name == nil && portName == "" || p.Name != nil && *p.Name == portName)
		})
		for _, endpoint := range slice.Endpoints {
			if ready := endpoint.Conditions.Ready; i >= 0 && len(endpoint.Addresses) > 0 && (ready == nil || *ready) {
				hosts = append(hosts, hostPort(endpoint.Addresses[0], *slice.Ports[i].Port))
			}
		}
	}
	return hosts
}

func (r *Registry) endpointsHosts(key, portName string) (hosts []string) {
	obj, ok := r.cache.Snapshot("endpoints").Get(key)
	if !ok {
		return nil
	}
	for _, subset := range as[*corev1.Endpoints](obj).Subsets { //nolint:staticcheck // Deprecated, but still served.
		if i := slices.IndexFunc(subset.Ports, func(p corev1.EndpointPort) bool { return p.Name == portName }); i >= 0 {
			for _, address := range subset.Addresses {
				hosts = append(hosts, hostPort(address.IP, subset.Ports[i].Port))
			}
		}
	}
	return hosts
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
