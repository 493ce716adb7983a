package registry

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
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

func hasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

func isReachableFromOutside(spec *corev1.ServiceSpec) bool {
	return hasNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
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

func defaultNode(node *corev1.Node) {
	if roundUp(node.Status.Capacity, node.Status.Allocatable); node.Status.Allocatable == nil {
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	}
	if len(node.Spec.PodCIDRs) > 0 {
		orDefault(&node.Spec.PodCIDR, node.Spec.PodCIDRs[0])
	} else if node.Spec.PodCIDR != "" {
		node.Spec.PodCIDRs = []string{node.Spec.PodCIDR}
	}
}

func defaultLimitRange(r *corev1.LimitRange) {
	each(r.Spec.Limits, func(limit *corev1.LimitRangeItem) {
		if limit.Type == corev1.LimitTypeContainer {
			fillFrom(&limit.Default, limit.Max)
			fillFrom(&limit.DefaultRequest, limit.Default)
			fillFrom(&limit.DefaultRequest, limit.Min)
		}
	})
}

func defaultRoleBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	orDefault(&role.APIGroup, rbacv1.GroupName)
	each(subjects, func(subject *rbacv1.Subject) {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			orDefault(&subject.APIGroup, rbacv1.GroupName)
		}
	})
}

func defaultPersistentVolume(v *corev1.PersistentVolume) {
	orDefault(&v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
	orDefault(&v.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	ifSet(v.Spec.HostPath, defaultHostPath)
}

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	orDefault(&claim.Status.Phase, corev1.ClaimPending)
	defaultClaimSpec(&claim.Spec)
}

func defaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	orDefault(&spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	roundUp(spec.Resources.Limits, spec.Resources.Requests)
}

func defaultStorageClass(c *storagev1.StorageClass) {
	orDefault(&c.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete))
	orDefault(&c.VolumeBindingMode, new(storagev1.VolumeBindingImmediate))
}

func defaultCSIDriver(d *storagev1.CSIDriver) {
	spec := &d.Spec
	orDefault(&spec.AttachRequired, new(true))
	for _, off := range []**bool{&spec.PodInfoOnMount, &spec.StorageCapacity, &spec.RequiresRepublish, &spec.SELinuxMount} {
		orDefault(off, new(false))
	}
	orDefault(&spec.FSGroupPolicy, new(storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy))
	orItems(&spec.VolumeLifecycleModes, storagev1.VolumeLifecyclePersistent)
}

func defaultDeviceClaim(claim *resourcev1.DeviceClaim) {
	one := func(mode *resourcev1.DeviceAllocationMode, count *int64) {
		if orDefault(mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
			orDefault(count, 1)
		}
	}
	for _, request := range claim.Requests {
		ifSet(request.Exactly, func(r *resourcev1.ExactDeviceRequest) { one(&r.AllocationMode, &r.Count) })
		each(request.FirstAvailable, func(r *resourcev1.DeviceSubRequest) { one(&r.AllocationMode, &r.Count) })
	}
}
