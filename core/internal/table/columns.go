package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/cpload/kubectl-cpload/core/internal/dotted"
	"github.com/cpload/kubectl-cpload/core/internal/podstate"
)

const (
	none     = "<none>"
	lastSeen = "Last Seen"
)

var (
	age      = text("Age", func(obj object) string { return metatable.ConvertToHumanReadableDateType(obj.GetCreationTimestamp()) })
	replicas = table{count("Desired", "Spec.Replicas"), count("Current", "Status.Replicas"), count("Ready", "Status.ReadyReplicas"), age}
	ready    = ratio("Ready", "Status.ReadyReplicas", "Spec.Replicas")
	webhooks = table{count("Webhooks", "Webhooks"), age}
)

// tables has the kinds that print more than a name and an age.
var tables = map[string]table{
	"namespaces": {field("Status", "Status.Phase", ""), age},
	"configmaps": {countAsText("Data", "Data", "BinaryData"), age},
	"secrets":    {field("Type", "Type", ""), countAsText("Data", "Data"), age},
	"pods": {
		text("Ready", podReady), text("Status", podStatus), text("Restarts", podRestarts), age,
		wide(field("IP", "Status.PodIP", none)), wide(field("Node", "Spec.NodeName", none)),
		wide(field("Nominated Node", "Status.NominatedNodeName", none)), wide(text("Readiness Gates", podGates)),
	},
	"events": {
		text(lastSeen, eventAge), field("Type", "Type", ""), field("Reason", "Reason", ""),
		text("Object", func(e *corev1.Event) string {
			return strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name
		}),
		field("Message", "Message", ""),
	},
	"services": {
		field("Type", "Spec.Type", ""), field("Cluster-IP", "Spec.ClusterIP", none),
		text("External-IP", serviceAddresses), text("Port(s)", servicePorts), age,
	},
	"nodes":                  {text("Status", nodeStatus), text("Roles", nodeRoles), age, field("Version", "Status.NodeInfo.KubeletVersion", "")},
	"persistentvolumeclaims": {field("Status", "Status.Phase", ""), field("Volume", "Spec.VolumeName", ""), field("StorageClass", "Spec.StorageClassName", ""), age},
	"replicationcontrollers": replicas,
	"replicasets.apps":       replicas,
	"deployments.apps": {
		ready, countAsText("Up-to-date", "Status.UpdatedReplicas"), countAsText("Available", "Status.AvailableReplicas"), age,
		containers("Containers", func(c corev1.Container) string { return c.Name }), containers("Images", func(c corev1.Container) string { return c.Image }),
		wide(text("Selector", func(d *appsv1.Deployment) string { return metav1.FormatLabelSelector(d.Spec.Selector) })),
	},
	"statefulsets.apps": {ready, age},
	"daemonsets.apps": {
		count("Desired", "Status.DesiredNumberScheduled"), count("Current", "Status.CurrentNumberScheduled"), count("Ready", "Status.NumberReady"),
		count("Up-to-date", "Status.UpdatedNumberScheduled"), count("Available", "Status.NumberAvailable"), age,
	},
	"jobs.batch": {text("Completions", func(job object) string {
		return fmt.Sprintf("%d/%d", dotted.Number(job, "Status.Succeeded"), max(dotted.Number(job, "Spec.Completions"), 1))
	}), age},
	"cronjobs.batch":                     {field("Schedule", "Spec.Schedule", ""), field("Suspend", "Spec.Suspend", "false"), count("Active", "Status.Active"), age},
	"leases.coordination.k8s.io":         {field("Holder", "Spec.HolderIdentity", ""), age},
	"endpointslices.discovery.k8s.io":    {field("AddressType", "AddressType", ""), age},
	"storageclasses.storage.k8s.io":      {field("Provisioner", "Provisioner", ""), age},
	"priorityclasses.scheduling.k8s.io":  {count("Value", "Value"), field("Global-Default", "GlobalDefault", ""), age},
	"apiservices.apiregistration.k8s.io": {text("Service", apiServiceTarget), text("Available", apiServiceAvailable), age},
	"flowschemas.flowcontrol.apiserver.k8s.io": {
		field("PriorityLevel", "Spec.PriorityLevelConfiguration.Name", ""), count("MatchingPrecedence", "Spec.MatchingPrecedence"),
		field("DistinguisherMethod", "Spec.DistinguisherMethod.Type", none), age,
	},
	"prioritylevelconfigurations.flowcontrol.apiserver.k8s.io": {
		field("Type", "Spec.Type", ""), field("NominalConcurrencyShares", "Spec.Limited.NominalConcurrencyShares", none),
		field("Queues", "Spec.Limited.LimitResponse.Queuing.Queues", none), field("HandSize", "Spec.Limited.LimitResponse.Queuing.HandSize", none),
		field("QueueLengthLimit", "Spec.Limited.LimitResponse.Queuing.QueueLengthLimit", none), age,
	},
	"mutatingwebhookconfigurations.admissionregistration.k8s.io":   webhooks,
	"validatingwebhookconfigurations.admissionregistration.k8s.io": webhooks,
	"customresourcedefinitions.apiextensions.k8s.io": {
		text("Created At", func(obj object) string { return obj.GetCreationTimestamp().UTC().Format(time.RFC3339) }),
	},
}

