package registry

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Delete implements rest.GracefulDeleter.
func (r *Resource) Delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	var obj Object
	err := retry(ctx, func() (err error) {
		obj, err = r.delete(ctx, name, validate, options.DeepCopy())
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if kept := r.kept(obj); kept || r.Kind.ReturnsDeleted {
		return obj, !kept, nil
	}
	details := &metav1.StatusDetails{Name: name, Group: r.Kind.Group, Kind: r.Kind.Plural, UID: obj.GetUID()}
	return &metav1.Status{Status: metav1.StatusSuccess, Details: details}, true, nil
}

func (r *Resource) delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (Object, error) {
	obj, entry, err := r.read(ctx, name)
	if err != nil {
		return nil, err
	}
	stored := shallowCopy(obj)
	if wanted := options.Preconditions; wanted != nil && r.Kind == namespaceKind {
		if err := checkNamespacePreconditions(obj, wanted); err != nil {
			return nil, err
		}
	}
	graceful, pending, err := rest.BeforeDelete(r.strategy(), ctx, obj, options)
	if err != nil || pending {
		return obj, err
	}
	// As in kube-apiserver, a webhook sees only the deletions that would change something.
	if err := validate(ctx, stored); err != nil {
		return nil, err
	}
	r.Kind.setPolicyFinalizer(obj, options)
	kept := r.kept(obj)
	if kept && obj.GetDeletionTimestamp() == nil {
		markDeleted(obj)
	}
	if r.Kind.Terminate != nil {
		if err := r.Kind.Terminate(obj); err != nil {
			return nil, err
		}
	}
	if isDryRun(options.DryRun) {
		return obj, nil
	}
	// Watchers see a graceful deletion begin even when it ends at once.
	if kept || graceful {
		if entry, err = r.replace(ctx, obj, entry); err != nil || kept {
			return obj, err
		}
	}
	return obj, r.remove(ctx, obj, entry)
}

func markDeleted(obj Object) {
	obj.SetDeletionTimestamp(new(metav1.Now()))
	obj.SetDeletionGracePeriodSeconds(new(int64(0)))
	if generation := obj.GetGeneration(); generation > 0 {
		obj.SetGeneration(generation + 1)
	}
}

// kept reports whether obj outlasts its deletion.
func (r *Resource) kept(obj Object) bool {
	grace := obj.GetDeletionGracePeriodSeconds()
	return len(obj.GetFinalizers()) > 0 || grace != nil && *grace > 0 || r.Kind.Held != nil && r.Kind.Held(obj)
}

// DeleteCollection implements rest.CollectionDeleter. It deletes what the same list would return.
func (r *Resource) DeleteCollection(ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, selection *internalversion.ListOptions) (runtime.Object, error) {
	list, err := r.List(ctx, selection)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		_, _, err := r.Delete(ctx, object(item).GetName(), validate, options)
		return ignoreNotFound(err)
	})
	return list, statusError(err)
}
