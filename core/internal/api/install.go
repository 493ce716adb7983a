package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extapply "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/registry/rest"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	regapply "k8s.io/kube-aggregator/pkg/client/applyconfiguration"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// dialect is how objects are read, written and merged: one way for built-in kinds, another for each custom one.
type dialect struct {
	objects interface {
		runtime.ObjectCreater
		runtime.ObjectConvertor
		runtime.ObjectDefaulter
	}
	unsafe       runtime.ObjectConvertor
	serializer   runtime.NegotiatedSerializer
	formats      []runtime.SerializerInfo // of whole objects; nil for all
	patchTypes   []string
	types        typeConverter
	fieldManager newFieldManager
}

type newFieldManager func(managedfields.TypeConverter, runtime.ObjectConvertor, runtime.ObjectDefaulter, runtime.ObjectCreater,
	schema.GroupVersionKind, schema.GroupVersion, string, map[fieldpath.APIVersion]fieldpath.Filter) (*managedfields.FieldManager, error)

func (h *Handler) builtinDialect() dialect {
	return dialect{
		objects: h.options.Scheme, unsafe: runtime.UnsafeObjectConvertor(h.options.Scheme), serializer: h.codecs,
		patchTypes: []string{
			string(types.JSONPatchType), string(types.MergePatchType), string(types.StrategicMergePatchType), string(types.ApplyYAMLPatchType),
		},
		types: h.types, fieldManager: managedfields.NewDefaultFieldManager,
	}
}

// install serves a built-in resource and its subresources.
func (h *Handler) install(resource *registry.Resource) error {
	d := h.builtinDialect()
	switch resource.Kind.Group {
	case extv1.GroupName:
		d.types = lazyTypes(h.options.Scheme, extapply.NewTypeConverter)
	case regv1.GroupName:
		d.types = lazyTypes(h.options.Scheme, regapply.NewTypeConverter)
	}
	endpoints, err := h.endpointsOf(resource, d)
	if err != nil {
		return err
	}
	h.mu.Lock()
	maps.Copy(h.endpoints, endpoints)
	h.mu.Unlock()
	h.changed()
	return nil
}

func (h *Handler) endpointsOf(resource *registry.Resource, d dialect) (map[route]*endpoint, error) {
	kind := resource.Kind
	storages := map[string]*registry.Resource{"": resource}
	for _, part := range kind.Parts {
		storages[part.Subresource] = resource.Subresource(part)
	}
	endpoints := map[route]*endpoint{}
	for subresource, storage := range storages {
		scope, err := h.scope(d, kind, kind.GroupVersionKind, subresource, storage.IgnoredFields())
		if err != nil {
			return nil, err
		}
		scope.TableConvertor = storage
		verbs := h.objectVerbs(storage.Storage(), scope, d)
		switch subresource {
		case "":
			h.addCollectionVerbs(verbs, storage, scope)
		case "finalize":
			verbs = map[string]http.Handler{"update": verbs["update"]}
		}
		endpoints[route{scope.Resource, subresource}] = &endpoint{discovery: describe(kind, subresource, verbs), kind: kind, verbs: verbs}
	}
	if kind.Scale != nil {
		err := h.addOfOtherKind(endpoints, kind, "scale", registry.ScaleKind, func(scope *handlers.RequestScope, d dialect) map[string]http.Handler {
			return h.objectVerbs(resource.Scale(), scope, d)
		})
		if err != nil {
			return nil, err
		}
	}
	for _, action := range kind.Actions {
		err := h.addOfOtherKind(endpoints, kind, action.Subresource, action.Kind, func(scope *handlers.RequestScope, _ dialect) map[string]http.Handler {
			return map[string]http.Handler{"create": h.writing(func(admit admission.Interface) http.HandlerFunc {
				return handlers.CreateNamedResource(resource.Action(action), scope, admit)
			})}
		})
		if err != nil {
			return nil, err
		}
	}
	return endpoints, nil
}

// addOfOtherKind adds a subresource whose bodies are of another kind than its parent's.
func (h *Handler) addOfOtherKind(endpoints map[route]*endpoint, parent *registry.Kind, subresource string, sent schema.GroupVersionKind,
	verbsOf func(*handlers.RequestScope, dialect) map[string]http.Handler,
) error {
	d := h.builtinDialect()
	// client-go has no schema for these kinds, and their few fields need none.
	d.types = func() (managedfields.TypeConverter, error) { return managedfields.NewDeducedTypeConverter(), nil }
	scope, err := h.scope(d, parent, sent, subresource, nil)
	if err != nil {
		return err
	}
	scope.TableConvertor = rest.NewDefaultTableConvertor(parent.GroupResource())
	verbs := verbsOf(scope, d)
	described := describe(parent, subresource, verbs)
	if described.Kind = sent.Kind; sent.GroupVersion() != parent.GroupVersion() {
		described.Group, described.Version = sent.Group, sent.Version
	}
	endpoints[route{scope.Resource, subresource}] = &endpoint{discovery: described, kind: parent, verbs: verbs}
	return nil
}

