package nodes

import (
	"cmp"
	"context"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/core/internal/podstate"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// placeRetry is the time between tries to place a pod that fits no node.
const placeRetry = time.Second

// step is what a pod needs next.
type step int

const (
	nothing step = iota
	bind
	start
	finish
)

// task is one step of one pod. It is dropped if the pod no longer needs that step.
type task struct {
	namespace, name string
	uid             types.UID
	step            step
}

func (n *Nodes) nextStep(pod *corev1.Pod) step {
	_, ours := n.numbers[pod.Spec.NodeName]
	switch {
	case pod.Spec.NodeName == "":
		if pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0 &&
			cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName {
			return bind
		}
	case !ours:
	case pod.DeletionTimestamp != nil:
		if grace := pod.DeletionGracePeriodSeconds; !podstate.HasEnded(pod) || grace != nil && *grace > 0 {
			return finish
		}
	case pod.Status.Phase == corev1.PodPending:
		return start
	}
	return nothing
}

// notice queues a pod's next step. The queue keeps the earliest time of a task, so a change of the pod does not put off its start.
func (n *Nodes) notice(obj registry.Object) {
	pod, _ := obj.(*corev1.Pod)
	switch next := (task{pod.Namespace, pod.Name, pod.UID, n.nextStep(pod)}); next.step {
	case nothing:
	case start:
		n.queue.AddAfter(next, n.startDelay)
	default:
		n.queue.Add(next)
	}
}

func (n *Nodes) work(ctx context.Context) {
	for {
		next, closed := n.queue.Get()
		if closed {
			return
		}
		if err := n.carryOut(ctx, next); err != nil {
			n.queue.AddAfter(next, retryDelay)
		}
		n.queue.Done(next)
	}
}

func (n *Nodes) carryOut(ctx context.Context, t task) error {
	obj, _ := n.pods.Lookup(t.namespace, t.name)
	seen, exists := obj.(*corev1.Pod)
	if !exists || seen.UID != t.uid || n.nextStep(seen) != t.step {
		return nil
	}
	err := edit(ctx, n.pods, seen, func(pod *corev1.Pod) bool {
		switch {
		case n.nextStep(pod) != t.step:
			return false
		case t.step == start:
			markRunning(pod, nodeAddress(n.numbers[pod.Spec.NodeName]))
		case t.step == finish:
			markStopped(pod)
		case !n.place(pod):
			n.queue.AddAfter(t, placeRetry)
		}
		return true
	})
	if err == nil && t.step == finish {
		_, err = n.pods.Remove(ctx, seen)
	}
	return err
}

// place binds a pod to the next node that it fits, or marks it as unschedulable.
func (n *Nodes) place(pod *corev1.Pod) bool {
	first := int(n.turn.Add(1) % uint64(len(n.names)))
	for i := range n.names {
		obj, _ := n.nodes.Lookup("", n.names[(first+i)%len(n.names)])
		if node, exists := obj.(*corev1.Node); exists && fits(pod, node) {
			return podstate.Assign(pod, node.Name) == nil
		}
	}
	podstate.SetCondition(pod, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		Message: "every stand-in node is cordoned, or does not match the pod's node selector or node affinity",
	})
	return false
}

func markRunning(pod *corev1.Pod, hostIP string) {
	now, status := metav1.Now(), &pod.Status
	// No two pods have the same resourceVersion, so no record of addresses is needed.
	revision, _ := strconv.ParseInt(pod.ResourceVersion, 10, 64)
	status.Phase, status.StartTime, status.HostIP, status.PodIP = corev1.PodRunning, &now, hostIP, podAddress(revision)
	if pod.Spec.HostNetwork {
		status.PodIP = hostIP
	}
	status.HostIPs, status.PodIPs = []corev1.HostIP{{IP: hostIP}}, []corev1.PodIP{{IP: status.PodIP}}
	for _, name := range []corev1.PodConditionType{
		corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
	} {
		podstate.SetCondition(pod, corev1.PodCondition{Type: name, Status: corev1.ConditionTrue})
	}
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
}

// markStopped reports containers that SIGTERM has ended. As a success, a deletion would complete the pod's Job.
func markStopped(pod *corev1.Pod) {
	const endedBySIGTERM = 143
	if podstate.HasEnded(pod) {
		return
	}
	pod.Status.Phase = corev1.PodFailed
	for _, name := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		podstate.SetCondition(pod, corev1.PodCondition{Type: name, Status: corev1.ConditionFalse, Reason: "PodFailed"})
	}
	for i := range pod.Status.ContainerStatuses {
		container := &pod.Status.ContainerStatuses[i]
		container.Ready, container.Started = false, new(false)
		container.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: endedBySIGTERM, Reason: "Error", FinishedAt: metav1.Now()}}
	}
}
