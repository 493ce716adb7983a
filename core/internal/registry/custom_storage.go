package registry

import (
	"context"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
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

// customStorage serves one version of a custom resource from a cache that holds objects as they were stored.
type customStorage struct{ *Resource }

// viewed converts the outcome of a read.
func (s customStorage) viewed(result runtime.Object, err error) (runtime.Object, error) {
	if err != nil {
		return nil, err
	}
	switch result := result.(type) {
	case *unstructured.Unstructured:
		obj, err := s.Kind.Custom.view(result)
		return obj, statusError(err)
	case *unstructured.UnstructuredList:
		for i := range result.Items {
			obj, err := s.Kind.Custom.view(&result.Items[i])
			if err != nil {
				return nil, statusError(err)
			}
			result.Items[i].Object = content(obj)
		}
	}
	return result, nil
}

func (s customStorage) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return s.viewed(s.Resource.Get(ctx, name, options))
}

func (s customStorage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	return s.viewed(s.Resource.List(ctx, options))
}

func (s customStorage) DeleteCollection(ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, selection *internalversion.ListOptions) (runtime.Object, error) {
	return s.viewed(s.Resource.DeleteCollection(ctx, validate, options, selection))
}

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
		crd, ok := s.registry.cache.Snapshot(definitionKind.GroupResource().String()).Get(s.name)
		if !ok || crd.GetUID() != s.Kind.Custom.crd.UID || crd.GetDeletionTimestamp() != nil {
			return apierrors.NewForbidden(s.Kind.GroupResource(), object(obj).GetName(), errors.New("create not allowed while custom resource definition is terminating"))
		}
		return validate(ctx, obj)
	}
}

func (s customStorage) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	source, err := s.Resource.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	viewed := &stream{resource: s.Resource, events: make(chan watch.Event, streamBuffer), cancel: cancel}
	go func() {
		defer close(viewed.events)
		defer source.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case event, open := <-source.ResultChan():
				if !open {
					return
				}
				obj, err := s.viewEvent(event)
				if err != nil || !viewed.send(ctx, event.Type, obj) {
					return
				}
			}
		}
	}()
	return viewed, nil
}

// viewEvent keeps an event's shared encoding only where every watcher sees the same object.
func (s customStorage) viewEvent(event watch.Event) (runtime.Object, error) {
	shared, ok := event.Object.(sharedEvent)
	switch {
	case event.Type == watch.Bookmark:
		return event.Object, nil
	case !ok:
		return s.viewed(event.Object, nil)
	case event.Type == watch.Deleted:
		obj := object(shared.GetObject())
		return obj, s.Kind.Custom.load(obj)
	case s.Kind.Custom.current(shared.Object):
		return shared, nil
	default:
		return s.viewed(shared.borrow(), nil)
	}
}
