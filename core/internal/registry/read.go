package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
)

// futureWait is how long kube-apiserver waits for a resourceVersion that it has not reached.
const futureWait = 3 * time.Second

// Get implements rest.Getter.
func (r *Resource) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	found, err := r.Find(ctx, r.namespace(ctx), name, options.ResourceVersion)
	if err != nil {
		return nil, err
	}
	return found.Object()
}

// Found is one version of an object in the cache.
type Found struct {
	resource  *Resource
	cached    Object
	encodings *cache.Encodings
}

// Find reads an object at a resourceVersion or later. A cluster-scoped kind ignores the namespace.
func (r *Resource) Find(ctx context.Context, namespace, name, version string) (Found, error) {
	snapshot, err := r.notOlderThan(ctx, version)
	if err != nil {
		return Found{}, err
	}
	if !r.Kind.Namespaced {
		namespace = ""
	}
	cached, encodings := snapshot.Lookup(cacheKey(namespace, name))
	if encodings == nil {
		return Found{}, apierrors.NewNotFound(r.Kind.GroupResource(), name)
	}
	return Found{r, cached, encodings}, nil
}

// Object returns it as clients see it. Only its top level may be changed.
func (f Found) Object() (runtime.Object, error) { return f.resource.view(shallowCopy(f.cached)) }

var newline = []byte("\n")

// JSON returns the parts of what upstream's compact serializer would write, around
// bytes that all readers share. It reports false for an object that has no such bytes.
func (f Found) JSON() (parts [3][]byte, shared bool) {
	if !f.resource.servesAsStored(f.cached) {
		return parts, false
	}
	data, err := f.encodings.Encoded(objectJSON, func() ([]byte, error) {
		if f.resource.Kind.Custom != nil {
			return json.Marshal(content(f.cached))
		}
		return json.Marshal(f.cached)
	})
	if err != nil {
		return parts, false
	}
	return [3][]byte{f.resource.jsonStart, data[1:], newline}, true
}

// List implements rest.Lister.
func (r *Resource) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	filter := r.filter(ctx, options)
	prefix := cacheKey(filter.Namespace, "")
	snapshot, from, err := r.listSource(ctx, prefix, options)
	if err != nil {
		return nil, err
	}
	limit := options.Limit
	if options.ResourceVersion == "0" && options.Continue == "" {
		limit = 0 // as in kube-apiserver, whose cache answers these whole
	}

	var (
		items     []runtime.Object
		last      string
		remaining int64
	)
	for key, obj := range snapshot.Range(prefix, from) {
		if limit > 0 && int64(len(items)) == limit {
			remaining++
			if filter.Match != nil {
				break
			}
		} else if filter.Match == nil || filter.Match(obj) {
			if obj, err = r.view(obj); err != nil {
				return nil, err
			}
			items, last = append(items, obj), key
		}
	}

	list := r.Kind.NewList()
	if err := meta.SetList(list, items); err != nil {
		return nil, statusError(err)
	}
	listMeta, err := meta.ListAccessor(list)
	if err != nil {
		return nil, statusError(err)
	}
	listMeta.SetResourceVersion(formatRevision(snapshot.Revision))
	if remaining > 0 {
		// The token's helpers insist on a prefix, hence the leading slash.
		token, err := storage.EncodeContinue("/"+last+"\x00", "/"+prefix, snapshot.Revision)
		if err != nil {
			return nil, statusError(err)
		}
		r.registry.cache.Pin(snapshot)
		listMeta.SetContinue(token)
		if filter.Match == nil {
			listMeta.SetRemainingItemCount(&remaining)
		}
	}
	return list, nil
}

// listSource picks the snapshot that a list reads, and the key at which it starts.
func (r *Resource) listSource(ctx context.Context, prefix string, options *internalversion.ListOptions) (snapshot cache.Snapshot[Object], from string, err error) {
	versioned := options.ResourceVersion != "" && options.ResourceVersion != "0"
	if options.Continue != "" {
		if versioned {
			return snapshot, "", apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
		}
		return r.resume(ctx, prefix, options.Continue)
	}
	match := options.ResourceVersionMatch
	if versioned && (match == metav1.ResourceVersionMatchExact || match == "" && options.Limit > 0) {
		snapshot, err = r.exactly(ctx, options.ResourceVersion)
	} else {
		snapshot, err = r.notOlderThan(ctx, options.ResourceVersion)
	}
	return snapshot, "", err
}

// resume reads a continue token. When that has expired, the error carries
// another, with a negative revision, which goes on in the newest state.
func (r *Resource) resume(ctx context.Context, prefix, token string) (snapshot cache.Snapshot[Object], from string, err error) {
	key, revision, err := storage.DecodeContinue(token, "/"+prefix)
	if err != nil {
		return snapshot, "", apierrors.NewBadRequest(fmt.Sprintf("invalid continue token: %v", err))
	}
	if revision < 0 {
		snapshot, err = r.notOlderThan(ctx, "")
	} else {
		snapshot, err = r.exactly(ctx, formatRevision(revision))
	}
	if apierrors.IsResourceExpired(err) {
		expired := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. " +
			"Start a new list without it, or go on from the newest state with the continue token in this response.")
		if expired.ErrStatus.Continue, err = storage.EncodeContinue(key, "/"+prefix, -1); err == nil {
			err = expired
		}
	}
	return snapshot, key[1:], statusError(err)
}

// notOlderThan returns the newest snapshot, once that has reached the version.
// The empty version asks for a consistent read, and "0" for whatever the cache has.
func (r *Resource) notOlderThan(ctx context.Context, version string) (snapshot cache.Snapshot[Object], err error) {
	if version == "" {
		err = r.registry.Sync(ctx)
	} else {
		_, err = r.reach(ctx, version)
	}
	return r.Cached(), cmp.Or(err, statusError(r.registry.cache.Err()))
}

func (r *Resource) exactly(ctx context.Context, version string) (snapshot cache.Snapshot[Object], err error) {
	revision, err := r.reach(ctx, version)
	if err == nil {
		snapshot, err = r.registry.cache.SnapshotAt(r.name, revision)
	}
	return snapshot, statusError(err)
}

// reach gives the cache a short while to get to a version that a client named.
func (r *Resource) reach(ctx context.Context, version string) (int64, error) {
	objects := r.registry.cache
	revision, err := parseRevision(version)
	if err != nil || revision <= objects.Revision() {
		return revision, err
	}
	ctx, cancel := context.WithTimeout(ctx, futureWait)
	defer cancel()
	if objects.WaitFor(ctx, revision) != nil {
		return 0, storage.NewTooLargeResourceVersionError(uint64(revision), uint64(objects.Revision()), 1)
	}
	return revision, nil
}
