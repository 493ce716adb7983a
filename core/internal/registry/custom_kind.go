package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Custom is one version of a CustomResourceDefinition, as the definition stood at one time.
type Custom struct {
	// Versions are all of the definition's, served or not.
	Versions map[string]*Custom
	// Warning is for the users of a deprecated version.
	Warning string

	crd      *definition
	version  *extv1.CustomResourceDefinitionVersion
	kind     schema.GroupVersionKind
	storage  *Custom // the version in which objects are stored
	revision int64   // of crd: what was stored later already conforms to it
	creating *sync.RWMutex
	// compiled is put off until first use, so that many definitions do not slow the start.
	compiled func() (*compiledSchema, error)
}

// StoredResource reaches the objects of crd as they are stored, which is enough to count and delete them.
func (r *Registry) StoredResource(crd *definition) *Resource {
	version, _ := apihelpers.GetCRDStorageVersion(crd)
	return newResource(r, bareKind(crd, crd.Spec.Names, version), crd.Name)
}

func bareKind(crd *definition, names extv1.CustomResourceDefinitionNames, version string) *Kind {
	gv := schema.GroupVersion{Group: crd.Spec.Group, Version: version}
	return &Kind{
		GroupVersionKind: gv.WithKind(names.Kind),
		Plural:           crd.Spec.Names.Plural,
		Singular:         names.Singular,
		ShortNames:       names.ShortNames,
		Categories:       names.Categories,
		Namespaced:       crd.Spec.Scope == extv1.NamespaceScoped,
		NeedsVersion:     true,
		New: func() Object {
			return &unstructured.Unstructured{Object: map[string]any{"apiVersion": gv.String(), "kind": names.Kind}}
		},
		NewList: func() runtime.Object {
			return &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": gv.String(), "kind": names.ListKind, "metadata": map[string]any{"continue": ""}}}
		},
	}
}

// CustomResources returns the served versions of crd.
func (r *Registry) CustomResources(crd *definition, creating *sync.RWMutex) ([]*Resource, error) {
	var served []*Resource
	versions := map[string]*Custom{}
	// Whatever has been stored so far may predate this definition.
	revision := r.cache.Revision()
	for i := range crd.Spec.Versions {
		version := &crd.Spec.Versions[i]
		kind := bareKind(crd, crd.Status.AcceptedNames, version.Name)
		custom := &Custom{Versions: versions, crd: crd, version: version, kind: kind.GroupVersionKind, revision: revision, creating: creating}
		custom.compiled = sync.OnceValues(func() (*compiledSchema, error) { return custom.compile(r.scheme) })
		versions[version.Name] = custom
		if !version.Served {
			continue
		}
		if err := custom.complete(kind); err != nil {
			return nil, fmt.Errorf("serve %s: %w", crd.Name, err)
		}
		served = append(served, newResource(r, kind, crd.Name))
	}
	stored, err := apihelpers.GetCRDStorageVersion(crd)
	for _, custom := range versions {
		custom.storage = versions[stored]
	}
	return served, err
}

func (c *Custom) complete(kind *Kind) (err error) {
	kind.Custom = c
	if c.version.Deprecated {
		c.Warning = *cmp.Or(c.version.DeprecationWarning, new(fmt.Sprintf("%s %s is deprecated", kind.GroupVersion(), kind.Kind)))
	}
	if sub := c.version.Subresources; sub != nil {
		if sub.Status != nil {
			kind.Parts = []Part{{Subresource: "status", Field: "status"}}
		}
		if sub.Scale != nil {
			kind.Scale = customScaling(sub.Scale)
		}
	}
	kind.Fields = map[string]func(Object) string{}
	for _, declared := range c.version.SelectableFields {
		path := splitPath(declared.JSONPath)
		kind.Fields[strings.TrimPrefix(declared.JSONPath, ".")] = func(obj Object) string {
			value, _, _ := unstructured.NestedFieldNoCopy(content(obj), path...)
			// A default may be newer than the object.
			if value == nil && !c.current(obj) {
				if viewed := object(obj.DeepCopyObject()); c.load(viewed) == nil {
					value, _, _ = unstructured.NestedFieldNoCopy(content(viewed), path...)
				}
			}
			if value == nil {
				return ""
			}
			return fmt.Sprint(value)
		}
	}
	kind.Schema, err = json.Marshal(c.properties())
	return err
}

func (c *Custom) properties() *extv1.JSONSchemaProps {
	if c.version.Schema == nil || c.version.Schema.OpenAPIV3Schema == nil {
		return &extv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	}
	return c.version.Schema.OpenAPIV3Schema
}

func splitPath(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func content(obj Object) map[string]any { return as[*unstructured.Unstructured](obj).Object }
