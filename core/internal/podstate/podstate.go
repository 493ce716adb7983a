// Package podstate holds the rules for a pod's conditions, binding and end, which the API and the stand-in nodes share.
package podstate

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition returns the condition of a type, or nil.
func Condition(pod *corev1.Pod, name corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == name {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// Holds reports whether a condition is there and true.
func Holds(pod *corev1.Pod, name corev1.PodConditionType) bool {
	condition := Condition(pod, name)
	return condition != nil && condition.Status == corev1.ConditionTrue
}

// SetCondition adds or replaces a condition. Its time of transition moves only with its status.
func SetCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.Now()
	old := Condition(pod, condition.Type)
	if old == nil {
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
		return
	}
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	*old = condition
}

// Assign puts a pod on a node, or says why it cannot be scheduled.
func Assign(pod *corev1.Pod, node string) error {
	switch {
	case pod.DeletionTimestamp != nil:
		return fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name)
	case pod.Spec.NodeName != "":
		return fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		return fmt.Errorf("pod %s has non-empty .spec.schedulingGates", pod.Name)
	}
	pod.Spec.NodeName = node
	SetCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	return nil
}

// HasEnded reports whether a pod has succeeded or failed.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// GracePeriod gives the seconds that a deleted pod stays: none, if no kubelet can be running it.
func GracePeriod(pod *corev1.Pod, requested *int64) int64 {
	if pod.Spec.NodeName == "" || HasEnded(pod) {
		return 0
	}
	if seconds := cmp.Or(requested, pod.Spec.TerminationGracePeriodSeconds); seconds != nil {
		return *seconds
	}
	return corev1.DefaultTerminationGracePeriodSeconds
}
