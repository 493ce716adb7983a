package registry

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
)

const (
	none     = "<none>"
	lastSeen = "Last Seen"
)

var (
	age      = text("Age", func(obj Object) string { return metatable.ConvertToHumanReadableDateType(obj.GetCreationTimestamp()) })
	replicas = table{count("Desired", "Spec.Replicas"), count("Current", "Status.Replicas"), count("Ready", "Status.ReadyReplicas"), age}
	ready    = ratio("Ready", "Status.ReadyReplicas", "Spec.Replicas")
	webhooks = table{count("Webhooks", "Webhooks"), age}
)

// tables has the kinds that print more than a name and an age.
var tables = map[string]table{
	"namespaces": {shown("Status", "Status.Phase", ""), age},
	"configmaps": {loose("Data", "Data", "BinaryData"), age},
	"secrets":    {shown("Type", "Type", ""), loose("Data", "Data"), age},
	"pods": {
		text("Ready", podReady), text("Status", podStatus), text("Restarts", podRestarts), age,
		wide(shown("IP", "Status.PodIP", none)), wide(shown("Node", "Spec.NodeName", none)),
		wide(shown("Nominated Node", "Status.NominatedNodeName", none)), wide(text("Readiness Gates", podGates)),
	},
	"events": {
		text(lastSeen, eventAge), shown("Type", "Type", ""), shown("Reason", "Reason", ""),
		text("Object", func(e *corev1.Event) string {
			return strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name
		}),
		shown("Message", "Message", ""),
	},
	"services": {
		shown("Type", "Spec.Type", ""), shown("Cluster-IP", "Spec.ClusterIP", none),
		text("External-IP", serviceAddresses), text("Port(s)", servicePorts), age,
	},
	apiServices:              {text("Service", apiServiceTarget), text("Available", apiServiceAvailable), age},
	"nodes":                  {text("Status", nodeStatus), text("Roles", nodeRoles), age, shown("Version", "Status.NodeInfo.KubeletVersion", "")},
	"persistentvolumeclaims": {shown("Status", "Status.Phase", ""), shown("Volume", "Spec.VolumeName", ""), shown("StorageClass", "Spec.StorageClassName", ""), age},
	"replicationcontrollers": replicas,
	"replicasets.apps":       replicas,
	"deployments.apps": {
		ready, loose("Up-to-date", "Status.UpdatedReplicas"), loose("Available", "Status.AvailableReplicas"), age,
		containers("Containers", func(c corev1.Container) string { return c.Name }), containers("Images", func(c corev1.Container) string { return c.Image }),
		wide(text("Selector", func(d *appsv1.Deployment) string { return metav1.FormatLabelSelector(d.Spec.Selector) })),
	},
	"statefulsets.apps": {ready, age},
	"daemonsets.apps": {
		count("Desired", "Status.DesiredNumberScheduled"), count("Current", "Status.CurrentNumberScheduled"), count("Ready", "Status.NumberReady"),
		count("Up-to-date", "Status.UpdatedNumberScheduled"), count("Available", "Status.NumberAvailable"), age,
	},
	"jobs.batch": {text("Completions", func(job Object) string {
		return fmt.Sprintf("%d/%d", number(job, "Status.Succeeded"), max(number(job, "Spec.Completions"), 1))
	}), age},
	"cronjobs.batch":                    {shown("Schedule", "Spec.Schedule", ""), shown("Suspend", "Spec.Suspend", "false"), count("Active", "Status.Active"), age},
	"leases.coordination.k8s.io":        {shown("Holder", "Spec.HolderIdentity", ""), age},
	"endpointslices.discovery.k8s.io":   {shown("AddressType", "AddressType", ""), age},
	"storageclasses.storage.k8s.io":     {shown("Provisioner", "Provisioner", ""), age},
	"priorityclasses.scheduling.k8s.io": {count("Value", "Value"), shown("Global-Default", "GlobalDefault", ""), age},
	"flowschemas.flowcontrol.apiserver.k8s.io": {
		shown("PriorityLevel", "Spec.PriorityLevelConfiguration.Name", ""), count("MatchingPrecedence", "Spec.MatchingPrecedence"),
		shown("DistinguisherMethod", "Spec.DistinguisherMethod.Type", none), age,
	},
	"prioritylevelconfigurations.flowcontrol.apiserver.k8s.io": {
		shown("Type", "Spec.Type", ""), shown("NominalConcurrencyShares", "Spec.Limited.NominalConcurrencyShares", none),
		shown("Queues", "Spec.Limited.LimitResponse.Queuing.Queues", none), shown("HandSize", "Spec.Limited.LimitResponse.Queuing.HandSize", none),
		shown("QueueLengthLimit", "Spec.Limited.LimitResponse.Queuing.QueueLengthLimit", none), age,
	},
	"mutatingwebhookconfigurations.admissionregistration.k8s.io":   webhooks,
	"validatingwebhookconfigurations.admissionregistration.k8s.io": webhooks,
	"customresourcedefinitions.apiextensions.k8s.io": {
		text("Created At", func(obj Object) string { return obj.GetCreationTimestamp().UTC().Format(time.RFC3339) }),
	},
}

func text[T Object](name string, cell func(T) string) column {
	return column{name: name, cellType: "string", cell: func(obj Object) any { return cell(as[T](obj)) }}
}

func shown(name, path, unset string) column {
	return text(name, func(obj Object) string {
		if value := fieldAt(obj, path); value != nil {
			return cmp.Or(fmt.Sprint(value), unset)
		}
		return unset
	})
}

func count(name string, paths ...string) column {
	return column{name: name, cellType: "integer", cell: func(obj Object) any {
		var sum int64
		for _, path := range paths {
			sum += number(obj, path)
		}
		return sum
	}}
}

// loose is a count that kube-apiserver declares to be a string.
func loose(name string, paths ...string) column {
	return column{name: name, cellType: "string", cell: count(name, paths...).cell}
}

func ratio(name, part, whole string) column {
	return text(name, func(obj Object) string { return fmt.Sprintf("%d/%d", number(obj, part), number(obj, whole)) })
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
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}) {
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
	if c := PodCondition(pod, corev1.PodScheduled); c != nil && c.Reason == corev1.PodReasonSchedulingGated {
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
