package registry

import (
	"cmp"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/cpload/kubectl-cpload/core/internal/podstate"
)

var basicKinds = []*Kind{
	namespaceKind, eventKind, signingRequestKind,
	define[corev1.ConfigMap, corev1.ConfigMapList](corev1.SchemeGroupVersion, "configmaps", Kind{ShortNames: []string{"cm"}, Namespaced: true}),
	define[corev1.Secret, corev1.SecretList](corev1.SchemeGroupVersion, "secrets", Kind{
		Namespaced: true,
		Fields: selectable(map[string]func(*corev1.Secret) string{
			"type": func(s *corev1.Secret) string { return string(s.Type) },
		}),
	}),
	define[corev1.Pod, corev1.PodList](corev1.SchemeGroupVersion, "pods", Kind{
		ShortNames: []string{"po"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: ofSpec, ReturnsDeleted: true,
		Actions:     []Action{bindingAction, evictionAction},
		GracePeriod: func(obj Object, requested *int64) int64 { return podstate.GracePeriod(as[*corev1.Pod](obj), requested) },
		Fields: selectable(map[string]func(*corev1.Pod) string{
			"spec.nodeName":            func(p *corev1.Pod) string { return p.Spec.NodeName },
			"spec.restartPolicy":       func(p *corev1.Pod) string { return string(p.Spec.RestartPolicy) },
			"spec.schedulerName":       func(p *corev1.Pod) string { return p.Spec.SchedulerName },
			"spec.serviceAccountName":  func(p *corev1.Pod) string { return p.Spec.ServiceAccountName },
			"spec.hostNetwork":         func(p *corev1.Pod) string { return strconv.FormatBool(p.Spec.HostNetwork) },
			"status.phase":             func(p *corev1.Pod) string { return string(p.Status.Phase) },
			"status.podIP":             func(p *corev1.Pod) string { return p.Status.PodIP },
			"status.nominatedNodeName": func(p *corev1.Pod) string { return p.Status.NominatedNodeName },
		}),
	}),
	define[coordinationv1.Lease, coordinationv1.LeaseList](coordinationv1.SchemeGroupVersion, "leases", Kind{
		Namespaced: true, CreateOnUpdate: true, NeedsVersion: true,
	}),
}

var workloadKinds = []*Kind{
	define[appsv1.Deployment, appsv1.DeploymentList](appsv1.SchemeGroupVersion, "deployments", Kind{
		ShortNames: []string{"deploy"}, Categories: inAll, Namespaced: true, Parts: withStatus, Scale: specReplicas,
		Generation: []string{"Spec", "Annotations"},
	}),
	define[appsv1.ReplicaSet, appsv1.ReplicaSetList](appsv1.SchemeGroupVersion, "replicasets", Kind{
		ShortNames: []string{"rs"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: ofSpec, Scale: specReplicas,
		Fields: selectable(map[string]func(*appsv1.ReplicaSet) string{
			"status.replicas": func(s *appsv1.ReplicaSet) string { return strconv.Itoa(int(s.Status.Replicas)) },
		}),
	}),
	define[appsv1.StatefulSet, appsv1.StatefulSetList](appsv1.SchemeGroupVersion, "statefulsets", Kind{
		ShortNames: []string{"sts"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: ofSpec, Scale: specReplicas,
		ValidName: validation.NameIsDNSLabel,
	}),
	define[appsv1.DaemonSet, appsv1.DaemonSetList](appsv1.SchemeGroupVersion, "daemonsets", Kind{
		ShortNames: []string{"ds"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: ofSpec,
	}),
	define[appsv1.ControllerRevision, appsv1.ControllerRevisionList](appsv1.SchemeGroupVersion, "controllerrevisions", Kind{Namespaced: true}),
	define[batchv1.Job, batchv1.JobList](batchv1.SchemeGroupVersion, "jobs", Kind{
		Categories: inAll, Namespaced: true, Parts: withStatus, Generation: ofSpec, Orphans: true,
		Fields: selectable(map[string]func(*batchv1.Job) string{
			"status.successful": func(j *batchv1.Job) string { return strconv.Itoa(int(j.Status.Succeeded)) },
		}),
	}),
	define[batchv1.CronJob, batchv1.CronJobList](batchv1.SchemeGroupVersion, "cronjobs", Kind{
		ShortNames: []string{"cj"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: ofSpec,
	}),
	define[corev1.ReplicationController, corev1.ReplicationControllerList](corev1.SchemeGroupVersion, "replicationcontrollers", Kind{
		ShortNames: []string{"rc"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: ofSpec, Scale: specReplicas, Orphans: true,
		Fields: selectable(map[string]func(*corev1.ReplicationController) string{
			"status.replicas": func(c *corev1.ReplicationController) string { return strconv.Itoa(int(c.Status.Replicas)) },
		}),
	}),
	define[corev1.PodTemplate, corev1.PodTemplateList](corev1.SchemeGroupVersion, "podtemplates", Kind{
		Namespaced: true, ReturnsDeleted: true, Generation: []string{"Template"},
	}),
	define[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList](policyv1.SchemeGroupVersion, "poddisruptionbudgets", Kind{
		ShortNames: []string{"pdb"}, Namespaced: true, Parts: withStatus, Generation: ofSpec, NeedsVersion: true, ValidName: anyName,
	}),
	define[autoscalingv2.HorizontalPodAutoscaler, autoscalingv2.HorizontalPodAutoscalerList](autoscalingv2.SchemeGroupVersion, "horizontalpodautoscalers", Kind{
		ShortNames: []string{"hpa"}, Categories: inAll, Namespaced: true, Parts: withStatus,
	}),
}

var clusterKinds = []*Kind{
	define[corev1.Service, corev1.ServiceList](corev1.SchemeGroupVersion, "services", Kind{
		ShortNames: []string{"svc"}, Categories: inAll, Namespaced: true, Parts: withStatus, CreateOnUpdate: true, ReturnsDeleted: true,
		ValidName: validation.NameIsDNS1035Label, Allocate: allocateAddresses,
		Fields: selectable(map[string]func(*corev1.Service) string{
			"spec.clusterIP": func(s *corev1.Service) string { return s.Spec.ClusterIP },
			"spec.type":      func(s *corev1.Service) string { return string(s.Spec.Type) },
		}),
	}),
	define[corev1.Endpoints, corev1.EndpointsList](corev1.SchemeGroupVersion, "endpoints", Kind{ //nolint:staticcheck // Deprecated, but still served.
		ShortNames: []string{"ep"}, Namespaced: true, CreateOnUpdate: true,
	}),
	define[discoveryv1.EndpointSlice, discoveryv1.EndpointSliceList](discoveryv1.SchemeGroupVersion, "endpointslices", Kind{
		Namespaced: true, Generation: []string{"AddressType", "Endpoints", "Ports", "Labels"},
	}),
	define[corev1.Node, corev1.NodeList](corev1.SchemeGroupVersion, "nodes", Kind{
		ShortNames: []string{"no"}, Parts: []Part{{Subresource: "status", Field: "status", Copy: copyField("Status"), Initial: true}},
		Fields: selectable(map[string]func(*corev1.Node) string{
			"spec.unschedulable": func(n *corev1.Node) string { return strconv.FormatBool(n.Spec.Unschedulable) },
		}),
	}),
	define[corev1.ServiceAccount, corev1.ServiceAccountList](corev1.SchemeGroupVersion, "serviceaccounts", Kind{
		ShortNames: []string{"sa"}, Namespaced: true, ReturnsDeleted: true, Actions: []Action{tokenAction},
	}),
	define[corev1.PersistentVolume, corev1.PersistentVolumeList](corev1.SchemeGroupVersion, "persistentvolumes", Kind{
		ShortNames: []string{"pv"}, Parts: withStatus, ReturnsDeleted: true,
	}),
	define[corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList](corev1.SchemeGroupVersion, "persistentvolumeclaims", Kind{
		ShortNames: []string{"pvc"}, Namespaced: true, Parts: withStatus, ReturnsDeleted: true,
	}),
	define[corev1.ResourceQuota, corev1.ResourceQuotaList](corev1.SchemeGroupVersion, "resourcequotas", Kind{
		ShortNames: []string{"quota"}, Namespaced: true, Parts: withStatus, ReturnsDeleted: true,
	}),
	define[corev1.LimitRange, corev1.LimitRangeList](corev1.SchemeGroupVersion, "limitranges", Kind{
		ShortNames: []string{"limits"}, Namespaced: true, CreateOnUpdate: true,
	}),
	define[networkingv1.Ingress, networkingv1.IngressList](networkingv1.SchemeGroupVersion, "ingresses", Kind{
		ShortNames: []string{"ing"}, Namespaced: true, Parts: withStatus, Generation: ofSpec,
	}),
	define[networkingv1.NetworkPolicy, networkingv1.NetworkPolicyList](networkingv1.SchemeGroupVersion, "networkpolicies", Kind{
		ShortNames: []string{"netpol"}, Namespaced: true, Generation: ofSpec,
	}),
	define[networkingv1.IngressClass, networkingv1.IngressClassList](networkingv1.SchemeGroupVersion, "ingressclasses", Kind{Generation: ofSpec}),
	define[networkingv1.ServiceCIDR, networkingv1.ServiceCIDRList](networkingv1.SchemeGroupVersion, "servicecidrs", Kind{Parts: withStatus}),
	define[networkingv1.IPAddress, networkingv1.IPAddressList](networkingv1.SchemeGroupVersion, "ipaddresses", Kind{ShortNames: []string{"ip"}, ValidName: anyName}),
	define[nodev1.RuntimeClass, nodev1.RuntimeClassList](nodev1.SchemeGroupVersion, "runtimeclasses", Kind{CreateOnUpdate: true, NeedsVersion: true}),
	define[storagev1.StorageClass, storagev1.StorageClassList](storagev1.SchemeGroupVersion, "storageclasses", Kind{
		ShortNames: []string{"sc"}, ReturnsDeleted: true,
	}),
	define[schedulingv1.PriorityClass, schedulingv1.PriorityClassList](schedulingv1.SchemeGroupVersion, "priorityclasses", Kind{
		ShortNames: []string{"pc"}, Generation: []string{}, // always 1
	}),
	define[rbacv1.Role, rbacv1.RoleList](rbacv1.SchemeGroupVersion, "roles", Kind{Namespaced: true, CreateOnUpdate: true, ValidName: anyName}),
	define[rbacv1.RoleBinding, rbacv1.RoleBindingList](rbacv1.SchemeGroupVersion, "rolebindings", Kind{Namespaced: true, CreateOnUpdate: true, ValidName: anyName}),
	define[rbacv1.ClusterRole, rbacv1.ClusterRoleList](rbacv1.SchemeGroupVersion, "clusterroles", Kind{CreateOnUpdate: true, ValidName: anyName}),
	define[rbacv1.ClusterRoleBinding, rbacv1.ClusterRoleBindingList](rbacv1.SchemeGroupVersion, "clusterrolebindings", Kind{CreateOnUpdate: true, ValidName: anyName}),
	define[admissionv1.MutatingWebhookConfiguration, admissionv1.MutatingWebhookConfigurationList](admissionv1.SchemeGroupVersion, "mutatingwebhookconfigurations", Kind{
		Categories: inExtensions, NeedsVersion: true, Generation: []string{"Webhooks"},
	}),
	define[admissionv1.ValidatingWebhookConfiguration, admissionv1.ValidatingWebhookConfigurationList](admissionv1.SchemeGroupVersion, "validatingwebhookconfigurations", Kind{
		Categories: inExtensions, NeedsVersion: true, Generation: []string{"Webhooks"},
	}),
}

// deviceKinds are the volumes and devices that the scheduler reads before it binds any pod.
var deviceKinds = []*Kind{
	define[storagev1.CSIDriver, storagev1.CSIDriverList](storagev1.SchemeGroupVersion, "csidrivers", Kind{NeedsVersion: true, ReturnsDeleted: true}),
	define[storagev1.CSINode, storagev1.CSINodeList](storagev1.SchemeGroupVersion, "csinodes", Kind{NeedsVersion: true, ReturnsDeleted: true}),
	define[storagev1.CSIStorageCapacity, storagev1.CSIStorageCapacityList](storagev1.SchemeGroupVersion, "csistoragecapacities", Kind{
		Namespaced: true, NeedsVersion: true,
	}),
	define[storagev1.VolumeAttachment, storagev1.VolumeAttachmentList](storagev1.SchemeGroupVersion, "volumeattachments", Kind{
		Parts: withStatus, NeedsVersion: true, ReturnsDeleted: true,
	}),
	define[storagev1.VolumeAttributesClass, storagev1.VolumeAttributesClassList](storagev1.SchemeGroupVersion, "volumeattributesclasses", Kind{
		ShortNames: []string{"vac"}, ReturnsDeleted: true,
	}),
	define[resourcev1.DeviceClass, resourcev1.DeviceClassList](resourcev1.SchemeGroupVersion, "deviceclasses", Kind{Generation: ofSpec, ReturnsDeleted: true}),
	define[resourcev1.ResourceClaim, resourcev1.ResourceClaimList](resourcev1.SchemeGroupVersion, "resourceclaims", Kind{
		Namespaced: true, Parts: withStatus, ReturnsDeleted: true,
	}),
	define[resourcev1.ResourceClaimTemplate, resourcev1.ResourceClaimTemplateList](resourcev1.SchemeGroupVersion, "resourceclaimtemplates", Kind{
		Namespaced: true, ReturnsDeleted: true,
	}),
	define[resourcev1.ResourceSlice, resourcev1.ResourceSliceList](resourcev1.SchemeGroupVersion, "resourceslices", Kind{
		Generation: ofSpec, ReturnsDeleted: true,
		Fields: selectable(map[string]func(*resourcev1.ResourceSlice) string{
			"spec.driver":   func(s *resourcev1.ResourceSlice) string { return s.Spec.Driver },
			"spec.nodeName": func(s *resourcev1.ResourceSlice) string { return *cmp.Or(s.Spec.NodeName, new("")) },
		}),
	}),
}

var flowControlKinds = []*Kind{
	define[flowcontrolv1.FlowSchema, flowcontrolv1.FlowSchemaList](flowcontrolv1.SchemeGroupVersion, "flowschemas", Kind{
		Parts: withStatus, Generation: ofSpec,
	}),
	define[flowcontrolv1.PriorityLevelConfiguration, flowcontrolv1.PriorityLevelConfigurationList](flowcontrolv1.SchemeGroupVersion, "prioritylevelconfigurations", Kind{
		Parts: withStatus, Generation: ofSpec,
	}),
}
