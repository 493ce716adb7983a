package controllers

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// acceptNames gives crd each name that it asks for and no other definition of
// its group holds. It is established once it has them all, and stays so.
func acceptNames(crd *definition, others []*definition) {
	var resources, kinds []string
	for _, other := range others {
		if held := other.Status.AcceptedNames; other.Name != crd.Name {
			resources = append(append(resources, held.Plural, held.Singular), held.ShortNames...)
			kinds = append(kinds, held.Kind, held.ListKind)
		}
	}
	var reason, message string
	free := func(conflict string, taken []string, names ...string) bool {
		i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(taken, name) })
		if i >= 0 {
			reason, message = conflict, `"`+names[i]+`" is already in use`
		}
		return i < 0
	}
	wanted, accepted := crd.Spec.Names, &crd.Status.AcceptedNames
	if free("PluralConflict", resources, wanted.Plural) {
		accepted.Plural = wanted.Plural
	}
	if free("SingularConflict", resources, wanted.Singular) {
		accepted.Singular = wanted.Singular
	}
	if free("ShortNamesConflict", resources, wanted.ShortNames...) {
		accepted.ShortNames = wanted.ShortNames
	}
	if free("KindConflict", kinds, wanted.Kind) {
		accepted.Kind = wanted.Kind
	}
	if free("ListKindConflict", kinds, wanted.ListKind) {
		accepted.ListKind = wanted.ListKind
	}
	accepted.Categories = wanted.Categories

	if reason == "" {
		registry.SetCondition(crd, extv1.NamesAccepted, true, "NoConflicts", "no conflicts found")
		registry.SetCondition(crd, extv1.Established, true, "InitialNamesAccepted", "the initial names have been accepted")
		return
	}
	registry.SetCondition(crd, extv1.NamesAccepted, false, reason, message)
	if !apihelpers.IsCRDConditionTrue(crd, extv1.Established) {
		registry.SetCondition(crd, extv1.Established, false, "NotAccepted", "not all names are accepted")
	}
}
