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
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

	resources map[string]*Resource // the built-in ones, by Resource.name

	namespaces *namespaces
	watches    era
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
	for _, kind := range append([]*Kind{definitionKind, apiServiceKind}, builtins...) {
		name := kind.GroupResource().String()
		r.resources[name] = newResource(r, kind, name)
	}
	r.namespaces = newNamespaces(r.resources[namespaceKind.Plural])
	return r
}

// Builtins returns the built-in resources, without their subresources.
func (r *Registry) Builtins() []*Resource { return slices.Collect(maps.Values(r.resources)) }

// Resources returns every resource that can have objects, once. The custom ones
// come from the cache, served yet or not, and are fit only for counting and deleting.
func (r *Registry) Resources() []*Resource {
	resources := r.Builtins()
	for _, crd := range r.cache.Snapshot(definitionKind.GroupResource().String()).Range("", "") {
		resources = append(resources, r.storedResource(as[*definition](crd)))
	}
	return resources
}

// Counts returns how many objects of each resource are stored.
func (r *Registry) Counts() map[schema.GroupResource]int {
	counts := map[schema.GroupResource]int{}
	for _, resource := range r.Resources() {
		counts[resource.Kind.GroupResource()] = r.cache.Snapshot(resource.name).Len()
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
	if isCustom(entry) {
		return decodeCustom(entry)
	}
	resource := r.resources[name]
	if resource == nil {
		return nil, fmt.Errorf("resource %q is not served", name)
	}
	return resource.decode(entry)
}

// encode leaves the resourceVersion out, so that equal objects give equal bytes.
func (r *Resource) encode(obj Object) ([]byte, error) {
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		data, err := r.encodeCustom(custom)
		return data, statusError(err)
	}
	stored := shallowCopy(obj)
	stored.SetResourceVersion("")
	stored.SetSelfLink("")
	stored.GetObjectKind().SetGroupVersionKind(r.Kind.GroupVersionKind)
	data, err := runtime.Encode(r.registry.codec, stored)
	return data, statusError(err)
}

func (r *Resource) decode(entry store.Entry) (Object, error) {
	if isCustom(entry) {
		obj, err := decodeCustom(entry)
		if err == nil && r.Kind.Custom != nil {
			err = r.Kind.Custom.load(obj)
		}
		return obj, err
	}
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
	if failure, ok := errors.AsType[*store.BackendError](err); ok {
		return unclassified(failure)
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
