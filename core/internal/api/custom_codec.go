package api

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/versioning"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

func (h *Handler) customDialect(kind *registry.Kind) dialect {
	objects := customScheme{h.options.Scheme, kind}
	formats := h.codecs.SupportedMediaTypes()
	return dialect{
		objects: objects, unsafe: objects,
		serializer: customCodecs{objects, formats},
		// Protobuf remains for metadata-only responses.
		formats:      slices.DeleteFunc(slices.Clone(formats), func(f runtime.SerializerInfo) bool { return !f.EncodesAsText }),
		patchTypes:   []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType)},
		types:        customTypes(kind),
		fieldManager: managedfields.NewDefaultCRDFieldManager,
	}
}

// customScheme stands in for a scheme that knows one custom kind.
type customScheme struct {
	*runtime.Scheme
	kind *registry.Kind
}

func (s customScheme) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj, nil
}

// Default leaves an object that cannot conform to validation, or to the store, which report it.
func (s customScheme) Default(obj runtime.Object) {
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		_, _ = s.kind.Custom.Conform(custom)
	}
}

// ConvertToVersion only renames the version of a custom object. All else that
// is sent, a Status or a watch event, belongs to no group.
func (s customScheme) ConvertToVersion(obj runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	if _, ok := obj.(runtime.Unstructured); !ok {
		return s.Scheme.ConvertToVersion(obj, corev1.SchemeGroupVersion)
	}
	from := obj.GetObjectKind().GroupVersionKind()
	to, ok := target.KindForGroupVersionKinds([]schema.GroupVersionKind{from})
	if !ok || s.kind.Custom.Versions[to.Version] == nil {
		return nil, runtime.NewNotRegisteredGVKErrForTarget(s.kind.GroupResource().String(), from, target)
	}
	if to != from {
		obj = obj.DeepCopyObject()
		obj.GetObjectKind().SetGroupVersionKind(to)
	}
	return obj, nil
}

type customCodecs struct {
	scheme  customScheme
	formats []runtime.SerializerInfo
}

func (c customCodecs) SupportedMediaTypes() []runtime.SerializerInfo { return c.formats }

func (c customCodecs) EncoderForVersion(encoder runtime.Encoder, version runtime.GroupVersioner) runtime.Encoder {
	return versioning.NewCodec(encoder, nil, c.scheme, c.scheme.Scheme, c.scheme, nil, anyCustomVersion{version}, nil, "custom")
}

// anyCustomVersion gives all custom versions one identifier, as upstream keeps each that it has seen for good.
// No encoding is mixed up, since only that of a kind's stored version is shared.
type anyCustomVersion struct{ runtime.GroupVersioner }

func (anyCustomVersion) Identifier() string { return "custom" }

func (c customCodecs) DecoderToVersion(decoder runtime.Decoder, _ runtime.GroupVersioner) runtime.Decoder {
	text, ok := decoder.(*json.Serializer)
	return customDecoder{decoder, c.scheme.kind.Custom, ok && text.IsStrict()}
}

// customDecoder prunes and defaults what it reads. A strict one reports what it pruned.
type customDecoder struct {
	runtime.Decoder
	custom *registry.Custom
	strict bool
}

func (d customDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	target, ok := into.(*unstructured.Unstructured)
	if !ok {
		return d.Decoder.Decode(data, defaults, into)
	}
	// The handlers read the expected kind from into when decoding fails, so it changes only on success.
	custom := &unstructured.Unstructured{}
	obj, kind, err := d.Decoder.Decode(data, defaults, custom)
	var complaints []error
	if strict, isStrict := runtime.AsStrictDecodingError(err); isStrict && obj != nil {
		complaints = strict.Errors()
	} else if err != nil {
		return nil, kind, err
	}
	unknown, err := d.custom.Conform(custom)
	if err != nil {
		return nil, kind, err
	}
	*target = *custom
	for _, path := range unknown {
		complaints = append(complaints, fmt.Errorf("unknown field %q", path))
	}
	if d.strict && len(complaints) > 0 {
		return target, kind, runtime.NewStrictDecodingError(complaints)
	}
	return target, kind, nil
}
