package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/cpload/kubectl-cpload/core/internal/dotted"
)

// Change returns the fields that an update of a resource, named like "jobs.batch", changes though it may not.
func Change(resource string, obj, old runtime.Object) (errs field.ErrorList) {
	for _, refuse := range immutable[resource] {
		if err := refuse(obj, old); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// rule refuses a change to a field of a stored object, or returns nil.
type rule func(obj, old runtime.Object) *field.Error

// immutable has the rules of each resource. They cover the fields on which controllers rely, not all that kube-apiserver guards.
var immutable = map[string][]rule{
	"configmaps":                      whenImmutable("Immutable", "Data", "BinaryData"),
	"secrets":                         append([]rule{fixed("Type")}, whenImmutable("Immutable", "Data")...),
	"pods":                            {podSpecIsFixed, gatesAreOnlyRemoved},
	"services":                        {clusterIPIsFixed},
	"persistentvolumeclaims":          {claimSpecIsFixed},
	"deployments.apps":                {fixed("Spec.Selector")},
	"replicasets.apps":                {fixed("Spec.Selector")},
	"daemonsets.apps":                 {fixed("Spec.Selector")},
	"statefulsets.apps":               {statefulSetSpecIsFixed},
	"controllerrevisions.apps":        {fixed("Data")},
	"jobs.batch":                      {jobCompletionsAreFixed, fixed("Spec.Selector"), jobTemplateIsFixed, fixed("Spec.CompletionMode")},
	"endpointslices.discovery.k8s.io": {fixed("AddressType")},

	"rolebindings.rbac.authorization.k8s.io":        {invalid("RoleRef", "cannot change roleRef")},
	"clusterrolebindings.rbac.authorization.k8s.io": {invalid("RoleRef", "cannot change roleRef")},
	"priorityclasses.scheduling.k8s.io":             {forbidden("Value", "may not be changed in an update.")},
	"storageclasses.storage.k8s.io": {
		forbidden("Parameters", "updates to parameters are forbidden."), forbidden("Provisioner", "updates to provisioner are forbidden."),
		forbidden("ReclaimPolicy", "updates to reclaimPolicy are forbidden."), fixed("VolumeBindingMode"),
	},
}

// jsonPath turns a path of Go fields, such as Spec.Selector, into that of an error.
func jsonPath(goPath string) (path *field.Path) {
	for name := range strings.SplitSeq(goPath, ".") {
		path = path.Child(strings.ToLower(name[:1]) + name[1:])
	}
	return path
}

func fixed(path string) rule { return invalid(path, "field is immutable") }

// invalid lets a missing value be filled in, since the core stores objects that lack one.
func invalid(path, reason string) rule {
	return func(obj, old runtime.Object) *field.Error {
		if dotted.Field(old, path).IsZero() || !dotted.Differ(obj, old, path) {
			return nil
		}
		return field.Invalid(jsonPath(path), dotted.Field(obj, path).Interface(), reason)
	}
}

// forbidden does not quote the value, which may be a Secret's.
func forbidden(path, reason string) rule {
	return func(obj, old runtime.Object) *field.Error {
		if !dotted.Differ(obj, old, path) {
			return nil
		}
		return field.Forbidden(jsonPath(path), reason)
	}
}

func whenImmutable(paths ...string) (rules []rule) {
	for _, path := range paths {
		refuse := forbidden(path, "field is immutable when `immutable` is set")
		rules = append(rules, func(obj, old runtime.Object) *field.Error {
			if set, _ := dotted.Value(old, "Immutable").(bool); !set {
				return nil
			}
			return refuse(obj, old)
		})
	}
	return rules
}

// takePlacement copies what may change for as long as a pod waits to be scheduled.
func takePlacement(to, from *corev1.PodSpec) {
	to.NodeSelector, to.Affinity = from.NodeSelector, from.Affinity
}

func podSpecIsFixed(obj, old runtime.Object) *field.Error {
	pod, was := obj.(*corev1.Pod), &old.(*corev1.Pod).Spec
	if equality.Semantic.DeepEqual(&pod.Spec, was) {
		return nil
	}
	rest := pod.Spec.DeepCopy()
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = was.ActiveDeadlineSeconds, was.Tolerations, was.SchedulingGates
	for _, pair := range [][2][]corev1.Container{{rest.Containers, was.Containers}, {rest.InitContainers, was.InitContainers}} {
		for i := range min(len(pair[0]), len(pair[1])) {
			pair[0][i].Image = pair[1][i].Image
		}
	}
	if len(was.SchedulingGates) > 0 {
		takePlacement(rest, was)
	}
	if equality.Semantic.DeepEqual(rest, was) {
		return nil
	}
	return field.Forbidden(field.NewPath("spec"), "pod updates may not change fields other than "+
		"`spec.containers[*].image`,`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations`")
}

func gatesAreOnlyRemoved(obj, old runtime.Object) *field.Error {
	for i, gate := range obj.(*corev1.Pod).Spec.SchedulingGates {
		if !slices.Contains(old.(*corev1.Pod).Spec.SchedulingGates, gate) {
			return field.Forbidden(jsonPath("Spec.SchedulingGates").Index(i).Child("name"),
				fmt.Sprintf("only deletion is allowed, but found new scheduling gate '%s'", gate.Name))
		}
	}
	return nil
}

func clusterIPIsFixed(obj, old runtime.Object) *field.Error {
	spec, was := &obj.(*corev1.Service).Spec, old.(*corev1.Service).Spec.ClusterIP
	if was == "" || spec.ClusterIP == was || spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	return field.Invalid(jsonPath("Spec.ClusterIPs").Index(0), []string{spec.ClusterIP}, "may not change once set")
}

func claimSpecIsFixed(obj, old runtime.Object) *field.Error {
	rest, was := obj.(*corev1.PersistentVolumeClaim).Spec, old.(*corev1.PersistentVolumeClaim).Spec
	rest.Resources.Requests, rest.VolumeAttributesClassName = was.Resources.Requests, was.VolumeAttributesClassName
	was.VolumeName, was.StorageClassName = cmp.Or(was.VolumeName, rest.VolumeName), cmp.Or(was.StorageClassName, rest.StorageClassName)
	if equality.Semantic.DeepEqual(rest, was) {
		return nil
	}
	return field.Forbidden(field.NewPath("spec"), "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
}

func statefulSetSpecIsFixed(obj, old runtime.Object) *field.Error {
	if !dotted.Differ(obj, old, "Spec.Selector", "Spec.ServiceName", "Spec.PodManagementPolicy", "Spec.VolumeClaimTemplates") {
		return nil
	}
	return field.Forbidden(field.NewPath("spec"), "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', "+
		"'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
}

func jobCompletionsAreFixed(obj, old runtime.Object) *field.Error {
	if dotted.Value(obj, "Spec.CompletionMode") == batchv1.IndexedCompletion {
		return nil
	}
	return fixed("Spec.Completions")(obj, old)
}

// jobTemplateIsFixed leaves a queueing system room to place a Job that is suspended and has not started.
func jobTemplateIsFixed(obj, old runtime.Object) *field.Error {
	job, was := obj.(*batchv1.Job), old.(*batchv1.Job)
	rest, template := job.Spec.Template, &was.Spec.Template
	if *was.Spec.Suspend && was.Status.StartTime == nil {
		takePlacement(&rest.Spec, &template.Spec)
		rest.ObjectMeta, rest.Spec.Tolerations, rest.Spec.SchedulingGates = template.ObjectMeta, template.Spec.Tolerations, template.Spec.SchedulingGates
	}
	if equality.Semantic.DeepEqual(&rest, template) {
		return nil
	}
	return field.Invalid(jsonPath("Spec.Template"), field.OmitValueType{}, "field is immutable")
}
