package registry

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
)

// nameAttempts is how many generated names kube-apiserver tries.
const nameAttempts = 8

// Create stores a new object, under a generated name if it asks for one.
func (r *Resource) Create(ctx context.Context, created runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	obj := object(created)
	if err := r.registry.namespaces.admit(ctx, r, cmp.Or(obj.GetName(), obj.GetGenerateName())); err != nil {
		return nil, statusError(err)
	}
	generate := obj.GetName() == "" && obj.GetGenerateName() != ""
	for range nameAttempts {
		if generate {
			obj.SetName(r.strategy().GenerateName(obj.GetGenerateName()))
		}
		err := r.create(ctx, obj, validate, isDryRun(options.DryRun))
		if !errors.Is(err, errRaced) {
			return obj, statusError(err)
		}
		if !generate {
			return nil, r.alreadyExists(ctx, obj)
		}
	}
	return nil, apierrors.NewGenerateNameConflict(r.Kind.GroupResource(), obj.GetName(), 1)
}

func (r *Resource) alreadyExists(ctx context.Context, obj Object) error {
	name := obj.GetName()
	err := apierrors.NewAlreadyExists(r.Kind.GroupResource(), name)
	if obj.GetGenerateName() != "" { // kube-apiserver says so even of a name that was given
		err = apierrors.NewGenerateNameConflict(r.Kind.GroupResource(), name, 1)
	}
	if existing, _, readErr := r.read(ctx, name); readErr == nil && existing.GetDeletionTimestamp() != nil {
		err.ErrStatus.Message = "object is being deleted: " + err.ErrStatus.Message
	}
	return err
}

// create returns errRaced if the name is taken. Its caller has had the namespace admit the object.
func (r *Resource) create(ctx context.Context, obj Object, validate rest.ValidateObjectFunc, dryRun bool) error {
	rest.WipeObjectMetaSystemFields(obj)
	rest.FillObjectMetaSystemFields(obj)
	if err := rest.BeforeCreate(r.strategy(), ctx, obj); err != nil {
		return err
	}
	release, err := r.allocate(obj, nil)
	if err != nil {
		return err
	}
	defer release()
	if err := validate(ctx, obj); err != nil {
		return err
	}
	if dryRun {
		_, _, err := r.read(ctx, obj.GetName())
		if err == nil {
			return errRaced
		}
		return ignoreNotFound(err)
	}
	if version := obj.GetResourceVersion(); version != "" && version != "0" {
		return unclassified(storage.ErrResourceVersionSetOnCreate)
	}
	value, err := r.encode(obj)
	if err != nil {
		return err
	}
	revision, err := r.registry.namespaces.whileActive(ctx, r, obj.GetName(), func() (int64, error) {
		return r.registry.store.Put(ctx, r.storeKey(ctx, obj.GetName()), value, 0)
	})
	return r.awaitWrite(ctx, obj, revision, err)
}
