package registry

import (
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const definitions = "customresourcedefinitions." + extv1.GroupName

type definition = extv1.CustomResourceDefinition

var definitionKind = define[definition, extv1.CustomResourceDefinitionList](extv1.SchemeGroupVersion, "customresourcedefinitions", Kind{
	ShortNames: []string{"crd", "crds"}, Categories: inExtensions, Parts: withStatus, Generation: ofSpec, NeedsVersion: true, ReturnsDeleted: true,
	ValidName: anyName,
	NoCascade: true,
	Validate:  validateDefinition,
	// The first deletion keeps it, so that Terminate can put the finalizer on.
	Held:      func(obj Object) bool { return obj.GetDeletionTimestamp() == nil },
	Terminate: terminateDefinition,
})

func validateDefinition(obj, old Object, part *Part) field.ErrorList {
	ctx, crd, spec := context.Background(), as[*definition](obj), field.NewPath("spec")
	if conversion := crd.Spec.Conversion; conversion != nil && conversion.Strategy == extv1.WebhookConverter {
		return field.ErrorList{field.Forbidden(spec.Child("conversion", "strategy"), "the core calls no conversion webhook: use None")}
	}
	// Such a kind would share its keys in the store, or its paths, with a built-in one.
	if old == nil && (crd.Spec.Group == extv1.GroupName || IsBuiltin(crd.Name)) {
		return field.ErrorList{field.Forbidden(spec.Child("group"), "this resource is built in: choose another group")}
	}
	var current, previous apiextensions.CustomResourceDefinition
	err := extv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd.DeepCopy(), &current, nil)
	if err == nil && old != nil {
		err = extv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(as[*definition](old).DeepCopy(), &previous, nil)
	}
	switch {
	case err != nil:
		return field.ErrorList{field.Invalid(spec, field.OmitValueType{}, err.Error())}
	case old == nil:
		return extvalidation.ValidateCustomResourceDefinition(ctx, &current)
	case part != nil:
		return extvalidation.ValidateUpdateCustomResourceDefinitionStatus(ctx, &current, &previous)
	default:
		return extvalidation.ValidateCustomResourceDefinitionUpdate(ctx, &current, &previous)
	}
}

func terminateDefinition(obj Object) error {
	crd := as[*definition](obj)
	if apihelpers.FindCRDCondition(crd, extv1.Terminating) != nil && crd.DeletionGracePeriodSeconds == nil {
		return nil
	}
	// kube-apiserver marks this kind without the grace period, and the new generation, that others get.
	if crd.DeletionGracePeriodSeconds != nil {
		crd.DeletionGracePeriodSeconds = nil
		crd.Generation--
	}
	if !apihelpers.CRDHasFinalizer(crd, extv1.CustomResourceCleanupFinalizer) {
		crd.Finalizers = append(crd.Finalizers, extv1.CustomResourceCleanupFinalizer)
	}
	SetCondition(crd, extv1.Terminating, true, "InstanceDeletionPending", "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon")
	return nil
}

// SetCondition records whether a condition of a definition holds.
func SetCondition(crd *definition, name extv1.CustomResourceDefinitionConditionType, holds bool, reason, message string) {
	condition := extv1.CustomResourceDefinitionCondition{Type: name, Status: extv1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = extv1.ConditionTrue
	}
	apihelpers.SetCRDCondition(crd, condition)
}
