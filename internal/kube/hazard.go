package kube

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Hazard says how making this object, given as JSON, could harm a cluster, or
// returns "". Built-in kinds are harmless only if they are known to be.
func Hazard(r Resource, manifest []byte) string {
	object := gjson.ParseBytes(manifest)
	switch r.Group {
	case "rbac.authorization.k8s.io":
		return "writes to RBAC change who may do what"
	case "admissionregistration.k8s.io":
		return "webhooks and admission policies act on everyone's requests"
	case "flowcontrol.apiserver.k8s.io":
		return "flow control objects act on everyone's requests"
	case "apiregistration.k8s.io", "apiextensions.k8s.io":
		return "APIServices and CustomResourceDefinitions change the API itself"
	}
	if object.Get("metadata.finalizers.0").Exists() {
		return "its finalizers could keep clean-up from removing the objects"
	}
	switch r.String() {
	case "configmaps", "events", "events.events.k8s.io", "leases.coordination.k8s.io", "namespaces",
		"serviceaccounts", "podtemplates", "controllerrevisions.apps", "endpoints":
		return ""
	case "nodes":
		return "a Node attracts real pods"
	case "secrets":
		kind := object.Get("type").Str
		return unless(!strings.Contains(kind, "service-account-token") && !strings.Contains(kind, "bootstrap.kubernetes.io"),
			"a Secret of this type is a credential for the cluster")
	case "pods":
		return podHazard(object.Get("spec"))
	case "deployments.apps", "replicasets.apps", "statefulsets.apps", "replicationcontrollers":
		return unless(object.Get("spec.replicas").Raw == "0", "it would run containers; set spec.replicas to 0")
	case "daemonsets.apps":
		return unless(object.Get("spec.template.spec.nodeSelector.cpload/never").Exists(),
			`it would run containers; add the nodeSelector cpload/never: "true"`)
	case "jobs.batch", "cronjobs.batch":
		if object.Get("spec.manualSelector").Bool() || object.Get("spec.jobTemplate.spec.manualSelector").Bool() {
			return "with manualSelector it could adopt and delete other pods"
		}
		return unless(object.Get("spec.suspend").Type == gjson.True, "it would run containers; set spec.suspend to true")
	case "services":
		kind := object.Get("spec.type").Str
		addressless := kind == "ExternalName" || object.Get("spec.clusterIP").Str == "None"
		return unless(addressless && kind != "LoadBalancer" && kind != "NodePort" && !object.Get("spec.externalIPs.0").Exists(),
			"it would use up addresses, open ports on nodes or provision a load balancer; set spec.clusterIP to None")
	case "endpointslices.discovery.k8s.io":
		return unless(object.Get(`metadata.labels.kubernetes\.io/service-name`).Str == "", "it would take a Service's traffic")
	}
	if r.BuiltIn() || strings.HasSuffix(r.Group, ".k8s.io") || strings.HasSuffix(r.Group, ".x-k8s.io") {
		return "objects of this kind can provision resources or affect other workloads"
	}
	return unless(!holdsContainers(object), "its template holds containers, which its controller could run")
}

func podHazard(spec gjson.Result) string {
	if !spec.Get("schedulingGates.0").Exists() || spec.Get("nodeName").Str != "" {
		return "it could run a container or make an autoscaler add nodes; give it a scheduling gate and no nodeName"
	}
	provisions := spec.Get("volumes.#(ephemeral)").Exists() || spec.Get("resourceClaims.0").Exists()
	return unless(!provisions, "its ephemeral volumes or resource claims would be provisioned")
}

func holdsContainers(value gjson.Result) bool {
	found := false
	if value.IsObject() || value.IsArray() {
		value.ForEach(func(key, inner gjson.Result) bool {
			found = key.Str == "containers" || holdsContainers(inner)
			return !found
		})
	}
	return found
}

func unless(harmless bool, reason string) string {
	if harmless {
		return ""
	}
	return reason
}
