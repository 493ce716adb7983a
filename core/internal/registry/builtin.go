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

var builtins = slices.Concat(basicKinds, clusterKinds, workloadKinds, deviceKinds, flowControlKinds)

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
		Actions:        []Action{bindingAction, evictionAction},
		Generation:     true,
		Prepare:        preparePod,
		GracePeriod:    podGracePeriod,
	},
	eventKind,
	signingRequestKind,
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
