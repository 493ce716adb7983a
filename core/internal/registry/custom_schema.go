package registry

import (
	"errors"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// compiledSchema holds upstream's rules for one version: schema and CEL validation, status and generation.
type compiledSchema struct {
	structure    *structural.Structural
	main, status rest.RESTCreateUpdateStrategy
}

func (c *Custom) compile(typer runtime.ObjectTyper) (*compiledSchema, error) {
	var (
		properties   apiextensions.JSONSchemaProps
		subresources apiextensions.CustomResourceSubresources
	)
	err := extv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(c.properties(), &properties, nil)
	if err == nil && c.version.Subresources != nil {
		err = extv1.Convert_v1_CustomResourceSubresources_To_apiextensions_CustomResourceSubresources(c.version.Subresources, &subresources, nil)
	}
	if err != nil {
		return nil, err
	}
	structure, err := structural.NewStructural(&properties)
	if err != nil {
		return nil, err
	}
	structure = structure.DeepCopy()
	whole, _, wholeErr := validation.NewSchemaValidator(&properties)
	var status validation.SchemaValidator
	if statusProperties, ok := properties.Properties["status"]; ok {
		status, _, err = validation.NewSchemaValidator(&statusProperties)
	}
	if err := errors.Join(err, wholeErr, defaulting.PruneDefaults(structure)); err != nil {
		return nil, fmt.Errorf("the schema of %s: %w", c.crd.Name, err)
	}
	main := customresource.NewStrategy(typer, c.crd.Spec.Scope == extv1.NamespaceScoped, c.kind, whole, status, structure, subresources.Status, subresources.Scale, nil)
	return &compiledSchema{structure, main, customresource.NewStatusStrategy(main)}, nil
}

// OpenAPI returns a new copy of the version's structural schema.
func (c *Custom) OpenAPI() (*spec.Schema, error) {
	compiled, err := c.compiled()
	if err != nil {
		return nil, err
	}
	return compiled.structure.ToKubeOpenAPI(), nil
}

// Conform prunes and defaults obj in place, and returns the paths of the fields that the schema lacks.
func (c *Custom) Conform(obj *unstructured.Unstructured) (unknown []string, err error) {
	compiled, err := c.compiled()
	if err != nil {
		return nil, err
	}
	metadata, found, unknown, err := objectmeta.GetObjectMetaWithOptions(obj.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, err
	}
	unknown = append(unknown, pruning.PruneWithOptions(obj.Object, compiled.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, compiled.structure)
	invalid, embedded := objectmeta.CoerceWithOptions(nil, obj.Object, compiled.structure, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if invalid != nil {
		return nil, invalid
	}
	defaulting.Default(obj.Object, compiled.structure)
	if found {
		err = objectmeta.SetObjectMeta(obj.Object, metadata)
	}
	return append(unknown, embedded...), err
}

// convert makes obj, in place, an object of this version. With no webhook only the schema differs.
func (c *Custom) convert(obj Object) error {
	obj.GetObjectKind().SetGroupVersionKind(c.kind)
	_, err := c.Conform(as[*unstructured.Unstructured](obj))
	return err
}

// current reports whether a stored object can be served as it is.
func (c *Custom) current(obj Object) bool {
	revision, err := parseRevision(obj.GetResourceVersion())
	return err == nil && revision > c.revision && c == c.storage && obj.GetObjectKind().GroupVersionKind() == c.kind
}

// load gives a stored object the defaults of the version that it was stored in, and then converts it.
func (c *Custom) load(obj Object) error {
	if from := c.Versions[obj.GetObjectKind().GroupVersionKind().Version]; from != nil && from != c {
		if err := from.convert(obj); err != nil {
			return err
		}
	}
	return c.convert(obj)
}
