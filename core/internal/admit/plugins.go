package admit

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

func (w *Webhooks) chainOf(configurations []registry.Object) admission.Interface {
	if len(configurations) == 0 {
		return admitAll
	}
	c := &chain{Webhooks: w, failsOpen: failurePolicies(configurations)}
	c.broken = c.build(configurations)
	return c
}

// failurePolicies has every webhook of the configurations, and whether it fails open.
func failurePolicies(configurations []registry.Object) map[hook]bool {
	ignores := func(policy *admissionv1.FailurePolicyType) bool {
		return policy != nil && *policy == admissionv1.Ignore
	}
	failsOpen := map[hook]bool{}
	for _, obj := range configurations {
		switch obj := obj.(type) {
		case *admissionv1.MutatingWebhookConfiguration:
			for _, h := range obj.Webhooks {
				failsOpen[hook{mutatingType, obj.Name, h.Name}] = ignores(h.FailurePolicy)
			}
		case *admissionv1.ValidatingWebhookConfiguration:
			for _, h := range obj.Webhooks {
				failsOpen[hook{validatingType, obj.Name, h.Name}] = ignores(h.FailurePolicy)
			}
		}
	}
	return failsOpen
}

func (c *chain) build(configurations []registry.Object) error {
	client, err := kubernetes.NewForConfig(c.options.Loopback)
	if err != nil {
		return err
	}
	mutators, validators := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for _, obj := range configurations {
		switch obj := obj.(type) {
		case *admissionv1.MutatingWebhookConfiguration:
			err = mutators.Add(obj)
		case *admissionv1.ValidatingWebhookConfiguration:
			err = validators.Add(obj)
		}
		if err != nil {
			return fmt.Errorf("webhook configuration %q: %w", obj.GetName(), err)
		}
	}

	factory := informers.NewSharedInformerFactory(client, 0)
	provide := func(kind runtime.Object, objects cache.Indexer) {
		factory.InformerFor(kind, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
			return fixedInformer{objects: objects}
		})
	}
	provide(&corev1.Namespace{}, cachedIndex{resource: c.namespaces})
	provide(&admissionv1.MutatingWebhookConfiguration{}, mutators)
	provide(&admissionv1.ValidatingWebhookConfiguration{}, validators)

	mutator, err := mutating.NewMutatingWebhook(nil)
	if err != nil {
		return err
	}
	validator, err := validating.NewValidatingAdmissionWebhook(nil)
	if err != nil {
		return err
	}
	for _, plugin := range []*generic.Webhook{mutator.Webhook, validator.Webhook} {
		plugin.SetExternalKubeClientSet(client)
		plugin.SetExternalKubeInformerFactory(factory)
		plugin.SetUnconditionalAuthorizer(authorizerfactory.NewAlwaysAllowAuthorizer())
		plugin.SetServiceResolver(c.options.Objects)
		// Upstream's resolver is dropped: it would look for in-cluster credentials.
		plugin.SetAuthenticationInfoResolverWrapper(func(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver { return c.calls })
		err = errors.Join(err, plugin.ValidateInitialization())
		plugin.SetReadyFunc(nil)
	}
	c.mutating, c.validating = mutator, validator
	return err
}

// fixedInformer is as much of an informer as the plugins use. It is always in step, and sends no events.
type fixedInformer struct {
	cache.SharedIndexInformer
	objects cache.Indexer
}

func (s fixedInformer) GetIndexer() cache.Indexer { return s.objects }

func (fixedInformer) HasSynced() bool { return true }

func (fixedInformer) AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return registration{}, nil
}

type registration struct {
	cache.ResourceEventHandlerRegistration
}

func (registration) HasSynced() bool { return true }

// cachedIndex answers a lister's Get from the watch cache.
type cachedIndex struct {
	cache.Indexer
	resource *registry.Resource
}

func (i cachedIndex) GetByKey(key string) (any, bool, error) {
	obj, ok := i.resource.Cached().Get(key)
	return obj, ok, nil
}

// sameVersion stands in for the conversions to and from an internal version, which the core does not have.
type sameVersion struct{ admission.ObjectInterfaces }

func (h sameVersion) GetObjectConvertor() runtime.ObjectConvertor {
	return copier{h.ObjectInterfaces.GetObjectConvertor()}
}

type copier struct{ runtime.ObjectConvertor }

// Convert keeps the version of out: those of a custom kind differ in name alone.
func (c copier) Convert(in, out, context any) error {
	from, isObject := in.(runtime.Object)
	to, _ := out.(runtime.Object)
	if !isObject || reflect.TypeOf(in) != reflect.TypeOf(out) {
		return c.ObjectConvertor.Convert(in, out, context)
	}
	kind := to.GetObjectKind().GroupVersionKind()
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from.DeepCopyObject()).Elem())
	to.GetObjectKind().SetGroupVersionKind(kind)
	return nil
}
