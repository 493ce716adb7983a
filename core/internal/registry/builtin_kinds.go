package registry

import (
	"cmp"
	"reflect"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

// AddToScheme registers the Go types of the built-in kinds, and their defaults.
func AddToScheme(scheme *runtime.Scheme) error {
	builder := runtime.NewSchemeBuilder(
		admissionv1.AddToScheme, appsv1.AddToScheme, autoscalingv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme,
		coordinationv1.AddToScheme, corev1.AddToScheme, discoveryv1.AddToScheme, flowcontrolv1.AddToScheme, networkingv1.AddToScheme,
		policyv1.AddToScheme, rbacv1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme, extv1.AddToScheme, regv1.AddToScheme,
		authenticationv1.AddToScheme, certificatesv1.AddToScheme, eventsv1.AddToScheme, nodev1.AddToScheme, resourcev1.AddToScheme, addDefaults)
	return builder.AddToScheme(scheme)
}

var (
	inAll        = []string{"all"}
	inExtensions = []string{"api-extensions"}
	withStatus   = []Part{statusPart}
)

var workloadKinds = []*Kind{
	define[appsv1.Deployment, appsv1.DeploymentList](appsv1.SchemeGroupVersion, "deployments", Kind{
		ShortNames: []string{"deploy"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: true, Scale: specReplicas,
		Changed: differIn("Spec", "Annotations"),
	}),
	define[appsv1.ReplicaSet, appsv1.ReplicaSetList](appsv1.SchemeGroupVersion, "replicasets", Kind{
		ShortNames: []string{"rs"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: true, Scale: specReplicas,
		Fields: selectable(map[string]func(*appsv1.ReplicaSet) string{
			"status.replicas": func(s *appsv1.ReplicaSet) string { return strconv.Itoa(int(s.Status.Replicas)) },
		}),
	}),
	define[appsv1.StatefulSet, appsv1.StatefulSetList](appsv1.SchemeGroupVersion, "statefulsets", Kind{
		ShortNames: []string{"sts"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: true, Scale: specReplicas,
		ValidName: validation.NameIsDNSLabel,
	}),
	define[appsv1.DaemonSet, appsv1.DaemonSetList](appsv1.SchemeGroupVersion, "daemonsets", Kind{
		ShortNames: []string{"ds"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: true, Prepare: prepareDaemonSet,
	}),
	define[appsv1.ControllerRevision, appsv1.ControllerRevisionList](appsv1.SchemeGroupVersion, "controllerrevisions", Kind{Namespaced: true}),
	define[batchv1.Job, batchv1.JobList](batchv1.SchemeGroupVersion, "jobs", Kind{
		Categories: inAll, Namespaced: true, Parts: withStatus, Generation: true, Orphans: true, Prepare: prepareJob, Upgrade: upgradeJob,
		Fields: selectable(map[string]func(*batchv1.Job) string{
			"status.successful": func(j *batchv1.Job) string { return strconv.Itoa(int(j.Status.Succeeded)) },
		}),
	}),
	define[batchv1.CronJob, batchv1.CronJobList](batchv1.SchemeGroupVersion, "cronjobs", Kind{
		ShortNames: []string{"cj"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: true,
	}),
	define[corev1.ReplicationController, corev1.ReplicationControllerList](corev1.SchemeGroupVersion, "replicationcontrollers", Kind{
		ShortNames: []string{"rc"}, Categories: inAll, Namespaced: true, Parts: withStatus, Generation: true, Scale: specReplicas, Orphans: true,
		Fields: selectable(map[string]func(*corev1.ReplicationController) string{
			"status.replicas": func(c *corev1.ReplicationController) string { return strconv.Itoa(int(c.Status.Replicas)) },
		}),
	}),
	define[corev1.PodTemplate, corev1.PodTemplateList](corev1.SchemeGroupVersion, "podtemplates", Kind{
		Namespaced: true, ReturnsDeleted: true, Generation: true, Changed: differIn("Template"),
	}),
	define[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList](policyv1.SchemeGroupVersion, "poddisruptionbudgets", Kind{
		ShortNames: []string{"pdb"}, Namespaced: true, Parts: withStatus, Generation: true, NeedsVersion: true, ValidName: anyName,
	}),
	define[autoscalingv2.HorizontalPodAutoscaler, autoscalingv2.HorizontalPodAutoscalerList](autoscalingv2.SchemeGroupVersion, "horizontalpodautoscalers", Kind{
		ShortNames: []string{"hpa"}, Categories: inAll, Namespaced: true, Parts: withStatus,
	}),
}

var clusterKinds = []*Kind{
	define[corev1.Service, corev1.ServiceList](corev1.SchemeGroupVersion, "services", Kind{
		ShortNames: []string{"svc"}, Categories: inAll, Namespaced: true, Parts: withStatus, CreateOnUpdate: true, ReturnsDeleted: true,
		ValidName: validation.NameIsDNS1035Label, Prepare: prepareService, Allocate: allocateAddresses,
		Fields: selectable(map[string]func(*corev1.Service) string{
			"spec.clusterIP": func(s *corev1.Service) string { return s.Spec.ClusterIP },
			"spec.type":      func(s *corev1.Service) string { return string(s.Spec.Type) },
		}),
	}),
	define[corev1.Endpoints, corev1.EndpointsList](corev1.SchemeGroupVersion, "endpoints", Kind{ //nolint:staticcheck // Deprecated, but still served.
		ShortNames: []string{"ep"}, Namespaced: true, CreateOnUpdate: true,
	}),
	define[discoveryv1.EndpointSlice, discoveryv1.EndpointSliceList](discoveryv1.SchemeGroupVersion, "endpointslices", Kind{
		Namespaced: true, Generation: true, Changed: differIn("AddressType", "Endpoints", "Ports", "Labels"),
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
		Prepare: func(obj, _ Object) { orDefault(&as[*corev1.PersistentVolume](obj).Status.Phase, corev1.VolumePending) },
	}),
	define[corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList](corev1.SchemeGroupVersion, "persistentvolumeclaims", Kind{
		ShortNames: []string{"pvc"}, Namespaced: true, Parts: withStatus, ReturnsDeleted: true,
		Prepare: func(obj, _ Object) {
			orDefault(&as[*corev1.PersistentVolumeClaim](obj).Status.Phase, corev1.ClaimPending)
		},
	}),
	define[corev1.ResourceQuota, corev1.ResourceQuotaList](corev1.SchemeGroupVersion, "resourcequotas", Kind{
		ShortNames: []string{"quota"}, Namespaced: true, Parts: withStatus, ReturnsDeleted: true,
	}),
	define[corev1.LimitRange, corev1.LimitRangeList](corev1.SchemeGroupVersion, "limitranges", Kind{
		ShortNames: []string{"limits"}, Namespaced: true, CreateOnUpdate: true,
	}),
	define[networkingv1.Ingress, networkingv1.IngressList](networkingv1.SchemeGroupVersion, "ingresses", Kind{
		ShortNames: []string{"ing"}, Namespaced: true, Parts: withStatus, Generation: true,
	}),
	define[networkingv1.NetworkPolicy, networkingv1.NetworkPolicyList](networkingv1.SchemeGroupVersion, "networkpolicies", Kind{
		ShortNames: []string{"netpol"}, Namespaced: true, Generation: true,
	}),
	define[networkingv1.IngressClass, networkingv1.IngressClassList](networkingv1.SchemeGroupVersion, "ingressclasses", Kind{Generation: true}),
	define[networkingv1.ServiceCIDR, networkingv1.ServiceCIDRList](networkingv1.SchemeGroupVersion, "servicecidrs", Kind{Parts: withStatus}),
	define[networkingv1.IPAddress, networkingv1.IPAddressList](networkingv1.SchemeGroupVersion, "ipaddresses", Kind{ShortNames: []string{"ip"}, ValidName: anyName}),
	define[nodev1.RuntimeClass, nodev1.RuntimeClassList](nodev1.SchemeGroupVersion, "runtimeclasses", Kind{CreateOnUpdate: true, NeedsVersion: true}),
	define[storagev1.StorageClass, storagev1.StorageClassList](storagev1.SchemeGroupVersion, "storageclasses", Kind{
		ShortNames: []string{"sc"}, ReturnsDeleted: true,
	}),
	define[schedulingv1.PriorityClass, schedulingv1.PriorityClassList](schedulingv1.SchemeGroupVersion, "priorityclasses", Kind{
		ShortNames: []string{"pc"}, Generation: true, Changed: differIn(),
	}),
	define[rbacv1.Role, rbacv1.RoleList](rbacv1.SchemeGroupVersion, "roles", Kind{Namespaced: true, CreateOnUpdate: true, ValidName: anyName}),
	define[rbacv1.RoleBinding, rbacv1.RoleBindingList](rbacv1.SchemeGroupVersion, "rolebindings", Kind{Namespaced: true, CreateOnUpdate: true, ValidName: anyName}),
	define[rbacv1.ClusterRole, rbacv1.ClusterRoleList](rbacv1.SchemeGroupVersion, "clusterroles", Kind{CreateOnUpdate: true, ValidName: anyName}),
	define[rbacv1.ClusterRoleBinding, rbacv1.ClusterRoleBindingList](rbacv1.SchemeGroupVersion, "clusterrolebindings", Kind{CreateOnUpdate: true, ValidName: anyName}),
	define[admissionv1.MutatingWebhookConfiguration, admissionv1.MutatingWebhookConfigurationList](admissionv1.SchemeGroupVersion, "mutatingwebhookconfigurations", Kind{
		Categories: inExtensions, NeedsVersion: true, Generation: true, Changed: differIn("Webhooks"),
	}),
	define[admissionv1.ValidatingWebhookConfiguration, admissionv1.ValidatingWebhookConfigurationList](admissionv1.SchemeGroupVersion, "validatingwebhookconfigurations", Kind{
		Categories: inExtensions, NeedsVersion: true, Generation: true, Changed: differIn("Webhooks"),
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
	define[resourcev1.DeviceClass, resourcev1.DeviceClassList](resourcev1.SchemeGroupVersion, "deviceclasses", Kind{Generation: true, ReturnsDeleted: true}),
	define[resourcev1.ResourceClaim, resourcev1.ResourceClaimList](resourcev1.SchemeGroupVersion, "resourceclaims", Kind{
		Namespaced: true, Parts: withStatus, ReturnsDeleted: true,
	}),
	define[resourcev1.ResourceClaimTemplate, resourcev1.ResourceClaimTemplateList](resourcev1.SchemeGroupVersion, "resourceclaimtemplates", Kind{
		Namespaced: true, ReturnsDeleted: true,
	}),
	define[resourcev1.ResourceSlice, resourcev1.ResourceSliceList](resourcev1.SchemeGroupVersion, "resourceslices", Kind{
		Generation: true, ReturnsDeleted: true,
		Fields: selectable(map[string]func(*resourcev1.ResourceSlice) string{
			"spec.driver":   func(s *resourcev1.ResourceSlice) string { return s.Spec.Driver },
			"spec.nodeName": func(s *resourcev1.ResourceSlice) string { return *cmp.Or(s.Spec.NodeName, new("")) },
		}),
	}),
}

// define completes a kind from its Go types. Names are DNS subdomains unless it says otherwise.
func define[T, L any, PT interface {
	*T
	Object
}, PL interface {
	*L
	runtime.Object
}](version schema.GroupVersion, plural string, kind Kind) *Kind {
	kind.GroupVersionKind, kind.Plural = version.WithKind(reflect.TypeFor[T]().Name()), plural
	kind.New = func() Object { return PT(new(T)) }
	kind.NewList = func() runtime.Object { return PL(new(L)) }
	if kind.ValidName == nil {
		kind.ValidName = validation.NameIsDNSSubdomain
	}
	return &kind
}

// anyName leaves a name to the rule that all kinds share: it must be a path segment.
func anyName(string, bool) []string { return nil }
