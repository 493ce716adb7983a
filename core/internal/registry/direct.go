package registry

import (
	"context"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
)

// This file is how the core's own controllers read and write. They pass neither flow control nor admission.

// RetryDelay is the time between passes while a deletion waits, for a finalizer or after a failed write.
const RetryDelay = 200 * time.Millisecond

// Builtin returns a built-in resource by its name, such as "pods" or "leases.coordination.k8s.io".
func (r *Registry) Builtin(name string) *Resource { return r.resources[name] }

// Cached returns the newest objects in the cache, which must not be changed.
func (r *Resource) Cached() cache.Snapshot[Object] { return r.registry.cache.Snapshot(r.name) }

// CachedIn yields those of them that are in a namespace, or all for "".
func (r *Resource) CachedIn(namespace string) iter.Seq2[string, Object] {
	return r.Cached().Range(cacheKey(namespace, ""), "")
}

// Lookup returns an object from the cache, which must not be changed.
func (r *Resource) Lookup(namespace, name string) (Object, bool) {
	return r.Cached().Get(cacheKey(namespace, name))
}

// Add creates an object with its defaults, unless its name is taken.
func (r *Resource) Add(ctx context.Context, obj Object) error {
	// A store that is over its quota refuses even a write that would change nothing.
	if _, exists := r.Lookup(obj.GetNamespace(), obj.GetName()); exists {
		return nil
	}
	r.registry.scheme.Default(obj)
	_, err := r.Create(request.WithNamespace(ctx, obj.GetNamespace()), obj, rest.ValidateAllObjectFunc, &metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Edit changes the stored object of which seen is a version, unless that has gone.
// change may be called several times, and reports whether to write.
func (r *Resource) Edit(ctx context.Context, seen metav1.Object, change func(Object) bool) error {
	ctx = request.WithNamespace(ctx, seen.GetNamespace())
	return retry(ctx, func() error {
		current, entry, err := r.read(ctx, seen.GetName())
		if err != nil || current.GetUID() != seen.GetUID() || !change(current) {
			return ignoreNotFound(err)
		}
		return r.commitUpdate(ctx, current, entry)
	})
}

// Remove deletes the object of which seen is a version, with no grace period, and
// reports whether it has gone. A finalizer may still keep it.
func (r *Resource) Remove(ctx context.Context, seen metav1.Object) (gone bool, err error) {
	return r.RemoveWith(ctx, seen, metav1.NewDeleteOptions(0))
}

// RemoveWith spares another object that has taken the name. It orphans no dependent unless asked to.
func (r *Resource) RemoveWith(ctx context.Context, seen metav1.Object, options *metav1.DeleteOptions) (gone bool, err error) {
	options.Preconditions = metav1.NewUIDPreconditions(string(seen.GetUID()))
	if r.Kind.Orphans && options.PropagationPolicy == nil && !slices.ContainsFunc(seen.GetFinalizers(), isPolicyFinalizer) {
		options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	}
	_, gone, err = r.Delete(request.WithNamespace(ctx, seen.GetNamespace()), seen.GetName(), rest.ValidateAllObjectFunc, options)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return true, nil
	}
	return gone, err
}

// Follow calls seen with every object, and then with each new version, until ctx ends.
// If it falls behind the history it starts again. The objects must not be changed.
func (r *Resource) Follow(ctx context.Context, seen func(Object)) {
	for ctx.Err() == nil {
		snapshot := r.Cached()
		cursor, err := r.registry.cache.Watch(r.name, cache.Filter[Object]{}, snapshot.Revision)
		if err != nil {
			continue
		}
		for _, obj := range snapshot.Range("", "") {
			seen(obj)
		}
		for err == nil {
			var deliveries []cache.Delivery[Object]
			select {
			case <-ctx.Done():
				err = ctx.Err()
			case <-cursor.Ready():
				deliveries, _, err = cursor.Drain(nil)
			}
			for _, delivery := range deliveries {
				if delivery.Type != cache.Deleted {
					seen(delivery.Object)
				}
			}
		}
		cursor.Stop()
	}
}

// AwaitChange returns once an object may have changed since revision, or when again fires.
func (r *Resource) AwaitChange(ctx context.Context, revision int64, again <-chan time.Time) {
	var changed <-chan struct{}
	if cursor, err := r.registry.cache.Watch(r.name, cache.Filter[Object]{}, revision); err != nil {
		again = time.After(RetryDelay)
	} else {
		defer cursor.Stop()
		if missed, _, err := cursor.Drain(nil); err != nil || len(missed) > 0 {
			return
		}
		changed = cursor.Ready()
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-again:
	}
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
