package kube

import (
	"strings"

	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kind is what is known of a built-in resource whose objects can be made harmless.
type kind struct {
	// hazard says why one object is not harmless, or returns "". Nil means that all are.
	hazard func(object gjson.Result) string
	// answered says that a cluster's controllers answer a write to one with writes of their own.
	answered bool
	// dependents are what they make for one, and remove after it. Their names begin with its name.
	dependents []Dependent
}

// Dependent is a resource whose objects a controller makes, and a label that each of them has, if there is one.
type Dependent struct {
	Resource
	Label string
}

// These are, with Pods, what Kubernetes' own controllers adopt by label.
var (
	ReplicaSets         = Known(appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), "replicasets", true)
	ControllerRevisions = Known(appsv1.SchemeGroupVersion.WithKind("ControllerRevision"), "controllerrevisions", true)
)

// These are what they make for a Service and for a CronJob.
var (
	Endpoints      = Known(corev1.SchemeGroupVersion.WithKind("Endpoints"), "endpoints", true)
	EndpointSlices = Known(discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"), "endpointslices", true)
	Jobs           = Known(batchv1.SchemeGroupVersion.WithKind("Job"), "jobs", true)
)

var (
	ownPods      = Dependent{Pods, OwnerLabel}
	ownRevisions = Dependent{ControllerRevisions, OwnerLabel}
	jobPods      = Dependent{Pods, batchv1.JobNameLabel}
)

// kinds is the one list of the built-in resources that a run may make without --allow-unsafe.
var kinds = map[string]kind{
	"configmaps":                 {},
	"controllerrevisions.apps":   {},
	"endpoints":                  {},
	"events":                     {},
	"events.events.k8s.io":       {},
	"leases.coordination.k8s.io": {},
	"podtemplates":               {},
	"serviceaccounts":            {},
	"secrets":                    {hazard: secretHazard},
	"pods":                       {hazard: podHazard},

	"endpointslices.discovery.k8s.io": {hazard: sliceHazard},

	"namespaces":             {namespaceHazard, true, nil},
	"services":               {serviceHazard, true, []Dependent{{EndpointSlices, RunIDLabel}, {Endpoints, RunIDLabel}}},
	"deployments.apps":       {replicasHazard, true, []Dependent{{ReplicaSets, OwnerLabel}, ownPods}},
	"replicasets.apps":       {replicasHazard, true, []Dependent{ownPods}},
	"replicationcontrollers": {replicasHazard, true, []Dependent{ownPods}},
	"statefulsets.apps":      {replicasHazard, true, []Dependent{ownRevisions, ownPods}},
	"daemonsets.apps":        {daemonHazard, true, []Dependent{ownRevisions, ownPods}},
	"jobs.batch":             {jobHazard, true, []Dependent{jobPods}},
	"cronjobs.batch":         {jobHazard, false, []Dependent{{Jobs, ""}, jobPods}},
}

// Generable reports whether objects of a resource can be made so that nothing runs and nobody else is affected.
func Generable(r schema.GroupResource) bool {
	_, known := kinds[r.String()]
	return known
}

// Answered reports whether a cluster's controllers answer writes to the resource with writes of their own.
func (r Resource) Answered() bool { return kinds[r.String()].answered }

// Dependents returns what a cluster's controllers make for the resource's objects.
func (r Resource) Dependents() []Dependent { return kinds[r.String()].dependents }

// Custom reports whether the resource is somebody's own, and not the Kubernetes project's.
func (r Resource) Custom() bool {
	return !r.BuiltIn() && !strings.HasSuffix(r.Group, ".k8s.io") && !strings.HasSuffix(r.Group, ".x-k8s.io")
}

// Revisions returns the resource in which a controller records each pod template that a workload has had, if it does.
func (r Resource) Revisions() (Resource, bool) {
	for _, dependent := range r.Dependents() {
		if dependent.Is(ReplicaSets) || dependent.Is(ControllerRevisions) {
			return dependent.Resource, true
		}
	}
	return Resource{}, false
}
