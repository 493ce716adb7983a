package registry

import (
	"context"
	"fmt"
	"math"
	"reflect"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/cpload/kubectl-cpload/core/internal/dotted"
)

// ScaleKind is what every scale subresource reads and writes.
var ScaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// Scaling says where a kind keeps its replicas.
type Scaling struct {
	path  []string
	read  func(Object, *autoscalingv1.Scale) error
	write func(Object, int32) error
}

// specReplicas fits every built-in kind that scales.
var specReplicas = &Scaling{
	path: []string{"spec", "replicas"},
	read: func(obj Object, scale *autoscalingv1.Scale) error {
		scale.Spec.Replicas, scale.Status.Replicas = int32(dotted.Number(obj, "Spec.Replicas")), int32(dotted.Number(obj, "Status.Replicas"))
		switch selector := dotted.Value(obj, "Spec.Selector").(type) {
		case map[string]string:
			scale.Status.Selector = labels.Set(selector).String()
		case metav1.LabelSelector:
			parsed, err := metav1.LabelSelectorAsSelector(&selector)
			if err != nil {
				return apierrors.NewBadRequest(err.Error())
			}
			scale.Status.Selector = parsed.String()
		}
		return nil
	},
	write: func(obj Object, replicas int32) error {
		dotted.Field(obj, "Spec.Replicas").Set(reflect.ValueOf(&replicas))
		return nil
	},
}

func customScaling(paths *extv1.CustomResourceSubresourceScale) *Scaling {
	path := splitPath(paths.SpecReplicasPath)
	return &Scaling{
		path: path,
		read: func(obj Object, scale *autoscalingv1.Scale) error {
			wanted, _, err := unstructured.NestedInt64(content(obj), path...)
			if err != nil {
				return err
			}
			actual, _, err := unstructured.NestedInt64(content(obj), splitPath(paths.StatusReplicasPath)...)
			scale.Spec.Replicas, scale.Status.Replicas = int32(min(wanted, math.MaxInt32)), int32(min(actual, math.MaxInt32))
			if err == nil && paths.LabelSelectorPath != nil {
				scale.Status.Selector, _, err = unstructured.NestedString(content(obj), splitPath(*paths.LabelSelectorPath)...)
			}
			return err
		},
		write: func(obj Object, replicas int32) error {
			return unstructured.SetNestedField(content(obj), int64(replicas), path...)
		},
	}
}

// Scale returns the storage of the scale subresource, which the kind must have.
func (r *Resource) Scale() rest.Patcher { return scaleStorage{r} }

type scaleStorage struct{ parent *Resource }

func (scaleStorage) New() runtime.Object { return &autoscalingv1.Scale{} }

func (s scaleStorage) of(parent runtime.Object) (*autoscalingv1.Scale, error) {
	obj := object(parent)
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{
		Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
	}}
	return scale, statusError(s.parent.Kind.Scale.read(obj, scale))
}

func (s scaleStorage) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := s.parent.Storage().Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return s.of(obj)
}

func (s scaleStorage) Update(ctx context.Context, name string, change rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	validate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	validateScales := func(ctx context.Context, obj, old runtime.Object) error {
		scale, err := s.of(obj)
		if err != nil {
			return err
		}
		oldScale, err := s.of(old)
		if err != nil {
			return err
		}
		return validate(ctx, scale, oldScale)
	}
	obj, _, err := s.parent.Update(ctx, name, scaleChange{change, s}, rest.ValidateAllObjectFunc, validateScales, false, options)
	if err != nil {
		return nil, false, err
	}
	scale, err := s.of(obj)
	return scale, false, err
}

// scaleChange turns a change of a Scale into one of its parent.
type scaleChange struct {
	rest.UpdatedObjectInfo
	storage scaleStorage
}

func (c scaleChange) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	kind, obj := c.storage.parent.Kind, object(old.DeepCopyObject())
	scale, err := c.storage.of(obj)
	if err != nil {
		return nil, err
	}
	owners := managedfields.NewScaleHandler(obj.GetManagedFields(), kind.GroupVersion(), kind.replicaPaths())
	if scale.ManagedFields, err = owners.ToSubresource(); err != nil {
		return nil, err
	}
	changed, err := c.UpdatedObjectInfo.UpdatedObject(ctx, scale)
	if err != nil {
		return nil, err
	}
	scale, ok := changed.(*autoscalingv1.Scale)
	if !ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("expected a Scale, not %T", changed))
	}
	if scale.Spec.Replicas < 0 {
		return nil, apierrors.NewInvalid(ScaleKind.GroupKind(), scale.Name, field.ErrorList{
			field.Invalid(field.NewPath("spec", "replicas"), scale.Spec.Replicas, "must be greater than or equal to 0"),
		})
	}
	entries, err := owners.ToParent(scale.ManagedFields)
	if err != nil {
		return nil, err
	}
	obj.SetManagedFields(entries)
	if scale.ResourceVersion != "" {
		obj.SetResourceVersion(scale.ResourceVersion)
	}
	return obj, kind.Scale.write(obj, scale.Spec.Replicas)
}

// replicaPaths names every version, since the owners of any other would be dropped.
func (k *Kind) replicaPaths() managedfields.ResourcePathMappings {
	paths := managedfields.ResourcePathMappings{k.GroupVersion().String(): k.Scale.fieldPath()}
	if k.Custom == nil {
		return paths
	}
	for _, other := range k.Custom.Versions {
		var path fieldpath.Path
		if sub := other.version.Subresources; sub != nil && sub.Scale != nil {
			path = customScaling(sub.Scale).fieldPath()
		}
		paths[other.kind.GroupVersion().String()] = path
	}
	return paths
}

func (s *Scaling) fieldPath() fieldpath.Path {
	var path fieldpath.Path
	for _, name := range s.path {
		path = append(path, fieldpath.PathElement{FieldName: &name})
	}
	return path
}
