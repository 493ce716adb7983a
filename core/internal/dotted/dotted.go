// Package dotted reaches the fields of built-in objects by a path of Go names, such as "Spec.Replicas",
// so that one rule can serve many kinds. A path that the type lacks is a mistake in the program.
package dotted

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
)

// Field returns the field itself, which can be set. It is invalid if a pointer on the way is nil.
func Field(obj runtime.Object, path string) reflect.Value {
	value := reflect.ValueOf(obj)
	for name := range strings.SplitSeq(path, ".") {
		if value = reflect.Indirect(value); !value.IsValid() {
			break
		}
		value = value.FieldByName(name)
	}
	return value
}

// Value returns what a field holds or points to, or nil.
func Value(obj runtime.Object, path string) any {
	if value := reflect.Indirect(Field(obj, path)); value.IsValid() {
		return value.Interface()
	}
	return nil
}

// Number reads an integer, or the length of a list or map. It is 0 for a nil pointer.
func Number(obj runtime.Object, path string) int64 {
	switch value := reflect.Indirect(Field(obj, path)); {
	case !value.IsValid():
		return 0
	case value.CanInt():
		return value.Int()
	default:
		return int64(value.Len())
	}
}

// Differ reports whether two objects of one type differ in any of the fields.
func Differ(a, b runtime.Object, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		return !equality.Semantic.DeepEqual(Field(a, path).Interface(), Field(b, path).Interface())
	})
}
