// Package defaults fills in the fields of built-in objects that a client leaves to the server.
package defaults

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AddToScheme registers the defaults of the API reference. They apply to what a client sends, and to what is read
// from the store, which an earlier release may have written without them. So each must be the same every time.
func AddToScheme(scheme *runtime.Scheme) error {
	register(scheme, defaultFlowSchema)
	register(scheme, defaultPriorityLevel)
	register(scheme, defaultNamespace)
	register(scheme, defaultPod)
	register(scheme, defaultDeployment)
	register(scheme, defaultReplicaSet)
	register(scheme, defaultReplicationController)
	register(scheme, defaultStatefulSet)
	register(scheme, defaultDaemonSet)
	register(scheme, defaultJob)
	register(scheme, defaultCronJob)
	register(scheme, defaultAutoscaler)
	register(scheme, defaultService)
	register(scheme, defaultEndpoints)
	register(scheme, defaultEndpointSlice)
	register(scheme, defaultNetworkPolicy)
	register(scheme, defaultNode)
	register(scheme, defaultLimitRange)
	register(scheme, defaultPersistentVolume)
	register(scheme, defaultClaim)
	register(scheme, defaultStorageClass)
	register(scheme, defaultCSIDriver)
	register(scheme, defaultTokenRequest)
	register(scheme, defaultSecret)
	register(scheme, func(t *corev1.PodTemplate) { defaultPodSpec(&t.Template.Spec) })
	register(scheme, func(b *rbacv1.RoleBinding) { defaultRoleBinding(&b.RoleRef, b.Subjects) })
	register(scheme, func(b *rbacv1.ClusterRoleBinding) { defaultRoleBinding(&b.RoleRef, b.Subjects) })
	register(scheme, func(c *schedulingv1.PriorityClass) { orDefault(&c.PreemptionPolicy, new(corev1.PreemptLowerPriority)) })
	register(scheme, func(c *resourcev1.ResourceClaim) { defaultDeviceClaim(&c.Spec.Devices) })
	register(scheme, func(t *resourcev1.ResourceClaimTemplate) { defaultDeviceClaim(&t.Spec.Spec.Devices) })
	register(scheme, func(c *admissionv1.ValidatingWebhookConfiguration) {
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
	register(scheme, func(c *admissionv1.MutatingWebhookConfiguration) {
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

func register[T any, P interface {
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
