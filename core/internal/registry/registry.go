// Package registry gives stored objects the rules of the Kubernetes API:
// names, versions, preconditions, dry runs, finalizers, subresources and the
// life of a namespace. Its [Resource] is what upstream's verb handlers call.
//
// Writes go to the store and reads to the watch cache. A write returns only
// when the cache has it, which keeps writers from outrunning the feed. Every
// error that a Resource returns is an API status.
package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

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
	deleting   func(Object)
	allocator  allocator
	tokenKey   []byte
	watches    watchGeneration
}

// New returns a registry of the built-in kinds. It serves nothing until Run is called.
func New(options Options) *Registry {
	r := &Registry{
		scheme:    options.Scheme,
		codec:     protobuf.NewSerializer(options.Scheme, options.Scheme),
		store:     options.Store,
		bookmarks: options.BookmarkInterval,
		resources: map[string]*Resource{},
		allocator: allocator{reserved: map[address]bool{}},
		tokenKey:  []byte(rand.Text() + rand.Text()),
	}
	r.cache = cache.New(options.Cache, r.receive)
	for _, kind := range append([]*Kind{definitionKind, apiServiceKind}, builtins...) {
		name := kind.GroupResource().String()
		r.resources[name] = newResource(r, kind, name)
	}
	r.namespaces = &namespaces{resource: r.resources[namespaceKind.Plural]}
	return r
}

// Builtins returns the built-in resources, without their subresources.
func (r *Registry) Builtins() []*Resource { return slices.Collect(maps.Values(r.resources)) }

// Aliases returns the built-in resources whose objects are those of another.
func (r *Registry) Aliases() []*Resource {
	return []*Resource{newResource(r, newEventKind, eventKind.Plural)}
}

// Resources returns every resource that can have objects, once. The custom ones
// come from the cache, served yet or not, and are fit only for counting and deleting.
func (r *Registry) Resources() []*Resource {
	resources := r.Builtins()
	for name, crd := range r.cache.Snapshot(definitions).Range("", "") {
		if r.resources[name] == nil {
			resources = append(resources, r.StoredResource(as[*definition](crd)))
		}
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

// Stored returns the number of objects of a resource, and their size in the store.
func (r *Registry) Stored(resource schema.GroupResource) (count, bytes int64) {
	snapshot := r.cache.Snapshot(resource.String())
	return int64(snapshot.Len()), snapshot.Bytes()
}

// OnDeleting has note called with every stored version of an object that is being deleted, whichever core wrote it. So a deletion
// is finished even if the core that began it has stopped, or never learnt that its write had landed. Call it before Run.
func (r *Registry) OnDeleting(note func(Object)) { r.deleting = note }

// Run feeds the cache, until ctx ends or the feed fails.
func (r *Registry) Run(ctx context.Context) error {
	defer r.CloseWatches()
	return r.cache.Run(ctx, r.store)
}

// Ready returns why the registry cannot serve, or nil.
func (r *Registry) Ready(ctx context.Context) error {
	_, err := r.store.Revision(ctx)
	return cmp.Or(r.cache.Err(), err)
}

// FeedError returns why the cache no longer follows the store, or nil.
func (r *Registry) FeedError() error { return r.cache.Err() }

// Bootstrap waits for the cache and creates the namespaces that every cluster has.
func (r *Registry) Bootstrap(ctx context.Context) error {
	if err := r.Sync(ctx); err != nil {
		return err
	}
	return r.namespaces.createInitial(ctx)
}

// Sync returns once the cache holds every write acknowledged before the call.
func (r *Registry) Sync(ctx context.Context) error {
	revision, err := r.store.Revision(ctx)
	if err == nil {
		err = r.cache.WaitFor(ctx, revision)
	}
	return statusError(err)
}

func (r *Registry) receive(name string, entry store.Entry) (Object, error) {
	obj, err := r.decodeForCache(name, entry)
	if err == nil && obj.GetDeletionTimestamp() != nil {
		r.deleting(obj)
	}
	return obj, err
}
