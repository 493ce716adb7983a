package registry

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// addDefaults registers the defaults that the core itself, or a common client, cannot do without.
func addDefaults(scheme *runtime.Scheme) error {
	defaults(scheme, defaultFlowSchema)
	defaults(scheme, defaultPriorityLevel)
	defaults(scheme, defaultDeployment)
	defaults(scheme, defaultService)
	defaults(scheme, defaultNamespace)
	defaults(scheme, func(s *corev1.Secret) { prepareSecret(s, nil) })
	defaults(scheme, func(s *appsv1.ReplicaSet) { orDefault(&s.Spec.Replicas, new(int32(1))) })
	defaults(scheme, func(s *appsv1.StatefulSet) { orDefault(&s.Spec.Replicas, new(int32(1))) })
	defaults(scheme, func(c *corev1.ReplicationController) { orDefault(&c.Spec.Replicas, new(int32(1))) })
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

func defaultWebhookTargets(rules []admissionv1.RuleWithOperations, service *admissionv1.ServiceReference) {
	for i := range rules {
		orDefault(&rules[i].Scope, new(admissionv1.AllScopes))
	}
	if service != nil {
		orDefault(&service.Port, new(int32(443)))
	}
}

func defaultDeployment(d *appsv1.Deployment) {
	orDefault(&d.Spec.Replicas, new(int32(1)))
	orDefault(&d.Spec.RevisionHistoryLimit, new(int32(10)))
	orDefault(&d.Spec.ProgressDeadlineSeconds, new(int32(600)))
	strategy := &d.Spec.Strategy
	orDefault(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		orDefault(&strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		orDefault(&strategy.RollingUpdate.MaxSurge, new(intstr.FromString("25%")))
		orDefault(&strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
	}
}

func defaultService(s *corev1.Service) {
	orDefault(&s.Spec.Type, corev1.ServiceTypeClusterIP)
	orDefault(&s.Spec.SessionAffinity, corev1.ServiceAffinityNone)
	if s.Spec.Type != corev1.ServiceTypeExternalName {
		orDefault(&s.Spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
	}
	for i := range s.Spec.Ports {
		port := &s.Spec.Ports[i]
		orDefault(&port.Protocol, corev1.ProtocolTCP)
		orDefault(&port.TargetPort, intstr.FromInt32(port.Port))
	}
}
