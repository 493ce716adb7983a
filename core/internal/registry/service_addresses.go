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

// address is a cluster IP or a node port.
type address struct {
	ip   string
	port int32
}

func addressesOf(obj Object) (all []address) {
	service, exists := obj.(*corev1.Service)
	if !exists {
		return nil
	}
	if ip := service.Spec.ClusterIP; ip != "" && ip != corev1.ClusterIPNone {
		all = append(all, address{ip: ip})
	}
	for _, port := range append(slices.Clip(service.Spec.Ports), corev1.ServicePort{NodePort: service.Spec.HealthCheckNodePort}) {
		if port.NodePort != 0 {
			all = append(all, address{port: port.NodePort})
		}
	}
	return all
}

// allocator hands out cluster IPs and node ports. The stored Services are its only record, so nothing can leak.
// Cores that share an etcd learn of each other's choices only when those are stored.
type allocator struct {
	mu sync.Mutex
	// stored counts what the Services held at revision, and reserved is what the writes under way have taken.
	revision int64
	stored   map[address]int
	reserved map[address]bool
}

func (a *allocator) count(service Object, change int) {
	for _, addr := range addressesOf(service) {
		if a.stored[addr] += change; a.stored[addr] == 0 {
			delete(a.stored, addr)
		}
	}
}

// catchUp reads the events since the last call, or every Service if those are gone.
func (a *allocator) catchUp(services *Resource) {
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
	a.revision, a.stored = snapshot.Revision, map[address]int{}
	for _, service := range snapshot.Range("", "") {
		a.count(service, 1)
	}
}

// allocateAddresses is a Kind.Allocate.
func allocateAddresses(services *Resource, obj, old Object) (release func(), err error) {
	a := &services.registry.allocator
	a.mu.Lock()
	defer a.mu.Unlock()
	a.catchUp(services)
	c := &claim{allocator: a, own: addressesOf(old)}
	if problem := c.complete(&as[*corev1.Service](obj).Spec); problem != nil {
		return nil, apierrors.NewInvalid(services.Kind.GroupKind(), obj.GetName(), field.ErrorList{problem})
	}
	for _, addr := range c.taken {
		a.reserved[addr] = true
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, addr := range c.taken {
			delete(a.reserved, addr)
		}
	}, nil
}

// claim is what one write takes, beside what its Service holds already.
type claim struct {
	*allocator
	own, taken []address
}

// take reports whether the Service may have addr. One port may serve it twice, for TCP and for UDP.
func (c *claim) take(addr address) bool {
	if slices.Contains(c.own, addr) || slices.Contains(c.taken, addr) {
		return true
	}
	free := c.stored[addr] == 0 && !c.reserved[addr]
	if free {
		c.taken = append(c.taken, addr)
	}
	return free
}

// takeAny searches a range from a random place, so that cores that share an etcd seldom choose alike.
func (c *claim) takeAny(size int, nth func(int) address) (address, bool) {
	first := rand.IntN(size)
	for i := range size {
		if addr := nth((first + i) % size); !slices.Contains(c.own, addr) && !slices.Contains(c.taken, addr) && c.take(addr) {
			return addr, true
		}
	}
	return address{}, false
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
		addr, found := c.takeAny(ipCount, func(n int) address {
			return address{ip: netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(firstIP+n)))).String()}
		})
		if spec.ClusterIP = addr.ip; !found {
			return field.Invalid(path, spec.ClusterIPs, "failed to allocate a serviceIP: range is full")
		}
	case spec.ClusterIP != corev1.ClusterIPNone && !c.take(address{ip: spec.ClusterIP}):
		return field.Invalid(path, []string{spec.ClusterIP}, "failed to allocate IP "+spec.ClusterIP+": provided IP is already allocated")
	}
	if len(spec.ClusterIPs) == 0 || spec.ClusterIPs[0] != spec.ClusterIP {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	return nil
}

func (c *claim) completePort(path *field.Path, port *int32) *field.Error {
	if *port != 0 {
		if c.take(address{port: *port}) {
			return nil
		}
		return field.Invalid(path, *port, "provided port is already allocated")
	}
	addr, found := c.takeAny(portCount, func(n int) address { return address{port: int32(firstPort + n)} })
	if *port = addr.port; !found {
		return field.Invalid(path, *port, "failed to allocate a nodePort: range is full")
	}
	return nil
}
