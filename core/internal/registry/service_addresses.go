package registry

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
	"github.com/cpload/kubectl-cpload/core/internal/defaults"
)

// The ranges from which a Service gets what it does not name itself. Nothing routes them.
const (
	apiServerIP          = "10.0.0.1"
	firstIP, ipCount     = 10<<24 | 256, 1<<20 - 257 // 10.0.0.0/12, less the addresses that people choose by hand
	firstPort, portCount = 30000, 2768
)

// CompleteServices makes the Service default/kubernetes, and completes the Services that were stored without an address.
// A store that is over its quota refuses the writes. The core must start all the same, and the next start tries again.
func (r *Registry) CompleteServices(ctx context.Context) {
	services := r.resources["services"]
	_ = services.Add(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kubernetes", Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"}},
		Spec:       corev1.ServiceSpec{ClusterIP: apiServerIP, Ports: []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(6443)}}},
	})
	for _, obj := range services.Cached().Range("", "") {
		if spec := &as[*corev1.Service](obj).Spec; len(spec.ClusterIPs) == 0 && spec.Type != corev1.ServiceTypeExternalName {
			_, _, _ = services.Update(request.WithNamespace(ctx, obj.GetNamespace()), obj.GetName(), rest.DefaultUpdatedObjectInfo(obj.DeepCopyObject()),
				rest.ValidateAllObjectFunc, rest.ValidateAllObjectUpdateFunc, false, &metav1.UpdateOptions{})
		}
	}
}

// holding is a cluster IP or a node port.
type holding struct {
	ip   string
	port int32
}

func holdingsOf(obj Object) (all []holding) {
	service, exists := obj.(*corev1.Service)
	if !exists {
		return nil
	}
	if ip := service.Spec.ClusterIP; ip != "" && ip != corev1.ClusterIPNone {
		all = append(all, holding{ip: ip})
	}
	for _, port := range append(slices.Clip(service.Spec.Ports), corev1.ServicePort{NodePort: service.Spec.HealthCheckNodePort}) {
		if port.NodePort != 0 {
			all = append(all, holding{port: port.NodePort})
		}
	}
	return all
}

// addresses hands out cluster IPs and node ports. The stored Services are its only record, so nothing can leak.
// Cores that share an etcd learn of each other's choices only when those are stored.
type addresses struct {
	mu sync.Mutex
	// stored counts what the Services held at revision, and reserved is what the writes under way have taken.
	revision int64
	stored   map[holding]int
	reserved map[holding]bool
}

func (a *addresses) count(service Object, change int) {
	for _, h := range holdingsOf(service) {
		if a.stored[h] += change; a.stored[h] == 0 {
			delete(a.stored, h)
		}
	}
}

// catchUp reads the events since the last call, or every Service if those are gone.
func (a *addresses) catchUp(services *Resource) {
	if cursor, err := services.registry.cache.Watch(services.name, cache.Filter[Object]{}, a.revision); err == nil {
		defer cursor.Stop()
		if events, head, err := cursor.Drain(nil); err == nil && a.stored != nil {
			for _, event := range events {
				a.count(event.Previous, -1)
				a.count(event.Object, 1)
			}
			a.revision = head
			return
		}
	}
	snapshot := services.Cached()
	a.revision, a.stored = snapshot.Revision, map[holding]int{}
	for _, service := range snapshot.Range("", "") {
		a.count(service, 1)
	}
}

// allocateAddresses is a Kind.Allocate.
func allocateAddresses(services *Resource, obj, old Object) (release func(), err error) {
	a := &services.registry.addresses
	a.mu.Lock()
	defer a.mu.Unlock()
	a.catchUp(services)
	c := &claim{addresses: a, own: holdingsOf(old)}
	if problem := c.complete(&as[*corev1.Service](obj).Spec); problem != nil {
		return nil, apierrors.NewInvalid(services.Kind.GroupKind(), obj.GetName(), field.ErrorList{problem})
	}
	for _, h := range c.taken {
		a.reserved[h] = true
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, h := range c.taken {
			delete(a.reserved, h)
		}
	}, nil
}

// claim is what one write takes, beside what its Service holds already.
type claim struct {
	*addresses
	own, taken []holding
}

// take reports whether the Service may have h. One port may serve it twice, for TCP and for UDP.
func (c *claim) take(h holding) bool {
	if slices.Contains(c.own, h) || slices.Contains(c.taken, h) {
		return true
	}
	free := c.stored[h] == 0 && !c.reserved[h]
	if free {
		c.taken = append(c.taken, h)
	}
	return free
}

// takeAny searches a range from a random place, so that cores that share an etcd seldom choose alike.
func (c *claim) takeAny(size int, nth func(int) holding) (holding, bool) {
	first := rand.IntN(size)
	for i := range size {
		if h := nth((first + i) % size); !slices.Contains(c.own, h) && !slices.Contains(c.taken, h) && c.take(h) {
			return h, true
		}
	}
	return holding{}, false
}

func (c *claim) complete(spec *corev1.ServiceSpec) *field.Error {
	if spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	problem := c.completeIP(spec)
	allocates := defaults.HasNodePorts(spec) && (spec.AllocateLoadBalancerNodePorts == nil || *spec.AllocateLoadBalancerNodePorts)
	for i := range spec.Ports {
		if port := &spec.Ports[i].NodePort; problem == nil && (allocates || *port != 0) {
			problem = c.completePort(field.NewPath("spec", "ports").Index(i).Child("nodePort"), port)
		}
	}
	if problem == nil && defaults.HasHealthCheck(spec) {
		problem = c.completePort(field.NewPath("spec", "healthCheckNodePort"), &spec.HealthCheckNodePort)
	}
	return problem
}

func (c *claim) completeIP(spec *corev1.ServiceSpec) *field.Error {
	path := field.NewPath("spec", "clusterIPs")
	switch {
	case spec.ClusterIP == "":
		h, found := c.takeAny(ipCount, func(n int) holding {
			return holding{ip: netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(firstIP+n)))).String()}
		})
		if spec.ClusterIP = h.ip; !found {
			return field.Invalid(path, spec.ClusterIPs, "failed to allocate a serviceIP: range is full")
		}
	case spec.ClusterIP != corev1.ClusterIPNone && !c.take(holding{ip: spec.ClusterIP}):
		return field.Invalid(path, []string{spec.ClusterIP}, "failed to allocate IP "+spec.ClusterIP+": provided IP is already allocated")
	}
	if len(spec.ClusterIPs) == 0 || spec.ClusterIPs[0] != spec.ClusterIP {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	return nil
}

func (c *claim) completePort(path *field.Path, port *int32) *field.Error {
	if *port != 0 {
		if c.take(holding{port: *port}) {
			return nil
		}
		return field.Invalid(path, *port, "provided port is already allocated")
	}
	h, found := c.takeAny(portCount, func(n int) holding { return holding{port: int32(firstPort + n)} })
	if *port = h.port; !found {
		return field.Invalid(path, *port, "failed to allocate a nodePort: range is full")
	}
	return nil
}
