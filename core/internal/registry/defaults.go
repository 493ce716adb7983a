package registry

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// addDefaults registers the defaults of the API reference. They apply to what a client sends, and to what is read
// from the store, which an earlier release may have written without them. So each must be the same every time.
func addDefaults(scheme *runtime.Scheme) error {
	defaults(scheme, defaultFlowSchema)
	defaults(scheme, defaultPriorityLevel)
	defaults(scheme, defaultNamespace)
	defaults(scheme, defaultPod)
	defaults(scheme, defaultDeployment)
	defaults(scheme, defaultReplicaSet)
	defaults(scheme, defaultReplicationController)
	defaults(scheme, defaultStatefulSet)
	defaults(scheme, defaultDaemonSet)
	defaults(scheme, defaultJob)
	defaults(scheme, defaultCronJob)
	defaults(scheme, defaultAutoscaler)
	defaults(scheme, defaultService)
	defaults(scheme, defaultEndpoints)
	defaults(scheme, defaultEndpointSlice)
	defaults(scheme, defaultNetworkPolicy)
	defaults(scheme, defaultNode)
	defaults(scheme, defaultLimitRange)
	defaults(scheme, defaultPersistentVolume)
	defaults(scheme, defaultClaim)
	defaults(scheme, defaultStorageClass)
	defaults(scheme, defaultCSIDriver)
	defaults(scheme, defaultTokenRequest)
	defaults(scheme, func(s *corev1.Secret) { prepareSecret(s, nil) })
	defaults(scheme, func(t *corev1.PodTemplate) { defaultPodSpec(&t.Template.Spec) })
	defaults(scheme, func(b *rbacv1.RoleBinding) { defaultRoleBinding(&b.RoleRef, b.Subjects) })
	defaults(scheme, func(b *rbacv1.ClusterRoleBinding) { defaultRoleBinding(&b.RoleRef, b.Subjects) })
	defaults(scheme, func(c *schedulingv1.PriorityClass) { orDefault(&c.PreemptionPolicy, new(corev1.PreemptLowerPriority)) })
	defaults(scheme, func(c *resourcev1.ResourceClaim) { defaultDeviceClaim(&c.Spec.Devices) })
	defaults(scheme, func(t *resourcev1.ResourceClaimTemplate) { defaultDeviceClaim(&t.Spec.Spec.Devices) })
	defaults(scheme, func(c *admissionv1.ValidatingWebhookConfiguration) {
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			orDefault(&w.FailurePolicy, new(admissionv1.Fail))
			orDefault(&w.MatchPolicy, new(admissionv1.Equivalent))
			orDefault(&w.NamespaceSelector, &metav1.LabelSelector{})
			orDefault(&w.ObjectSelector, &metav1.LabelSelector{})
			orDefault(&w.TimeoutSeconds, new(int32(10)))
			defaultWebhookTargets(w.Rules, w.ClientConfig.Service)
		}
	})
	defaults(scheme, func(c *admissionv1.MutatingWebhookConfiguration) {
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			orDefault(&w.FailurePolicy, new(admissionv1.Fail))
			orDefault(&w.MatchPolicy, new(admissionv1.Equivalent))
			orDefault(&w.NamespaceSelector, &metav1.LabelSelector{})
			orDefault(&w.ObjectSelector, &metav1.LabelSelector{})
			orDefault(&w.TimeoutSeconds, new(int32(10)))
			orDefault(&w.ReinvocationPolicy, new(admissionv1.NeverReinvocationPolicy))
			defaultWebhookTargets(w.Rules, w.ClientConfig.Service)
		}
	})
	return nil
}

func defaults[T any, P interface {
	*T
	runtime.Object
}](scheme *runtime.Scheme, fill func(P)) {
	scheme.AddTypeDefaultingFunc(P(new(T)), func(obj any) {
		if typed, ok := obj.(P); ok {
			fill(typed)
		}
	})
}

func orDefault[T comparable](field *T, value T) {
	var unset T
	if *field == unset {
		*field = value
	}
}

func orItems[T any](field *[]T, items ...T) {
	if len(*field) == 0 {
		*field = items
	}
}

func each[T any](items []T, fill func(*T)) {
	for i := range items {
		fill(&items[i])
	}
}

func ifSet[T any](field *T, fill func(*T)) {
	if field != nil {
		fill(field)
	}
}

func defaultWebhookTargets(rules []admissionv1.RuleWithOperations, service *admissionv1.ServiceReference) {
	for i := range rules {
		orDefault(&rules[i].Scope, new(admissionv1.AllScopes))
	}
	if service != nil {
		orDefault(&service.Port, new(int32(443)))
	}
}
