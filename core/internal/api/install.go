package api

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

var patchTypes = []string{
	string(types.JSONPatchType), string(types.MergePatchType), string(types.StrategicMergePatchType), string(types.ApplyYAMLPatchType),
}

// Install serves a resource and its subresources.
func (h *Handler) Install(resource *registry.Resource) error {
	storages := map[string]*registry.Resource{"": resource}
	for _, part := range resource.Kind.Parts {
		storages[part.Subresource] = resource.Subresource(part)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for subresource, storage := range storages {
		scope, err := h.scope(storage, subresource)
		if err != nil {
			return fmt.Errorf("serve %s: %w", resource.Kind.GroupResource(), err)
		}
		verbs := h.verbs(storage, scope)
		h.endpoints[route{scope.Resource, subresource}] = &endpoint{describe(resource.Kind, subresource, verbs), verbs}
	}
	return nil
}

func describe(kind *registry.Kind, subresource string, verbs map[string]http.Handler) metav1.APIResource {
	described := metav1.APIResource{Name: kind.Plural, Kind: kind.Kind, Namespaced: kind.Namespaced, Verbs: slices.Sorted(maps.Keys(verbs))}
	if subresource != "" {
		described.Name += "/" + subresource
	} else {
		described.SingularName, described.ShortNames, described.Categories = strings.ToLower(kind.Kind), kind.ShortNames, kind.Categories
	}
	return described
}

func (h *Handler) verbs(storage *registry.Resource, scope *handlers.RequestScope) map[string]http.Handler {
	read := func(handler http.Handler) http.Handler { return h.read(handler) }
	write := func(build func() http.HandlerFunc) http.Handler {
		return h.mutating(uninterrupted(build))
	}
	verbs := map[string]http.Handler{
		"get":    read(handlers.GetResource(storage, scope)),
		"update": write(func() http.HandlerFunc { return handlers.UpdateResource(storage, scope, h.admission) }),
		"patch":  write(func() http.HandlerFunc { return handlers.PatchResource(storage, scope, h.admission, patchTypes) }),
	}
	if storage.Part != nil {
		return verbs
	}
	verbs["list"] = read(handlers.ListResource(storage, storage, scope, false, minWatchTimeout))
	verbs["watch"] = handlers.ListResource(storage, storage, scope, true, minWatchTimeout)
	verbs["create"] = write(func() http.HandlerFunc { return handlers.CreateResource(storage, scope, h.admission) })
	verbs["delete"] = write(func() http.HandlerFunc { return handlers.DeleteResource(storage, true, scope, h.admission) })
	if !storage.Kind.NoDeleteCollection {
		verbs["deletecollection"] = write(func() http.HandlerFunc { return handlers.DeleteCollection(storage, true, scope, h.admission) })
	}
	return verbs
}

// scope has no internal version to convert to: each kind is its own hub.
func (h *Handler) scope(storage *registry.Resource, subresource string) (*handlers.RequestScope, error) {
	scheme, kind := h.options.Scheme, storage.Kind
	version := kind.GroupVersion()
	unsafe := runtime.UnsafeObjectConvertor(scheme)

	ignored := fieldpath.NewSet()
	for _, name := range storage.IgnoredFields() {
		ignored.Insert(fieldpath.MakePathOrDie(name))
	}
	fields, err := managedfields.NewDefaultFieldManager(h.types, unsafe, scheme, scheme, kind.GroupVersionKind, version, subresource,
		fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(version.String()): ignored}))
	if err != nil {
		return nil, err
	}
	return &handlers.RequestScope{
		Namer:                    handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !kind.Namespaced},
		Serializer:               h.codecs,
		ParameterCodec:           runtime.NewParameterCodec(scheme),
		Creater:                  scheme, //nolint:misspell // Upstream spells it so.
		Convertor:                selectorConvertor{scheme, kind},
		Defaulter:                scheme,
		Typer:                    scheme,
		UnsafeConvertor:          unsafe,
		Authorizer:               authorizerfactory.NewAlwaysAllowAuthorizer(),
		EquivalentResourceMapper: runtime.NewEquivalentResourceRegistry(),
		TableConvertor:           storage,
		FieldManager:             fields,
		Resource:                 version.WithResource(kind.Plural),
		Kind:                     kind.GroupVersionKind,
		Subresource:              subresource,
		MetaGroupVersion:         metav1.SchemeGroupVersion,
		HubGroupVersion:          version,
		MaxRequestBodyBytes:      maxBodyBytes,
	}, nil
}

// selectorConvertor takes the selectable fields from the kind, as a scheme
// cannot be changed once it is in use.
type selectorConvertor struct {
	runtime.ObjectConvertor
	kind *registry.Kind
}

func (c selectorConvertor) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	if c.kind.Field(label) == nil {
		return "", "", fmt.Errorf("field label not supported: %s", label)
	}
	return label, value, nil
}
