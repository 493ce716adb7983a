package registry

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
)

// endOfList is what follows the last item in upstream's compact JSON.
var endOfList = []byte("]}\n")

// objectJSON is an object as the cache has it: a built-in one has no kind, like an item of a list.
var objectJSON = cache.Format{Name: runtime.ContentTypeJSON}

// ListJSON returns a serializer with the output of compact, upstream's for JSON, that
// encodes each version of an object once, however often List returns it.
func (r *Resource) ListJSON(compact runtime.Serializer) runtime.Serializer {
	if r.Kind.Custom != nil || r.Kind.Alias != nil { // what a list shows of these is not what is cached
		return compact
	}
	return listJSON{compact, r, reflect.TypeOf(r.Kind.NewList())}
}

type listJSON struct {
	runtime.Serializer
	resource *Resource
	listType reflect.Type
}

func (s listJSON) Encode(list runtime.Object, w io.Writer) error {
	if reflect.TypeOf(list) != s.listType {
		return s.Serializer.Encode(list, w)
	}
	start, err := s.start(list)
	if err != nil {
		return err
	}
	if _, err := w.Write(start); err != nil {
		return err
	}
	var separator []byte
	newest, comma := s.resource.Cached(), []byte(",")
	err = meta.EachListItem(list, func(item runtime.Object) error {
		data, err := itemJSON(newest, object(item))
		if err == nil {
			_, err = w.Write(separator)
		}
		if err == nil {
			_, err = w.Write(data)
		}
		separator = comma
		return err
	})
	if err == nil {
		_, err = w.Write(endOfList)
	}
	return err
}

// start returns what precedes the first item.
func (s listJSON) start(list runtime.Object) ([]byte, error) {
	empty := s.resource.Kind.NewList()
	reflect.ValueOf(empty).Elem().Set(reflect.ValueOf(list).Elem())
	if err := meta.SetList(empty, nil); err != nil {
		return nil, err
	}
	data, err := runtime.Encode(s.Serializer, empty)
	return bytes.TrimSuffix(data, endOfList), err
}

// itemJSON shares the bytes only of the newest version, which a later page or an old revision may not hold.
func itemJSON(newest cache.Snapshot[Object], obj Object) ([]byte, error) {
	encode := func() ([]byte, error) { return json.Marshal(obj) }
	cached, encodings := newest.Lookup(cacheKey(obj.GetNamespace(), obj.GetName()))
	if encodings == nil || cached.GetResourceVersion() != obj.GetResourceVersion() {
		return encode()
	}
	return encodings.Encoded(objectJSON, encode)
}
