package registry

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/cpload/kubectl-cpload/core/internal/dotted"
)

const apiServices = "apiservices." + regv1.GroupName

var apiServiceKind = define[regv1.APIService, regv1.APIServiceList](regv1.SchemeGroupVersion, "apiservices", Kind{
	Categories: inExtensions, Parts: withStatus, NeedsVersion: true, ValidName: anyName,
	Validate: refuseBuiltinGroup,
})

// refuseBuiltinGroup keeps an extension server from taking over what the core serves.
func refuseBuiltinGroup(obj, _ Object, _ *Part) field.ErrorList {
	if spec := as[*regv1.APIService](obj).Spec; spec.Service != nil && isBuiltinGroup(spec.Group) {
		return field.ErrorList{field.Forbidden(field.NewPath("spec", "group"), "this group is built in: choose another")}
	}
	return nil
}

// APIServices returns the cached APIServices, which must not be changed, and their revision.
func (r *Registry) APIServices() (services []*regv1.APIService, revision int64) {
	snapshot := r.cache.Snapshot(apiServices)
	for _, obj := range snapshot.Range("", "") {
		services = append(services, as[*regv1.APIService](obj))
	}
	return services, snapshot.Revision
}

// AwaitAPIServices returns once an APIService may have changed since revision, or ctx has ended.
func (r *Registry) AwaitAPIServices(ctx context.Context, revision int64) {
	r.await(ctx, apiServices, revision, nil)
}

// SetAvailable stores the condition of an APIService, unless it has it, or is no longer as seen.
func (r *Registry) SetAvailable(ctx context.Context, seen *regv1.APIService, condition regv1.APIServiceCondition) error {
	change := func(obj Object) bool {
		service := as[*regv1.APIService](obj)
		old := helper.GetAPIServiceConditionByType(service, regv1.Available)
		if condition.LastTransitionTime = metav1.Now(); old != nil && old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		return service.UID == seen.UID && !dotted.Differ(service, seen, "Spec") && (old == nil || *old != condition)
	}
	resource := r.resources[apiServices]
	if cached, ok := r.cache.Snapshot(apiServices).Get(seen.Name); !ok || !change(cached) {
		return nil
	}
	return resource.Edit(ctx, seen, func(current Object) bool {
		if !change(current) {
			return false
		}
		helper.SetAPIServiceCondition(as[*regv1.APIService](current), condition)
		return true
	})
}

// EditConfigMap changes a ConfigMap, which it creates if need be. edit may be
// called several times, and reports whether it changed anything.
func (r *Registry) EditConfigMap(ctx context.Context, namespace, name string, edit func(*corev1.ConfigMap) bool) error {
	resource, ctx := r.resources["configmaps"], request.WithNamespace(ctx, namespace)
	if cached, ok := r.cache.Snapshot(resource.name).Get(cacheKey(namespace, name)); ok && !edit(as[*corev1.ConfigMap](cached).DeepCopy()) {
		return nil
	}
	return retry(ctx, func() error {
		current, entry, err := resource.read(ctx, name)
		if apierrors.IsNotFound(err) {
			created := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
			edit(created)
			if _, err = resource.Create(ctx, created, rest.ValidateAllObjectFunc, &metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
				return errRaced
			}
		} else if err == nil && edit(as[*corev1.ConfigMap](current)) {
			_, err = resource.replace(ctx, current, entry)
		}
		return err
	})
}