func text[T object](name string, cell func(T) string) column {
	return column{name: name, cellType: "string", cell: func(obj object) any { return cell(obj.(T)) }}
}

// field shows the value at a path, or unset.
func field(name, path, unset string) column {
	return text(name, func(obj object) string {
		if value := dotted.Value(obj, path); value != nil {
			return cmp.Or(fmt.Sprint(value), unset)
		}
		return unset
	})
}

func count(name string, paths ...string) column {
	return column{name: name, cellType: "integer", cell: func(obj object) any {
		var sum int64
		for _, path := range paths {
			sum += dotted.Number(obj, path)
		}
		return sum
	}}
}

// countAsText is a count that kube-apiserver declares to be a string.
func countAsText(name string, paths ...string) column {
	return column{name: name, cellType: "string", cell: count(name, paths...).cell}
}

func ratio(name, part, whole string) column {
	return text(name, func(obj object) string {
		return fmt.Sprintf("%d/%d", dotted.Number(obj, part), dotted.Number(obj, whole))
	})
}

func wide(c column) column {
	c.priority = 1
	return c
}

func containers(name string, read func(corev1.Container) string) column {
	return wide(text(name, func(d *appsv1.Deployment) string {
		var values []string
		for _, container := range d.Spec.Template.Spec.Containers {
			values = append(values, read(container))
		}
		return strings.Join(values, ",")
	}))
}

func podGates(pod *corev1.Pod) string {
	if len(pod.Spec.ReadinessGates) == 0 {
		return none
	}
	open := 0
	for _, gate := range pod.Spec.ReadinessGates {
		if podstate.Holds(pod, gate.ConditionType) {
			open++
		}
	}
	return fmt.Sprintf("%d/%d", open, len(pod.Spec.ReadinessGates))
}

func joined(values []string) string { return cmp.Or(strings.Join(values, ","), none) }

func podReady(pod *corev1.Pod) string {
	n := 0
	for _, container := range pod.Status.ContainerStatuses {
		if container.Ready {
			n++
		}
	}
	return fmt.Sprintf("%d/%d", n, len(pod.Spec.Containers))
}

func podStatus(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "" {
			return waiting.Reason
		}
		if ended := container.State.Terminated; ended != nil && ended.Reason != "" {
			return ended.Reason
		}
	}
	if c := podstate.Condition(pod, corev1.PodScheduled); c != nil && c.Reason == corev1.PodReasonSchedulingGated {
		return c.Reason
	}
	return cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
}

func podRestarts(pod *corev1.Pod) string {
	var n int32
	for _, container := range pod.Status.ContainerStatuses {
		n += container.RestartCount
	}
	return fmt.Sprint(n)
}

func eventAge(e *corev1.Event) string {
	return metatable.ConvertToHumanReadableDateType(cmp.Or(e.LastTimestamp, e.FirstTimestamp, metav1.Time(e.EventTime)))
}

func serviceAddresses(s *corev1.Service) string {
	var addresses []string
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		addresses = append(addresses, cmp.Or(ingress.IP, ingress.Hostname))
	}
	return cmp.Or(s.Spec.ExternalName, joined(append(addresses, s.Spec.ExternalIPs...)))
}

func servicePorts(s *corev1.Service) string {
	var ports []string
	for _, port := range s.Spec.Ports {
		if port.NodePort > 0 {
			ports = append(ports, fmt.Sprintf("%d:%d/%s", port.Port, port.NodePort, port.Protocol))
		} else {
			ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		}
	}
	return joined(ports)
}

func nodeStatus(node *corev1.Node) string {
	status := "Unknown"
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			if status = "NotReady"; condition.Status == corev1.ConditionTrue {
				status = "Ready"
			}
		}
	}
	if node.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	return status
}

func nodeRoles(node *corev1.Node) string {
	var roles []string
	for label := range node.Labels {
		if role, ok := strings.CutPrefix(label, "node-role.kubernetes.io/"); ok {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	return joined(roles)
}

func apiServiceTarget(s *regv1.APIService) string {
	if s.Spec.Service == nil {
		return "Local"
	}
	return s.Spec.Service.Namespace + "/" + s.Spec.Service.Name
}

func apiServiceAvailable(s *regv1.APIService) string {
	switch c := helper.GetAPIServiceConditionByType(s, regv1.Available); {
	case c == nil:
		return string(regv1.ConditionUnknown)
	case c.Status == regv1.ConditionTrue || c.Reason == "":
		return string(c.Status)
	default:
		return string(c.Status) + " (" + c.Reason + ")"
	}
}
