package importer

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SafeToGenerate reports whether a run can make objects of a resource without a template, on a
// cluster or on the core, such that nothing acts on them. An imported profile writes to no others.
func SafeToGenerate(r schema.GroupResource) bool {
	return slices.Contains([]string{
		"configmaps", "secrets", "pods", "podtemplates", "events", "namespaces",
		"serviceaccounts", "services", "endpoints", "replicationcontrollers",
		"deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps", "controllerrevisions.apps",
		"jobs.batch", "cronjobs.batch", "leases.coordination.k8s.io", "endpointslices.discovery.k8s.io", "events.events.k8s.io",
	}, r.String())
}
