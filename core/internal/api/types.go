package api

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// typeConverter puts off parsing a schema, which would be most of the time that a core takes to start.
type typeConverter func() (managedfields.TypeConverter, error)

func lazyTypes(scheme *runtime.Scheme, parse func(*runtime.Scheme) managedfields.TypeConverter) typeConverter {
	return sync.OnceValues(func() (managedfields.TypeConverter, error) { return parse(scheme), nil })
}

func (load typeConverter) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	types, err := load()
	if err != nil {
		return nil, err
	}
	return types.ObjectToTyped(obj, options...)
}

func (load typeConverter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	types, err := load()
	if err != nil {
		return nil, err
	}
	return types.TypedToObject(value)
}

// Warm parses the schema ahead of need. Every create tracks its fields with
// it, so once any create has been answered no later request can stall on it.
func (h *Handler) Warm() { _, _ = h.types() }
