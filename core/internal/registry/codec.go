package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/core/internal/defaults"
	"github.com/cpload/kubectl-cpload/core/internal/store"
)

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

func formatRevision(revision int64) string { return strconv.FormatInt(revision, 10) }

func parseRevision(version string) (int64, error) {
	if version == "" {
		return 0, nil
	}
	revision, err := strconv.ParseInt(version, 10, 64)
	if err != nil || revision < 0 {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("invalid resource version: %q is not one that this server gave out", version))
	}
	return revision, nil
}
