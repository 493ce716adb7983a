package registry

import (
	"cmp"
	"slices"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
)

var builtins = slices.Concat(basicKinds, clusterKinds, workloadKinds, flowControlKinds)

var basicKinds = []*Kind{
	namespaceKind,
	{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"),
		Plural:           "configmaps",
		ShortNames:       []string{"cm"},
		Namespaced:       true,
		New:              func() Object { return &corev1.ConfigMap{} },
		NewList:          func() runtime.Object { return &corev1.ConfigMapList{} },
		ValidName:        validation.NameIsDNSSubdomain,
	},
	{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Secret"),
		Plural:           "secrets",
		Namespaced:       true,
		New:              func() Object { return &corev1.Secret{} },
		NewList:          func() runtime.Object { return &corev1.SecretList{} },
		ValidName:        validation.NameIsDNSSubdomain,
		Fields: selectable(map[string]func(*corev1.Secret) string{
			"type": func(s *corev1.Secret) string { return string(s.Type) },
		}),
		Prepare: prepareSecret,
	},
	{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Pod"),
		Plural:           "pods",
		ShortNames:       []string{"po"},
		Categories:       []string{"all"},
		Namespaced:       true,
		New:              func() Object { return &corev1.Pod{} },
		NewList:          func() runtime.Object { return &corev1.PodList{} },
		ValidName:        validation.NameIsDNSSubdomain,
		Fields: selectable(map[string]func(*corev1.Pod) string{
			"spec.nodeName":            func(p *corev1.Pod) string { return p.Spec.NodeName },
			"spec.restartPolicy":       func(p *corev1.Pod) string { return string(p.Spec.RestartPolicy) },
			"spec.schedulerName":       func(p *corev1.Pod) string { return p.Spec.SchedulerName },
			"spec.serviceAccountName":  func(p *corev1.Pod) string { return p.Spec.ServiceAccountName },
			"spec.hostNetwork":         func(p *corev1.Pod) string { return strconv.FormatBool(p.Spec.HostNetwork) },
			"status.phase":             func(p *corev1.Pod) string { return string(p.Status.Phase) },
			"status.podIP":             func(p *corev1.Pod) string { return p.Status.PodIP },
			"status.nominatedNodeName": func(p *corev1.Pod) string { return p.Status.NominatedNodeName },
		}),
		ReturnsDeleted: true,
		Parts:          []Part{statusPart},
		Generation:     true,
		Prepare:        preparePod,
		GracePeriod:    podGracePeriod,
	},
	{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Event"),
		Plural:           "events",
		ShortNames:       []string{"ev"},
		Namespaced:       true,
		New:              func() Object { return &corev1.Event{} },
		NewList:          func() runtime.Object { return &corev1.EventList{} },
		Fields: selectable(map[string]func(*corev1.Event) string{
			"involvedObject.kind":            func(e *corev1.Event) string { return e.InvolvedObject.Kind },
			"involvedObject.namespace":       func(e *corev1.Event) string { return e.InvolvedObject.Namespace },
			"involvedObject.name":            func(e *corev1.Event) string { return e.InvolvedObject.Name },
			"involvedObject.uid":             func(e *corev1.Event) string { return string(e.InvolvedObject.UID) },
			"involvedObject.apiVersion":      func(e *corev1.Event) string { return e.InvolvedObject.APIVersion },
			"involvedObject.resourceVersion": func(e *corev1.Event) string { return e.InvolvedObject.ResourceVersion },
			"involvedObject.fieldPath":       func(e *corev1.Event) string { return e.InvolvedObject.FieldPath },
			"reason":                         func(e *corev1.Event) string { return e.Reason },
			"reportingComponent":             func(e *corev1.Event) string { return e.ReportingController },
			"source":                         func(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) },
			"type":                           func(e *corev1.Event) string { return e.Type },
		}),
		CreateOnUpdate: true,
	},
	{
		GroupVersionKind: coordinationv1.SchemeGroupVersion.WithKind("Lease"),
		Plural:           "leases",
		Namespaced:       true,
		New:              func() Object { return &coordinationv1.Lease{} },
		NewList:          func() runtime.Object { return &coordinationv1.LeaseList{} },
		ValidName:        validation.NameIsDNSSubdomain,
		CreateOnUpdate:   true,
		NeedsVersion:     true,
	},
}

func selectable[T Object](readers map[string]func(T) string) map[string]func(Object) string {
	fields := map[string]func(Object) string{}
	for name, read := range readers {
		fields[name] = func(obj Object) string { return read(as[T](obj)) }
	}
	return fields
}

// prepareSecret folds stringData, which is write-only, into data.
func prepareSecret(obj, _ Object) {
	secret := as[*corev1.Secret](obj)
	secret.Type = cmp.Or(secret.Type, corev1.SecretTypeOpaque)
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func preparePod(obj, old Object) {
	if old == nil {
		pod := as[*corev1.Pod](obj)
		pod.Status.Phase, pod.Status.QOSClass = corev1.PodPending, qosClass(pod)
	}
}

// qosClass takes a missing request to equal its limit, as defaulting would make it.
func qosClass(pod *corev1.Pod) corev1.PodQOSClass {
	some, all := false, true
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			limit := container.Resources.Limits[name]
			request, requested := container.Resources.Requests[name]
			some = some || !limit.IsZero() || !request.IsZero()
			all = all && !limit.IsZero() && (!requested || request.Equal(limit))
		}
	}
	switch {
	case !some:
		return corev1.PodQOSBestEffort
	case all:
		return corev1.PodQOSGuaranteed
	default:
		return corev1.PodQOSBurstable
	}
}

// podGracePeriod is zero for a pod that no kubelet can be running.
func podGracePeriod(obj Object, requested *int64) int64 {
	pod := as[*corev1.Pod](obj)
	if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return 0
	}
	if seconds := cmp.Or(requested, pod.Spec.TerminationGracePeriodSeconds); seconds != nil {
		return *seconds
	}
	return corev1.DefaultTerminationGracePeriodSeconds
}
