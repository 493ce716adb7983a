package kube

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// Never is the scheduling gate that nobody lifts, and the node label that no node has.
	Never = "cpload/never"
	// NoScheduler is the name of a scheduler that does not exist.
	NoScheduler = "cpload-none"
	// QueueKey is the label, and was once the annotation, that hands a workload to Kueue.
	QueueKey = "kueue.x-k8s.io/queue-name"
)

// unsafe says why no object of a group, or of a resource, is harmless.
var unsafe = map[string]string{
	"rbac.authorization.k8s.io":    "writes to RBAC change who may do what",
	"admissionregistration.k8s.io": "webhooks and admission policies act on everyone's requests",
	"flowcontrol.apiserver.k8s.io": "flow control objects act on everyone's requests",
	"apiregistration.k8s.io":       "APIServices change the API itself",
	"apiextensions.k8s.io":         "CustomResourceDefinitions change the API itself",

	"nodes":                                "a Node attracts real pods",
	"persistentvolumeclaims":               "a claim provisions or binds storage",
	"resourcequotas":                       "a quota limits everyone in its namespace",
	"limitranges":                          "a limit range acts on everyone's pods in its namespace",
	"poddisruptionbudgets.policy":          "a disruption budget can block the eviction of the pods that it selects",
	"horizontalpodautoscalers.autoscaling": "an autoscaler scales the workload that it names",
	"networkpolicies.networking.k8s.io":    "a network policy can cut off the pods that it selects",
}

// Hazard says how making this object, given as JSON, could harm a cluster, or
// returns "". Built-in kinds are harmless only if they are known to be.
func Hazard(r Resource, manifest []byte) string {
	object := gjson.ParseBytes(manifest)
	kind, known := kinds[r.String()]
	reason := cmp.Or(unsafe[r.Group], unsafe[r.String()])
	switch {
	case kind.hazard != nil:
		reason = kind.hazard(object)
	case r.Custom():
		reason = customHazard(r, object)
	case !known:
		reason = cmp.Or(reason, "objects of this kind can provision resources or affect other workloads")
	}
	queued := object.Get("metadata.labels."+gjson.Escape(QueueKey)).Exists() || object.Get("metadata.annotations."+gjson.Escape(QueueKey)).Exists()
	return cmp.Or(reason,
		unless(!queued, "it names a queue, so Kueue would start it, and containers would run"),
		unless(!object.Get("metadata.finalizers.0").Exists(), "its finalizers could keep clean-up from removing the objects"))
}

func secretHazard(secret gjson.Result) string {
	kind := secret.Get("type").Str
	return unless(!strings.Contains(kind, "service-account-token") && !strings.Contains(kind, "bootstrap.kubernetes.io"),
		"a Secret of this type is a credential for the cluster")
}

func podHazard(pod gjson.Result) string {
	spec := pod.Get("spec")
	// Whoever owns another gate may lift it. A server before 1.27 drops them all.
	held := spec.Get(`schedulingGates.#(name=="`+Never+`")`).Exists() || spec.Get("schedulerName").Str == NoScheduler
	switch {
	case !held || spec.Get("nodeName").Str != "":
		return "it would run containers, or make an autoscaler add nodes; give it the scheduling gate " + Never + " and no nodeName"
	case pod.Get(`status.conditions.#(reason=="Unschedulable")`).Exists():
		return "an autoscaler adds nodes for a pod whose status says that it is unschedulable"
	}
	return unless(!spec.Get("volumes.#(ephemeral)").Exists() && !spec.Get("resourceClaims.0").Exists(),
		"its ephemeral volumes or resource claims would be provisioned")
}

func replicasHazard(workload gjson.Result) string {
	return unless(workload.Get("spec.replicas").Raw == "0", "it would run containers; set spec.replicas to 0")
}

func daemonHazard(set gjson.Result) string {
	return unless(set.Get("spec.template.spec.nodeSelector."+Never).Exists(), `it would run containers; add the nodeSelector `+Never+`: "true"`)
}

// jobHazard takes a Job or a CronJob.
func jobHazard(object gjson.Result) string {
	job := object.Get("spec")
	if inner := job.Get("jobTemplate.spec"); inner.Exists() {
		job = inner
	}
	switch manager := job.Get("managedBy").Str; {
	case object.Get("spec.suspend").Type != gjson.True:
		return "it would run containers; set spec.suspend to true"
	case job.Get("manualSelector").Bool():
		return "with manualSelector it could adopt and delete other pods"
	case manager != "" && manager != "kubernetes.io/job-controller":
		return "with managedBy another controller could run its containers"
	}
	return ""
}

func serviceHazard(service gjson.Result) string {
	kind := service.Get("spec.type").Str
	addressless := kind == "ExternalName" || service.Get("spec.clusterIP").Str == "None"
	return unless(addressless && kind != "LoadBalancer" && kind != "NodePort" && !service.Get("spec.externalIPs.0").Exists(),
		"it would use up addresses, open ports on nodes or provision a load balancer; set spec.clusterIP to None")
}

func sliceHazard(slice gjson.Result) string {
	for key := range slice.Get("metadata.labels").Map() {
		if strings.HasSuffix(key, "kubernetes.io/service-name") { // a multi-cluster Service has a label of its own
			return "it would take a Service's traffic"
		}
	}
	return ""
}

func namespaceHazard(namespace gjson.Result) string {
	return unless(!namespace.Get(`spec.finalizers.#(!="kubernetes")`).Exists(), "its finalizers could keep it from ever going away")
}

func unless(harmless bool, reason string) string {
	if harmless {
		return ""
	}
	return reason
}