func describe(kind *registry.Kind, subresource string, verbs map[string]http.Handler) metav1.APIResource {
	described := metav1.APIResource{Name: kind.Plural, Kind: kind.Kind, Namespaced: kind.Namespaced, Verbs: slices.Sorted(maps.Keys(verbs))}
	if subresource != "" {
		described.Name += "/" + subresource
	} else {
		described.SingularName, described.ShortNames, described.Categories = cmp.Or(kind.Singular, strings.ToLower(kind.Kind)), kind.ShortNames, kind.Categories
	}
	return described
}

func (h *Handler) objectVerbs(storage rest.Patcher, scope *handlers.RequestScope, d dialect) map[string]http.Handler {
	return map[string]http.Handler{
		"get": h.read(handlers.GetResource(storage, scope)),
		"update": h.writing(func(admit admission.Interface) http.HandlerFunc {
			return handlers.UpdateResource(storage, scope, admit)
		}),
		"patch": h.writing(func(admit admission.Interface) http.HandlerFunc {
			return handlers.PatchResource(storage, scope, admit, d.patchTypes)
		}),
	}
}

func (h *Handler) addCollectionVerbs(verbs map[string]http.Handler, resource *registry.Resource, scope *handlers.RequestScope) {
	storage := resource.Storage()
	verbs["get"] = h.read(getter(resource, scope))
	verbs["list"] = h.read(lister(resource, *scope))
	verbs["watch"] = watcher(resource, scope)
	verbs["create"] = h.writing(func(admit admission.Interface) http.HandlerFunc {
		return handlers.CreateResource(storage, scope, admit)
	})
	verbs["delete"] = h.writing(func(admit admission.Interface) http.HandlerFunc {
		return handlers.DeleteResource(storage, true, scope, admit)
	})
	if !resource.Kind.NoDeleteCollection {
		verbs["deletecollection"] = h.writing(func(admit admission.Interface) http.HandlerFunc {
			return handlers.DeleteCollection(storage, true, scope, admit)
		})
	}
}

// writing builds upstream's handler for each request: the admission control may have changed, and
// a handler that is used again wraps the chain that it captured once more on every call.
func (h *Handler) writing(build func(admission.Interface) http.HandlerFunc) http.Handler {
	return h.mutating(uninterrupted(func(w http.ResponseWriter, req *http.Request) { build(h.options.Admission(req))(w, req) }))
}

// equivalents lets a webhook for one version of a custom kind see the writes to the others.
func equivalents(kind *registry.Kind, sent schema.GroupVersionKind, subresource string) runtime.EquivalentResourceMapper {
	all := runtime.NewEquivalentResourceRegistry()
	if kind.Custom == nil {
		return all
	}
	for _, version := range slices.Sorted(maps.Keys(kind.Custom.Versions)) {
		if sent != registry.ScaleKind {
			sent.Version = version
		}
		all.RegisterKindFor(kind.GroupResource().WithVersion(version), subresource, sent)
	}
	return all
}

// scope is for requests to kind whose bodies are of the kind sent. There is no
// internal version to convert to: each kind is its own hub.
func (h *Handler) scope(d dialect, kind *registry.Kind, sent schema.GroupVersionKind, subresource string, ignoredFields []string) (*handlers.RequestScope, error) {
	version := sent.GroupVersion()
	ignored := fieldpath.NewSet()
	for _, name := range ignoredFields {
		ignored.Insert(fieldpath.MakePathOrDie(name))
	}
	fields, err := d.fieldManager(d.types, d.unsafe, d.objects, d.objects, sent, version, subresource,
		fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(version.String()): ignored}))
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", kind.GroupResource(), err)
	}
	return &handlers.RequestScope{
		Namer:                    handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !kind.Namespaced},
		Serializer:               d.serializer,
		StandardSerializers:      d.formats,
		ParameterCodec:           runtime.NewParameterCodec(h.options.Scheme),
		Creater:                  d.objects, //nolint:misspell // Upstream spells it so.
		Convertor:                selectorConvertor{d.objects, kind},
		Defaulter:                d.objects,
		Typer:                    h.options.Scheme,
		UnsafeConvertor:          d.unsafe,
		Authorizer:               authorizerfactory.NewAlwaysAllowAuthorizer(),
		EquivalentResourceMapper: equivalents(kind, sent, subresource),
		FieldManager:             fields,
		Resource:                 kind.GroupVersion().WithResource(kind.Plural),
		Kind:                     sent,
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
	if c.kind.Fields == nil {
		return runtime.DefaultMetaV1FieldSelectorConversion(label, value)
	}
	if c.kind.Field(label) == nil {
		return "", "", fmt.Errorf("field label not supported: %s", label)
	}
	return label, value, nil
}
