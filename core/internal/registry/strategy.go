package registry

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/cpload/kubectl-cpload/core/internal/defaults"
	"github.com/cpload/kubectl-cpload/core/internal/dotted"
	"github.com/cpload/kubectl-cpload/core/internal/validate"
)

// strategy presents a Kind to upstream's BeforeCreate, BeforeUpdate and BeforeDelete.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
	kind *Kind
	part *Part
}

func (r *Resource) strategy() rest.RESTCreateUpdateStrategy {
	// A schema that does not compile is reported when the request's object is decoded, which comes first.
	if custom := r.Kind.Custom; custom != nil {
		if compiled, err := custom.compiled(); err == nil && r.Part != nil {
			return compiled.status
		} else if err == nil {
			return compiled.main
		}
	}
	return strategy{r.registry.scheme, names.SimpleNameGenerator, r.Kind, r.Part}
}

// object narrows what upstream's handlers pass, which came from Kind.New.
func object(obj runtime.Object) Object {
	narrowed, _ := obj.(Object)
	return narrowed
}

func (s strategy) PrepareForCreate(ctx context.Context, created runtime.Object) {
	obj := object(created)
	for _, part := range s.kind.Parts {
		if !part.Initial {
			part.Copy(obj, s.kind.New())
		}
	}
	if s.kind.Generation != nil {
		obj.SetGeneration(1)
	}
	defaults.Prepare(obj, nil)
	if creator, known := request.UserFrom(ctx); known && s.kind.Sign != nil {
		s.kind.Sign(obj, creator)
	}
}

func (s strategy) PrepareForUpdate(_ context.Context, updated, current runtime.Object) {
	obj, old := object(updated), object(current)
	for _, part := range s.kind.Parts {
		if s.part == nil || s.part.Field != part.Field {
			part.Copy(obj, old)
		}
	}
	if s.kind.FixedSpec || s.part != nil && s.part.Field != "spec" {
		copyField("Spec")(obj, old)
	}
	defaults.Prepare(obj, old)
	if dotted.Differ(obj, old, s.kind.Generation...) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
}

func (s strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	var errs field.ErrorList
	if s.kind.ValidName != nil {
		errs = validation.ValidateObjectMetaAccessor(object(obj), s.kind.Namespaced, s.kind.ValidName, field.NewPath("metadata"))
	}
	errs = append(errs, validate.Object(obj)...)
	if s.kind.Validate != nil {
		errs = append(errs, s.kind.Validate(object(obj), nil, nil)...)
	}
	return errs
}

func (s strategy) ValidateUpdate(_ context.Context, obj, old runtime.Object) (errs field.ErrorList) {
	if s.part == nil {
		errs = validate.Change(s.kind.GroupResource().String(), obj, old)
	}
	errs = append(errs, validate.Object(obj)...)
	if s.kind.Validate != nil {
		errs = append(errs, s.kind.Validate(object(obj), object(old), s.part)...)
	}
	return errs
}

// CheckGracefulDelete also fills in the grace period, as its caller requires.
func (s strategy) CheckGracefulDelete(_ context.Context, obj runtime.Object, options *metav1.DeleteOptions) bool {
	if s.kind.GracePeriod == nil {
		return false
	}
	options.GracePeriodSeconds = new(s.kind.GracePeriod(object(obj), options.GracePeriodSeconds))
	return true
}

func (s strategy) NamespaceScoped() bool { return s.kind.Namespaced }

func (s strategy) AllowCreateOnUpdate(context.Context) bool { return s.kind.CreateOnUpdate }

func (s strategy) AllowUnconditionalUpdate(context.Context) bool { return !s.kind.NeedsVersion }

func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (strategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }

func (strategy) Canonicalize(runtime.Object) {}

func isDryRun(option []string) bool { return slices.Contains(option, metav1.DryRunAll) }
