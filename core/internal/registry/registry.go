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
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
	"github.com/cpload/kubectl-cpload/core/internal/defaults"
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
	cascades   *cascades
	addresses  addresses
	tokenKey   []byte
	// definitionsAt is the revision up to which the stored definitions are served.
	definitionsAt atomic.Int64
	watches       era
}

// New returns a registry of the built-in kinds. It serves nothing until Run is called.
func New(options Options) *Registry {
	r := &Registry{
		scheme:    options.Scheme,
		codec:     protobuf.NewSerializer(options.Scheme, options.Scheme),
		store:     options.Store,
		bookmarks: options.BookmarkInterval,
		resources: map[string]*Resource{},
		addresses: addresses{reserved: map[holding]bool{}},
		tokenKey:  []byte(rand.Text() + rand.Text()),
	}
	r.cache = cache.New(options.Cache, r.receive)
	for _, kind := range append([]*Kind{definitionKind, apiServiceKind}, builtins...) {
		name := kind.GroupResource().String()
		r.resources[name] = newResource(r, kind, name)
	}
	r.namespaces = newNamespaces(r.resources[namespaceKind.Plural])
	r.cascades = &cascades{registry: r, nudged: make(signal, 1), owners: map[types.UID]string{}}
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
	for name, crd := range r.cache.Snapshot(definitionKind.GroupResource().String()).Range("", "") {
		if r.resources[name] == nil {
			resources = append(resources, r.storedResource(as[*definition](crd)))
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

// Run feeds the cache and finishes deletions, until ctx ends or the feed fails.
func (r *Registry) Run(ctx context.Context) error {
	var controllers sync.WaitGroup
	defer controllers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	controllers.Go(func() { r.namespaces.nudged.repeat(ctx, r.namespaces.pass) })
	controllers.Go(func() { r.cascades.nudged.repeat(ctx, r.cascades.pass) })
	defer r.CloseWatches()
	return r.cache.Run(ctx, r.store)
}

// Ready returns why the registry cannot serve, or nil.
func (r *Registry) Ready(ctx context.Context) error {
	_, err := r.store.Revision(ctx)
	return cmp.Or(r.cache.Err(), err)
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

// receive sees every stored version of every object, whichever core wrote it. So a deletion is
// finished even if the core that began it has stopped, or never learnt that its write had landed.
func (r *Registry) receive(name string, entry store.Entry) (Object, error) {
	obj, err := r.decodeForCache(name, entry)
	if err == nil && obj.GetDeletionTimestamp() != nil {
		r.cascades.note(obj)
		if name == namespaceKind.Plural {
			r.namespaces.nudged.send()
		}
	}
	return obj, err
}

// decodeForCache refuses a key that holds anything but the object that it names.
func (r *Registry) decodeForCache(name string, entry store.Entry) (obj Object, err error) {
	switch resource := r.resources[name]; {
	case resource != nil:
		obj, err = resource.decode(entry)
	case isCustom(entry):
		obj, err = decodeCustom(entry)
	default:
		err = fmt.Errorf("resource %q is not served", name)
	}
	if err == nil && entry.Key != name+"/"+cacheKey(obj.GetNamespace(), obj.GetName()) {
		err = errors.New("its value has another name")
	}
	return obj, err
}

// encode leaves the resourceVersion out, so that equal objects give equal bytes.
func (r *Resource) encode(obj Object) ([]byte, error) {
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		data, err := r.encodeCustom(custom)
		return data, statusError(err)
	}
	stored, kind := shallowCopy(obj), r.Kind
	if alias := kind.Alias; alias != nil {
		stored, kind = alias.ToStored(obj), alias.Of
	}
	stored.SetResourceVersion("")
	stored.SetSelfLink("")
	stored.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
	data, err := runtime.Encode(r.registry.codec, stored)
	return data, statusError(err)
}

func (r *Resource) decode(entry store.Entry) (obj Object, err error) {
	switch alias := r.Kind.Alias; {
	case alias != nil:
		if obj, err = r.registry.decodeBuiltin(alias.Of, entry); err == nil {
			obj = alias.FromStored(obj)
		}
	case r.registry.resources[r.name] != nil:
		obj, err = r.registry.decodeBuiltin(r.Kind, entry)
	default:
		if obj, err = decodeCustom(entry); err == nil && r.Kind.Custom != nil {
			err = r.Kind.Custom.load(obj)
		}
	}
	return obj, err
}

func (r *Registry) decodeBuiltin(kind *Kind, entry store.Entry) (obj Object, err error) {
	if obj = kind.New(); isCustom(entry) {
		// It was stored under a definition, by a release in which its kind was not built in.
		err = json.Unmarshal(entry.Value, obj)
	} else {
		err = runtime.DecodeInto(r.codec, entry.Value, obj)
	}
	if err != nil {
		return nil, err
	}
	r.scheme.Default(obj)
	defaults.Upgrade(obj)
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
