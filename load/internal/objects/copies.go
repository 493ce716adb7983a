package objects

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// allocated has the fields that a cluster fills in for one object, and that a second would be refused for or would share with it.
var allocated = map[string][]string{
	"pods":                   {"spec.nodeName", "spec.priority", "spec.preemptionPolicy", "spec.overhead", "spec.ephemeralContainers"},
	"services":               {"spec.healthCheckNodePort", "spec.loadBalancerIP", "spec.externalIPs"},
	"serviceaccounts":        {"secrets"},
	"persistentvolumeclaims": {"spec.volumeName"},
	"persistentvolumes":      {"spec.claimRef"},
	"nodes":                  {"spec.podCIDR", "spec.podCIDRs", "spec.providerID"},
}

// dropAllocated takes from the copy of a stored object what the cluster gave to the original.
func (s *Spec) dropAllocated(d *draft) {
	d.remove(allocated[s.Type.String()]...)
	switch s.Type.String() {
	case "services":
		if d.get("spec.clusterIP").Str != corev1.ClusterIPNone {
			d.remove("spec.clusterIP", "spec.clusterIPs")
		}
		for i := range d.get("spec.ports").Array() {
			d.remove(index("spec.ports", i) + ".nodePort")
		}
	case "persistentvolumes": // it names the original's disk, which no claim may get and no reclaiming may wipe
		d.put("spec.claimRef.namespace", variable(ownName))
		d.put("spec.claimRef.name", variable(ownName))
		d.put("spec.persistentVolumeReclaimPolicy", string(corev1.PersistentVolumeReclaimRetain))
	}
	finalizers := d.get("metadata.finalizers").Array()
	for i := len(finalizers) - 1; i >= 0; i-- {
		if domain, _, _ := strings.Cut(finalizers[i].Str, "/"); strings.HasSuffix("."+domain, ".kubernetes.io") {
			d.remove(index("metadata.finalizers", i)) // Kubernetes adds its own where they are due
		}
	}
}
