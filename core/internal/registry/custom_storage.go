package registry

import (
	"context"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// Storage is what upstream's verb handlers call.
type Storage interface {
	rest.Patcher
	rest.Creater //nolint:misspell // Upstream spells it so.
	rest.Lister
	rest.Watcher
	rest.GracefulDeleter
	rest.CollectionDeleter
}

// Storage returns r as clients must see it.
func (r *Resource) Storage() Storage {
	if r.Kind.Custom != nil {
		return customStorage{r}
	}
	return r
}

// isCustom tells a custom object, stored as JSON, from a built-in one, stored as protobuf.
func isCustom(entry store.Entry) bool { return len(entry.Value) > 0 && entry.Value[0] == '{' }

// decodeCustom needs no definition, so the cache can load objects in any order.
func decodeCustom(entry store.Entry) (Object, error) {
	obj := &unstructured.Unstructured{}
	if err := json.Unmarshal(entry.Value, &obj.Object); err != nil {
		return nil, err
	}
	obj.SetResourceVersion(formatRevision(entry.Revision))
	return obj, nil
}

func (r *Resource) encodeCustom(obj *unstructured.Unstructured) ([]byte, error) {
	stored := obj.DeepCopy()
	stored.SetResourceVersion("")
	stored.SetSelfLink("")
	if custom := r.Kind.Custom; custom != nil {
		if err := custom.storage.convert(stored); err != nil {
			return nil, err
		}
	}
	return json.Marshal(stored.Object)
}

// shallowCustom copies as deep as setting the kind or the resourceVersion reaches.
func shallowCustom(obj *unstructured.Unstructured) Object {
	top := maps.Clone(obj.Object)
	if metadata, ok := top["metadata"].(map[string]any); ok {
		top["metadata"] = maps.Clone(metadata)
	}
	return &unstructured.Unstructured{Object: top}
}

// customStorage keeps the creation of a custom object from overtaking the deletion of its definition.
type customStorage struct{ *Resource }

func (s customStorage) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	s.Kind.Custom.creating.RLock()
	defer s.Kind.Custom.creating.RUnlock()
	return s.Resource.Create(ctx, obj, s.whileDefined(validate), options)
}

func (s customStorage) Update(ctx context.Context, name string, change rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc,
	validateUpdate rest.ValidateObjectUpdateFunc, forceCreate bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	if forceCreate {
		s.Kind.Custom.creating.RLock()
		defer s.Kind.Custom.creating.RUnlock()
	}
	return s.Resource.Update(ctx, name, change, s.whileDefined(validateCreate), validateUpdate, forceCreate, options)
}

// whileDefined refuses an object that would outlive its definition.
func (s customStorage) whileDefined(validate rest.ValidateObjectFunc) rest.ValidateObjectFunc {
	return func(ctx context.Context, obj runtime.Object) error {
		crd, ok := s.registry.cache.Snapshot(definitions).Get(s.name)
		if !ok || crd.GetUID() != s.Kind.Custom.crd.UID || crd.GetDeletionTimestamp() != nil {
			return apierrors.NewForbidden(s.Kind.GroupResource(), object(obj).GetName(), errors.New("create not allowed while custom resource definition is terminating"))
		}
		return validate(ctx, obj)
	}
}
