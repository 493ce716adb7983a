package registry

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
)

const apiServices = "apiservices." + regv1.GroupName

var apiServiceKind = define[regv1.APIService, regv1.APIServiceList](regv1.SchemeGroupVersion, "apiservices", Kind{
	Categories: inExtensions, Parts: withStatus, NeedsVersion: true, ValidName: anyName,
	Prepare: func(obj, _ Object) {
		if service := as[*regv1.APIService](obj); service.Spec.Service == nil && !helper.IsAPIServiceConditionTrue(service, regv1.Available) {
			service.Status = *service.Status.DeepCopy() // it may be the old object's
			helper.SetAPIServiceCondition(service, helper.NewLocalAvailableAPIServiceCondition())
		}
	},
	Validate: validateAPIService,
})

func isBuiltinGroup(group string) bool {
	return slices.Contains([]string{regv1.GroupName, definitionKind.Group, authenticationv1.GroupName, authorizationv1.GroupName, newEventKind.Group}, group) ||
		slices.ContainsFunc(builtins, func(kind *Kind) bool { return kind.Group == group })
}

func validateAPIService(obj, _ Object, _ *Part) (errs field.ErrorList) {
	spec, at := as[*regv1.APIService](obj).Spec, field.NewPath("spec")
	check := func(path *field.Path, value field.OmitValueType, problems []string) {
		if len(problems) > 0 {
			errs = append(errs, field.Invalid(path, value, strings.Join(problems, "; ")))
		}
	}
	var omitted field.OmitValueType
	if want := spec.Version + "." + spec.Group; obj.GetName() != want {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), obj.GetName(), "must be `spec.version+\".\"+spec.group`: \""+want+`"`))
	}
	if spec.Group != "" || spec.Version != "v1" {
		check(at.Child("group"), omitted, validation.IsDNS1123Subdomain(spec.Group))
	}
	check(at.Child("version"), omitted, validation.IsDNS1035Label(spec.Version))
	check(at.Child("groupPriorityMinimum"), omitted, validation.IsInRange(int(spec.GroupPriorityMinimum), 1, 20000))
	check(at.Child("versionPriority"), omitted, validation.IsInRange(int(spec.VersionPriority), 1, 1000))
	if spec.Service == nil {
		if len(spec.CABundle) > 0 || spec.InsecureSkipTLSVerify {
			errs = append(errs, field.Required(at.Child("service"), "a local APIService may have neither caBundle nor insecureSkipTLSVerify"))
		}
		return errs
	}
	if isBuiltinGroup(spec.Group) {
		errs = append(errs, field.Forbidden(at.Child("group"), "this group is built in: choose another"))
	}
	check(at.Child("service", "namespace"), omitted, validation.IsDNS1123Label(spec.Service.Namespace))
	check(at.Child("service", "name"), omitted, validation.IsDNS1123Label(spec.Service.Name))
	if port := spec.Service.Port; port != nil {
		check(at.Child("service", "port"), omitted, validation.IsValidPortNum(int(*port)))
	}
	switch {
	case len(spec.CABundle) == 0:
	case spec.InsecureSkipTLSVerify:
		errs = append(errs, field.Invalid(at.Child("insecureSkipTLSVerify"), true, "may not be true if caBundle is present"))
	case !x509.NewCertPool().AppendCertsFromPEM(spec.CABundle):
		errs = append(errs, field.Invalid(at.Child("caBundle"), omitted, "must hold a PEM certificate"))
	}
	return errs
}

func apiServiceTarget(s *regv1.APIService) string {
	if s.Spec.Service == nil {
		return "Local"
	}
	return s.Spec.Service.Namespace + "/" + s.Spec.Service.Name
}

func apiServiceAvailable(s *regv1.APIService) string {
	switch c := helper.GetAPIServiceConditionByType(s, regv1.Available); {
	case c == nil:
		return string(regv1.ConditionUnknown)
	case c.Status == regv1.ConditionTrue || c.Reason == "":
		return string(c.Status)
	default:
		return string(c.Status) + " (" + c.Reason + ")"
	}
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
		return service.UID == seen.UID && !differIn("Spec")(service, seen) && (old == nil || *old != condition)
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
