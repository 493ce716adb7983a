package registry

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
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
	r.resources[apiServices].AwaitChange(ctx, revision, nil)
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
