package registry

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
)

// strategy presents a Kind to upstream's BeforeCreate, BeforeUpdate and BeforeDelete.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
	kind *Kind
	part *Part
}

func (r *Resource) strategy() strategy {
	return strategy{r.registry.scheme, names.SimpleNameGenerator, r.Kind, r.Part}
}

// object narrows what upstream's handlers pass, which came from Kind.New.
func object(obj runtime.Object) Object {
	narrowed, _ := obj.(Object)
	return narrowed
}

func (s strategy) PrepareForCreate(_ context.Context, created runtime.Object) {
	obj := object(created)
	for _, part := range s.kind.Parts {
		if !part.Initial {
			part.Copy(obj, s.kind.New())
		}
	}
	if s.kind.Generation {
		obj.SetGeneration(1)
	}
	if s.kind.Prepare != nil {
		s.kind.Prepare(obj, nil)
	}
}

func (s strategy) PrepareForUpdate(_ context.Context, updated, current runtime.Object) {
	obj, old := object(updated), object(current)
	for _, part := range s.kind.Parts {
		if s.part == nil || s.part.Field != part.Field {
			part.Copy(obj, old)
		}
	}
	if s.part != nil && s.part.Field != "spec" {
		copyField("Spec")(obj, old)
	}
	if s.kind.Prepare != nil {
		s.kind.Prepare(obj, old)
	}
	if s.kind.Generation && !equality.Semantic.DeepEqual(structField(obj, "Spec").Interface(), structField(old, "Spec").Interface()) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
}

func (s strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	if s.kind.ValidName == nil {
		return nil
	}
	return validation.ValidateObjectMetaAccessor(object(obj), s.kind.Namespaced, s.kind.ValidName, field.NewPath("metadata"))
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

func (strategy) ValidateUpdate(_ context.Context, _, _ runtime.Object) field.ErrorList { return nil }

func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (strategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }

func (strategy) Canonicalize(runtime.Object) {}

func isDryRun(option []string) bool { return slices.Contains(option, metav1.DryRunAll) }
