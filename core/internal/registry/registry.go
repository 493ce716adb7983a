// Package registry gives stored objects the rules of the Kubernetes API:
// names, versions, preconditions, dry runs, finalizers, subresources and the
// life of a namespace. Its [Resource] is what upstream's verb handlers call.
//
// Writes go to the store and reads to the watch cache. A write returns only
// when the cache has it, which keeps writers from outrunning the feed. Every
// error that a Resource returns is an API status.
package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// Options configure a Registry.
type Options struct {
	Scheme           *runtime.Scheme // must have been through AddToScheme
	Store            store.Store
	Cache            cache.Options
	BookmarkInterval time.Duration
}

// Registry is the set of served kinds over one store.
type Registry struct {
	scheme    *runtime.Scheme
	codec     runtime.Serializer
	store     store.Store
	cache     *cache.Cache[Object]
	bookmarks time.Duration

	mu        sync.RWMutex
	resources map[string]*Resource // by Resource.name

	namespaces *namespaces
}

// New returns a registry of the built-in kinds. It serves nothing until Run is called.
func New(options Options) *Registry {
	r := &Registry{
		scheme:    options.Scheme,
		codec:     protobuf.NewSerializer(options.Scheme, options.Scheme),
		store:     options.Store,
		bookmarks: options.BookmarkInterval,
		resources: map[string]*Resource{},
	}
	r.cache = cache.New(options.Cache, r.decodeForCache)
	for _, kind := range builtins {
		r.add(kind)
	}
	r.namespaces = newNamespaces(r.resources[namespaceKind.Plural])
	return r
}

// add may be called while the registry serves.
func (r *Registry) add(kind *Kind) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := kind.GroupResource().String()
	r.resources[name] = newResource(r, kind, name)
}

// Resources returns the served resources, without their subresources.
func (r *Registry) Resources() []*Resource {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.resources))
}

// Counts returns how many objects of each resource are stored.
func (r *Registry) Counts() map[schema.GroupResource]int {
	counts := map[schema.GroupResource]int{}
	for _, resource := range r.Resources() {
		n := 0
		for range r.cache.Snapshot(resource.name).Range("", "") {
			n++
		}
		counts[resource.Kind.GroupResource()] = n
	}
	return counts
}

// Run feeds the cache and empties deleted namespaces, until ctx ends or the feed fails.
func (r *Registry) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.cache.Run(ctx, r.store) })
	group.Go(func() error { return r.namespaces.run(ctx) })
	return group.Wait()
}

// Bootstrap waits for the cache and creates the namespaces that every cluster has.
func (r *Registry) Bootstrap(ctx context.Context) error {
	if err := r.sync(ctx); err != nil {
		return err
	}
	return r.namespaces.createInitial(ctx)
}

// sync returns once the cache holds every write acknowledged before the call.
func (r *Registry) sync(ctx context.Context) error {
	revision, err := r.store.Revision(ctx)
	if err == nil {
		err = r.cache.WaitFor(ctx, revision)
	}
	return statusError(err)
}

func (r *Registry) decodeForCache(name string, entry store.Entry) (Object, error) {
	r.mu.RLock()
	resource := r.resources[name]
	r.mu.RUnlock()
	if resource == nil {
		return nil, fmt.Errorf("resource %q is not served", name)
	}
	return resource.decode(entry)
}

// encode leaves the resourceVersion out, so that equal objects give equal bytes.
func (r *Resource) encode(obj Object) ([]byte, error) {
	stored := shallowCopy(obj)
	stored.SetResourceVersion("")
	stored.SetSelfLink("")
	stored.GetObjectKind().SetGroupVersionKind(r.Kind.GroupVersionKind)
	data, err := runtime.Encode(r.registry.codec, stored)
	return data, statusError(err)
}

func (r *Resource) decode(entry store.Entry) (Object, error) {
	obj := r.Kind.New()
	if err := runtime.DecodeInto(r.registry.codec, entry.Value, obj); err != nil {
		return nil, err
	}
	// The items of a list carry no kind.
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	obj.SetResourceVersion(formatRevision(entry.Revision))
	return obj, nil
}

func formatRevision(revision int64) string { return strconv.FormatInt(revision, 10) }

// statusError gives any error, or nil, the form in which a client should see it.
func statusError(err error) error {
	if err == nil {
		return nil
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status
	}
	if expired, ok := errors.AsType[*cache.ExpiredError](err); ok {
		return apierrors.NewResourceExpired(expired.Error())
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return apierrors.NewTimeoutError("request did not complete within requested timeout - "+err.Error(), 0)
	case errors.Is(err, cache.ErrStopped):
		return apierrors.NewServiceUnavailable(err.Error())
	default:
		return apierrors.NewInternalError(err)
	}
}
