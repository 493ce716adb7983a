package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/cpload/kubectl-cpload/core/internal/store"
	"github.com/cpload/kubectl-cpload/core/internal/table"
)

// Resource is the REST storage of one kind, or of one of its subresources.
type Resource struct {
	rest.TableConvertor
	Kind *Kind
	Part *Part // nil unless this is a subresource

	registry *Registry
	name     string // in the store and the cache
	// jsonStart is the opening brace of an object, with the kind that the cache leaves out of a built-in one.
	jsonStart []byte
}

func newResource(registry *Registry, kind *Kind, name string) *Resource {
	r := &Resource{Kind: kind, registry: registry, name: name, jsonStart: []byte("{")}
	if kind.Custom != nil {
		r.TableConvertor = table.Custom(kind.Custom.version.AdditionalPrinterColumns)
	} else {
		r.TableConvertor = table.Builtin(kind.GroupResource().String())
		r.jsonStart = fmt.Appendf(r.jsonStart, `"kind":%q,"apiVersion":%q,`, kind.Kind, kind.GroupVersion())
	}
	return r
}

// Subresource returns the storage through which part is written.
func (r *Resource) Subresource(part Part) *Resource {
	sub := *r
	sub.Part = &part
	return &sub
}

// IgnoredFields names the top-level fields that a write through r cannot change.
func (r *Resource) IgnoredFields() []string {
	var names []string
	if r.Kind.FixedSpec || r.Part != nil && r.Part.Field != "spec" {
		names = append(names, "spec")
	}
	if r.Part != nil && r.Kind.Custom != nil {
		names = append(names, "metadata")
	}
	for _, part := range r.Kind.Parts {
		if part.Field != "spec" && (r.Part == nil || r.Part.Field != part.Field) {
			names = append(names, part.Field)
		}
	}
	return names
}

// New implements rest.Updater.
func (r *Resource) New() runtime.Object { return r.Kind.New() }

// NewList implements rest.Lister.
func (r *Resource) NewList() runtime.Object { return r.Kind.NewList() }

// namespace is "" for all namespaces and for cluster-scoped kinds. The context
// of a request for a Namespace names that namespace, which is not its scope.
func (r *Resource) namespace(ctx context.Context) string {
	if !r.Kind.Namespaced {
		return ""
	}
	return request.NamespaceValue(ctx)
}

// cacheKey with an empty name is the prefix of the namespace's keys.
func cacheKey(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

func (r *Resource) storeKey(ctx context.Context, name string) string {
	return r.name + "/" + cacheKey(r.namespace(ctx), name)
}

// errRaced tells a write loop that its object changed since it was read.
var errRaced = errors.New("the object changed during the write")

// retry runs attempt until it no longer loses a race.
func retry(ctx context.Context, attempt func() error) error {
	for ctx.Err() == nil {
		if err := attempt(); !errors.Is(err, errRaced) {
			return statusError(err)
		}
	}
	return statusError(ctx.Err())
}

// read returns a private copy of an object from the store, and the entry that a write must expect.
func (r *Resource) read(ctx context.Context, name string) (Object, store.Entry, error) {
	entry, err := r.registry.store.Get(ctx, r.storeKey(ctx, name))
	if errors.Is(err, store.ErrNotFound) {
		return nil, entry, apierrors.NewNotFound(r.Kind.GroupResource(), name)
	}
	if err != nil {
		return nil, entry, err
	}
	obj, err := r.decode(entry)
	return obj, entry, err
}

// replace stores obj in place of old, unless the two are equal, and sets its resourceVersion.
func (r *Resource) replace(ctx context.Context, obj Object, old store.Entry) (store.Entry, error) {
	value, err := r.encode(obj)
	if err != nil || bytes.Equal(value, old.Value) {
		return old, err
	}
	revision, err := r.registry.store.Put(ctx, old.Key, value, old.Revision)
	if err := r.awaitWrite(ctx, obj, revision, err); err != nil {
		return old, err
	}
	return store.Entry{Key: old.Key, Value: value, Revision: revision}, nil
}

func (r *Resource) remove(ctx context.Context, obj Object, old store.Entry) error {
	revision, err := r.registry.store.Delete(ctx, old.Key, old.Revision)
	return r.awaitWrite(ctx, obj, revision, err)
}

// awaitWrite takes the outcome of a write to the store, and waits for the cache to have it.
func (r *Resource) awaitWrite(ctx context.Context, obj Object, revision int64, err error) error {
	if errors.Is(err, store.ErrConflict) {
		return errRaced
	}
	if err != nil {
		return err
	}
	obj.SetResourceVersion(formatRevision(revision))
	return r.registry.cache.WaitFor(ctx, revision)
}

// allocate calls Kind.Allocate, if the write needs it.
func (r *Resource) allocate(obj, old Object) (release func(), err error) {
	if r.Kind.Allocate == nil || r.Part != nil {
		return func() {}, nil
	}
	return r.Kind.Allocate(r, obj, old)
}

// servesAsStored reports whether clients see a cached object as it is, so that its encodings can be shared.
func (r *Resource) servesAsStored(cached Object) bool {
	return r.Kind.Alias == nil && (r.Kind.Custom == nil || r.Kind.Custom.current(cached))
}

// view returns a cached object as clients see it, which may be that object itself.
func (r *Resource) view(cached Object) (Object, error) {
	switch {
	case r.servesAsStored(cached):
		return cached, nil
	case r.Kind.Alias != nil:
		return r.Kind.Alias.FromStored(cached), nil
	default:
		obj := object(cached.DeepCopyObject())
		return obj, statusError(r.Kind.Custom.load(obj))
	}
}
