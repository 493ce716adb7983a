package registry

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/handlers/fieldmanager"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

var errModified = errors.New("the object has been modified; please apply your changes to the latest version and try again")

// Update implements rest.Updater, and so PUT and every kind of PATCH. When
// another write lands first it starts again from that one's result.
func (r *Resource) Update(ctx context.Context, name string, change rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc,
	validateUpdate rest.ValidateObjectUpdateFunc, forceCreate bool, options *metav1.UpdateOptions,
) (result runtime.Object, created bool, err error) {
	mayCreate := r.Part == nil && (forceCreate || r.Kind.CreateOnUpdate)
	dryRun := isDryRun(options.DryRun)
	err = retry(ctx, func() error {
		old, entry, err := r.read(ctx, name)
		if created = mayCreate && apierrors.IsNotFound(err); created {
			old = r.Kind.New()
		} else if err != nil {
			return err
		}
		if err := r.checkPreconditions(ctx, name, old, change.Preconditions()); err != nil {
			return err
		}
		if result, err = change.UpdatedObject(ctx, old); err != nil {
			return unclassified(err)
		}
		if created {
			if err := r.registry.namespaces.admit(ctx, r, name); err != nil {
				return err
			}
			object(result).SetResourceVersion("")
			return r.create(ctx, object(result), validateCreate, dryRun)
		}
		if result, err = r.prepareUpdate(ctx, object(result), old); err != nil {
			return err
		}
		release, err := r.allocate(object(result), old)
		if err != nil {
			return err
		}
		defer release()
		if err := validateUpdate(ctx, result, old); err != nil || dryRun {
			return err
		}
		return r.commitUpdate(ctx, object(result), entry)
	})
	return result, created, err
}

func (r *Resource) prepareUpdate(ctx context.Context, obj, old Object) (runtime.Object, error) {
	revision, err := parseRevision(obj.GetResourceVersion())
	switch {
	case err != nil:
		return nil, err
	case revision == 0 && r.Kind.NeedsVersion:
		// kube-apiserver, too, names the resource where the kind belongs.
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: r.Kind.Group, Kind: r.Kind.Plural}, old.GetName(), field.ErrorList{
			field.Invalid(field.NewPath("metadata", "resourceVersion"), revision, "must be specified for an update"),
		})
	case revision != 0 && formatRevision(revision) != old.GetResourceVersion():
		return nil, apierrors.NewConflict(r.Kind.GroupResource(), old.GetName(), errModified)
	}
	obj.SetResourceVersion(old.GetResourceVersion())
	if err := rest.BeforeUpdate(r.strategy(), ctx, obj, old); err != nil {
		return nil, err
	}
	// A fresh timestamp in managedFields must not turn a no-op into a write.
	return fieldmanager.IgnoreManagedFieldsTimestampsTransformer(ctx, obj, old)
}

// commitUpdate removes, rather than stores, a deleted object that nothing keeps any more.
func (r *Resource) commitUpdate(ctx context.Context, obj Object, old store.Entry) error {
	if obj.GetDeletionTimestamp() != nil && !r.kept(obj) {
		// obj is never stored, so it keeps the version that it was written against.
		return r.remove(ctx, shallowCopy(obj), old)
	}
	_, err := r.replace(ctx, obj, old)
	return err
}

// checkPreconditions words a refusal as kube-apiserver's storage does.
func (r *Resource) checkPreconditions(ctx context.Context, name string, obj Object, wanted *metav1.Preconditions) error {
	if wanted == nil {
		return nil
	}
	preconditions := storage.Preconditions{UID: wanted.UID, ResourceVersion: wanted.ResourceVersion}
	if err := preconditions.Check("/registry/"+r.storeKey(ctx, name), obj); err != nil {
		return apierrors.NewConflict(r.Kind.GroupResource(), name, err)
	}
	return nil
}
