package registry

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/cpload/kubectl-cpload/core/internal/dotted"
)

// Object is any stored object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Kind describes how one resource is served. Every hook may be nil. The fields of
// its objects are the business of the packages defaults, validate and table.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	Singular   string // empty for the kind in lower case
	ShortNames []string
	Categories []string
	Namespaced bool

	New     func() Object
	NewList func() runtime.Object
	// ValidName checks names beyond their being a path segment.
	ValidName validation.ValidateNameFunc
	// Fields are what selectors may name, beside metadata.name and metadata.namespace.
	Fields map[string]func(Object) string

	CreateOnUpdate     bool // a PUT of a missing object creates it
	NeedsVersion       bool // a PUT must carry a resourceVersion
	ReturnsDeleted     bool // a DELETE answers with the object, not a Status
	NoDeleteCollection bool
	FixedSpec          bool // an update leaves the spec as it was, and nobody manages its fields
	Orphans            bool // a DELETE that names no propagation policy orphans the dependents
	NoCascade          bool // a DELETE ignores the propagation policy

	// Parts are the top-level fields, other than metadata, that only a subresource writes.
	Parts []Part
	// Actions are the subresources that take a POST.
	Actions []Action
	// Generation names the Go fields whose changes metadata.generation counts. If it is nil, the kind has no generation.
	Generation []string
	// Schema is a custom kind's openAPIV3Schema as JSON, and nil for a built-in kind.
	Schema []byte
	// Custom is nil for a built-in kind. Its rules take the place of the hooks below.
	Custom *Custom
	// Alias is nil unless the objects are stored as those of another kind.
	Alias *Alias
	// Scale is nil unless the kind has that subresource.
	Scale *Scaling

	// Validate checks what depends on the other kinds served. old is nil on creation, part unless a subresource is written.
	Validate func(obj, old Object, part *Part) field.ErrorList
	// Sign records who creates an object.
	Sign func(Object, user.Info)
	// Allocate gives an object, after its defaults, what no other may have. That is reserved until release, which follows the write.
	Allocate func(r *Resource, obj, old Object) (release func(), err error)
	// GracePeriod gives the seconds that a deleted object stays, from those requested, if any.
	GracePeriod func(obj Object, requested *int64) int64
	// Terminate completes an object that has been marked as deleted, or refuses the deletion.
	Terminate func(Object) error
	// Held reports whether something other than its finalizers keeps a deleted object.
	Held func(Object) bool
}

// Alias serves the objects of one kind under the names of another. The Fields of the alias read stored objects.
type Alias struct {
	Of *Kind
	// Each result shares all but its top level with the argument.
	ToStored, FromStored func(Object) Object
}

// Part is a top-level field that is written through a subresource.
type Part struct {
	Subresource string
	Field       string // as in JSON
	// Copy sets the field of to from that of from.
	Copy func(to, from Object)
	// Initial keeps what a creation brings. Otherwise the field starts empty.
	Initial bool
}

// GroupResource is how errors and store keys name the kind.
func (k *Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Plural}
}

// Field returns the reader of a field that selectors may name, or nil.
func (k *Kind) Field(name string) func(Object) string {
	switch name {
	case "metadata.name":
		return Object.GetName
	case "metadata.namespace":
		return Object.GetNamespace
	default:
		return k.Fields[name]
	}
}

var statusPart = Part{Subresource: "status", Field: "status", Copy: copyField("Status")}

func copyField(name string) func(to, from Object) {
	return func(to, from Object) { dotted.Field(to, name).Set(dotted.Field(from, name)) }
}

// shallowCopy lends out a cached object. Encoders set the kind on what they
// are given, but change nothing below the top level.
func shallowCopy(obj Object) Object {
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		return shallowCustom(custom)
	}
	source := reflect.ValueOf(obj).Elem()
	target := reflect.New(source.Type())
	target.Elem().Set(source)
	copied, _ := reflect.TypeAssert[Object](target)
	return copied
}

// as asserts the type of an object that a kind's hook was given, which New fixes.
func as[T Object](obj Object) T {
	typed, _ := obj.(T)
	return typed
}
