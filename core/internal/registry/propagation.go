package registry

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// setPolicyFinalizer leaves on obj the one finalizer that the deletion's propagation policy asks for, if any.
// Without a policy, a finalizer that obj has stays, and otherwise its kind decides.
func (k *Kind) setPolicyFinalizer(obj Object, options *metav1.DeleteOptions) {
	if k.NoCascade {
		return
	}
	wanted := policyFinalizer(obj)
	switch policy, orphan := options.PropagationPolicy, options.OrphanDependents; { //nolint:staticcheck // Deprecated, but still served.
	case orphan != nil && *orphan, policy != nil && *policy == metav1.DeletePropagationOrphan:
		wanted = metav1.FinalizerOrphanDependents
	case policy != nil && *policy == metav1.DeletePropagationForeground:
		wanted = metav1.FinalizerDeleteDependents
	case orphan != nil, policy != nil:
		wanted = ""
	case wanted == "" && k.Orphans:
		wanted = metav1.FinalizerOrphanDependents
	}
	if wanted == policyFinalizer(obj) {
		return
	}
	finalizers := slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), isPolicyFinalizer)
	if wanted != "" {
		finalizers = append(finalizers, wanted)
	}
	obj.SetFinalizers(finalizers)
}

func isPolicyFinalizer(name string) bool {
	return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
}

func policyFinalizer(obj Object) string {
	finalizers := obj.GetFinalizers()
	if i := slices.IndexFunc(finalizers, isPolicyFinalizer); i >= 0 {
		return finalizers[i]
	}
	return ""
}

// AwaitedPolicy returns the policy's finalizer of an object that is being deleted, or "".
func AwaitedPolicy(obj Object) string {
	if obj.GetDeletionTimestamp() == nil {
		return ""
	}
	return policyFinalizer(obj)
}
