package defaults

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func defaultService(s *corev1.Service) {
	spec := &s.Spec
	orDefault(&spec.Type, corev1.ServiceTypeClusterIP)
	orDefault(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		orDefault(&spec.SessionAffinityConfig, &corev1.SessionAffinityConfig{})
		orDefault(&spec.SessionAffinityConfig.ClientIP, &corev1.ClientIPConfig{})
		orDefault(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, new(corev1.DefaultClientIPServiceAffinitySeconds))
	} else {
		spec.SessionAffinityConfig = nil
	}
	each(spec.Ports, func(port *corev1.ServicePort) {
		orDefault(&port.Protocol, corev1.ProtocolTCP)
		orDefault(&port.TargetPort, intstr.FromInt32(port.Port))
	})
	if spec.Type != corev1.ServiceTypeExternalName {
		orDefault(&spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
	}
	if isReachableFromOutside(spec) {
		orDefault(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		orDefault(&spec.AllocateLoadBalancerNodePorts, new(true))
		each(s.Status.LoadBalancer.Ingress, func(ingress *corev1.LoadBalancerIngress) {
			if ingress.IP != "" {
				orDefault(&ingress.IPMode, new(corev1.LoadBalancerIPModeVIP))
			}
		})
	}
}

// prepareService carries over what was allocated for the old version, and drops what the new type has no use for.
func prepareService(service, old *corev1.Service) {
	spec, was := &service.Spec, &corev1.ServiceSpec{}
	if old != nil {
		was = &old.Spec
	}
	if spec.Type == corev1.ServiceTypeExternalName {
		spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy, spec.InternalTrafficPolicy = "", nil, nil, nil, nil
	} else {
		prepareClusterIP(spec, was.ClusterIP)
	}
	spec.Ports = slices.Clone(spec.Ports) // they may be the old object's
	each(spec.Ports, func(port *corev1.ServicePort) {
		if !HasNodePorts(spec) {
			port.NodePort = 0
		} else if i := slices.IndexFunc(was.Ports, func(p corev1.ServicePort) bool { return p.Name == port.Name }); i >= 0 {
			orDefault(&port.NodePort, was.Ports[i].NodePort)
		}
	})
	if orDefault(&spec.HealthCheckNodePort, was.HealthCheckNodePort); !HasHealthCheck(spec) {
		spec.HealthCheckNodePort = 0
	}
	if !isReachableFromOutside(spec) {
		spec.ExternalTrafficPolicy = ""
	}
	if spec.Type != corev1.ServiceTypeLoadBalancer {
		spec.AllocateLoadBalancerNodePorts = nil
	}
}

// prepareClusterIP leaves the address empty if one has yet to be allocated.
func prepareClusterIP(spec *corev1.ServiceSpec, allocated string) {
	if len(spec.ClusterIPs) > 0 {
		allocated = spec.ClusterIPs[0]
	}
	orDefault(&spec.ClusterIP, allocated)
	// A headless Service with no selector may have endpoints of either family.
	if spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0 && spec.IPFamilyPolicy == nil {
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
		orItems(&spec.IPFamilies, corev1.IPv4Protocol, corev1.IPv6Protocol)
	}
	orDefault(&spec.IPFamilyPolicy, new(corev1.IPFamilyPolicySingleStack))
	orItems(&spec.IPFamilies, corev1.IPv4Protocol)
}

// HasHealthCheck reports whether a Service needs a node port for its load balancer's health check.
func HasHealthCheck(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeLoadBalancer && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// HasNodePorts reports whether a Service's type gives its ports node ports.
func HasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

func isReachableFromOutside(spec *corev1.ServiceSpec) bool {
	return HasNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
}

func defaultEndpoints(e *corev1.Endpoints) { //nolint:staticcheck // Deprecated, but still served.
	for _, subset := range e.Subsets {
		each(subset.Ports, func(port *corev1.EndpointPort) { orDefault(&port.Protocol, corev1.ProtocolTCP) })
	}
}

func defaultEndpointSlice(s *discoveryv1.EndpointSlice) {
	each(s.Ports, func(port *discoveryv1.EndpointPort) {
		orDefault(&port.Name, new(""))
		orDefault(&port.Protocol, new(corev1.ProtocolTCP))
	})
}

func defaultNetworkPolicy(p *networkingv1.NetworkPolicy) {
	defaultPort := func(port *networkingv1.NetworkPolicyPort) { orDefault(&port.Protocol, new(corev1.ProtocolTCP)) }
	for _, rule := range p.Spec.Ingress {
		each(rule.Ports, defaultPort)
	}
	for _, rule := range p.Spec.Egress {
		each(rule.Ports, defaultPort)
		orItems(&p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
	}
	orItems(&p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress)
}
