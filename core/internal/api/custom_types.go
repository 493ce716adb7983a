package api

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// customTypes tells server-side apply how the fields of every version of a kind merge.
func customTypes(kind *registry.Kind) typeConverter {
	return sync.OnceValues(func() (managedfields.TypeConverter, error) {
		models := map[string]*spec.Schema{}
		for version, custom := range kind.Custom.Versions {
			model, err := custom.OpenAPI()
			if err != nil {
				return nil, err
			}
			addObjectFields(model, true)
			model.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": kind.Group, "version": version, "kind": kind.Kind}})
			models[version] = model
		}
		return managedfields.NewTypeConverter(models, false)
	})
}

// addObjectFields declares what every object has, at the root and in each embedded resource.
func addObjectFields(model *spec.Schema, root bool) {
	for name, property := range model.Properties {
		addObjectFields(&property, false)
		model.Properties[name] = property
	}
	if model.Items != nil && model.Items.Schema != nil {
		addObjectFields(model.Items.Schema, false)
	}
	if more := model.AdditionalProperties; more != nil && more.Schema != nil {
		addObjectFields(more.Schema, false)
	}
	if embedded, _ := model.Extensions.GetBool("x-kubernetes-embedded-resource"); root || embedded {
		model.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty()).SetProperty("metadata", metadataModel())
	}
}

// metadataModel names the fields that do not merge as their JSON suggests.
func metadataModel() spec.Schema {
	open := func() *spec.Schema {
		model := (&spec.Schema{}).Typed("object", "")
		model.AddExtension("x-kubernetes-preserve-unknown-fields", true)
		return model
	}
	finalizers := spec.ArrayProperty(spec.StringProperty())
	finalizers.AddExtension("x-kubernetes-list-type", "set")
	owner := open().SetProperty("uid", *spec.StringProperty())
	owner.AddExtension("x-kubernetes-map-type", "atomic")
	owners := spec.ArrayProperty(owner)
	owners.AddExtension("x-kubernetes-list-type", "map")
	owners.AddExtension("x-kubernetes-list-map-keys", []any{"uid"})
	texts := *spec.MapProperty(spec.StringProperty())
	return *open().SetProperty("finalizers", *finalizers).SetProperty("ownerReferences", *owners).SetProperty("labels", texts).SetProperty("annotations", texts)
}
