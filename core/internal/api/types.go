package api

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// typeConverter puts off parsing the schema of the built-in kinds, which would
// be most of the time that a core takes to start.
type typeConverter func() managedfields.TypeConverter

func newTypeConverter(scheme *runtime.Scheme) typeConverter {
	return sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme) })
}

func (load typeConverter) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	return load().ObjectToTyped(obj, options...)
}

func (load typeConverter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return load().TypedToObject(value)
}

// Warm parses the schema ahead of need. Every create tracks its fields with
// it, so once any create has been answered no later request can stall on it.
func (h *Handler) Warm() { h.types() }
