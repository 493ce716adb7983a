package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/cpload/kubectl-cpload/core/internal/podstate"
)

var evictionAction = Action{"eviction", policyv1.SchemeGroupVersion.WithKind("Eviction"), evict}

// evict deletes a pod if its disruption budget allows. The budget's status is the disruption controller's to keep.
func evict(ctx context.Context, pods *Resource, name string, body Object, dryRun bool) (runtime.Object, error) {
	options := cmp.Or(as[*policyv1.Eviction](body).DeleteOptions, &metav1.DeleteOptions{})
	if dryRun = dryRun || isDryRun(options.DryRun); dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	seen, _, err := pods.read(ctx, name)
	if err == nil {
		err = pods.checkPreconditions(ctx, name, seen, options.Preconditions)
	}
	if err == nil {
		err = pods.registry.spendBudget(ctx, as[*corev1.Pod](seen), dryRun)
	}
	if err == nil && !dryRun {
		err = pods.Edit(ctx, seen, func(obj Object) bool {
			podstate.SetCondition(as[*corev1.Pod](obj), corev1.PodCondition{
				Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting",
			})
			return true
		})
	}
	if err == nil {
		_, err = pods.RemoveWith(ctx, seen, options)
	}
	return success(), err
}

// spendBudget takes one disruption from the budget that covers a pod. A pod that does not run disrupts nothing.
func (r *Registry) spendBudget(ctx context.Context, pod *corev1.Pod, dryRun bool) error {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodPending || podstate.HasEnded(pod) {
		return nil
	}
	if err := r.Sync(ctx); err != nil {
		return err
	}
	budgets := r.resources["poddisruptionbudgets.policy"]
	var covering []string
	for _, obj := range budgets.Cached().Range(cacheKey(pod.Namespace, ""), "") {
		selector, err := metav1.LabelSelectorAsSelector(as[*policyv1.PodDisruptionBudget](obj).Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, obj.GetName())
		}
	}
	switch len(covering) {
	case 0:
		return nil
	case 1:
		return budgets.change(ctx, covering[0], dryRun, func(obj Object) error { return spend(as[*policyv1.PodDisruptionBudget](obj), pod) })
	default:
		return unclassified(errors.New("This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.")) //nolint:revive,staticcheck // kube-apiserver's words.
	}
}

func spend(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) error {
	status, policy := &budget.Status, budget.Spec.UnhealthyPodEvictionPolicy
	unreadyMayGo := policy != nil && *policy == policyv1.AlwaysAllow || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	switch {
	case unreadyMayGo && !podstate.Holds(pod, corev1.PodReady):
		return nil
	case status.ObservedGeneration < budget.Generation:
		return overBudget(10, "The disruption budget %s is still being processed by the server.", budget.Name)
	case status.DisruptionsAllowed <= 0:
		return overBudget(0, "The disruption budget %s needs %d healthy pods and has %d currently", budget.Name, status.DesiredHealthy, status.CurrentHealthy)
	}
	if status.DisruptionsAllowed--; status.DisruptionsAllowed == 0 {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason, ObservedGeneration: status.ObservedGeneration,
		})
	}
	// The controller counts these as gone before it has seen their deletion.
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[pod.Name] = metav1.Now()
	return nil
}

func overBudget(retryAfter int, format string, args ...any) error {
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfter)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: fmt.Sprintf(format, args...)}}
	return err
}
