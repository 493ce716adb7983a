package defaults

import (
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/cpload/kubectl-cpload/core/internal/dotted"
)

func defaultNode(node *corev1.Node) {
	if roundUp(node.Status.Capacity, node.Status.Allocatable); node.Status.Allocatable == nil {
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	}
	if len(node.Spec.PodCIDRs) > 0 {
		orDefault(&node.Spec.PodCIDR, node.Spec.PodCIDRs[0])
	} else if node.Spec.PodCIDR != "" {
		node.Spec.PodCIDRs = []string{node.Spec.PodCIDR}
	}
}

func defaultLimitRange(r *corev1.LimitRange) {
	each(r.Spec.Limits, func(limit *corev1.LimitRangeItem) {
		if limit.Type == corev1.LimitTypeContainer {
			fillFrom(&limit.Default, limit.Max)
			fillFrom(&limit.DefaultRequest, limit.Default)
			fillFrom(&limit.DefaultRequest, limit.Min)
		}
	})
}

func defaultRoleBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	orDefault(&role.APIGroup, rbacv1.GroupName)
	each(subjects, func(subject *rbacv1.Subject) {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			orDefault(&subject.APIGroup, rbacv1.GroupName)
		}
	})
}

func defaultPersistentVolume(v *corev1.PersistentVolume) {
	orDefault(&v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
	orDefault(&v.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	ifSet(v.Spec.HostPath, defaultHostPath)
}

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	orDefault(&claim.Status.Phase, corev1.ClaimPending)
	defaultClaimSpec(&claim.Spec)
}

func defaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	orDefault(&spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	roundUp(spec.Resources.Limits, spec.Resources.Requests)
}

func defaultStorageClass(c *storagev1.StorageClass) {
	orDefault(&c.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete))
	orDefault(&c.VolumeBindingMode, new(storagev1.VolumeBindingImmediate))
}

func defaultCSIDriver(d *storagev1.CSIDriver) {
	spec := &d.Spec
	orDefault(&spec.AttachRequired, new(true))
	for _, off := range []**bool{&spec.PodInfoOnMount, &spec.StorageCapacity, &spec.RequiresRepublish, &spec.SELinuxMount} {
		orDefault(off, new(false))
	}
	orDefault(&spec.FSGroupPolicy, new(storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy))
	orItems(&spec.VolumeLifecycleModes, storagev1.VolumeLifecyclePersistent)
}

func defaultDeviceClaim(claim *resourcev1.DeviceClaim) {
	one := func(mode *resourcev1.DeviceAllocationMode, count *int64) {
		if orDefault(mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
			orDefault(count, 1)
		}
	}
	for _, request := range claim.Requests {
		ifSet(request.Exactly, func(r *resourcev1.ExactDeviceRequest) { one(&r.AllocationMode, &r.Count) })
		each(request.FirstAvailable, func(r *resourcev1.DeviceSubRequest) { one(&r.AllocationMode, &r.Count) })
	}
}

// defaultNamespace runs on decoding, so that the writer manages the label, and
// again before a write, when a generated name is known.
func defaultNamespace(ns *corev1.Namespace) {
	if ns.Name != "" {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, corev1.LabelMetadataName, ns.Name)
	}
}

func prepareNamespace(ns, old *corev1.Namespace) {
	defaultNamespace(ns)
	if old != nil {
		return
	}
	ns.Status.Phase = corev1.NamespaceActive
	if !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
		ns.Spec.Finalizers = append(ns.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
}

// defaultSecret folds stringData, which is write-only, into data.
func defaultSecret(secret *corev1.Secret) {
	orDefault(&secret.Type, corev1.SecretTypeOpaque)
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func defaultTokenRequest(r *authenticationv1.TokenRequest) {
	orDefault(&r.Spec.ExpirationSeconds, new(int64(3600)))
}

func defaultFlowSchema(s *flowcontrolv1.FlowSchema) { orDefault(&s.Spec.MatchingPrecedence, 1000) }

func defaultPriorityLevel(level *flowcontrolv1.PriorityLevelConfiguration) {
	if exempt := level.Spec.Exempt; exempt != nil {
		orDefault(&exempt.NominalConcurrencyShares, new(int32(0)))
		orDefault(&exempt.LendablePercent, new(int32(0)))
	}
	limited := level.Spec.Limited
	if limited == nil {
		return
	}
	orDefault(&limited.NominalConcurrencyShares, new(int32(30)))
	orDefault(&limited.LendablePercent, new(int32(0)))
	if queuing := limited.LimitResponse.Queuing; queuing != nil {
		orDefault(&queuing.HandSize, 8)
		orDefault(&queuing.Queues, 64)
		orDefault(&queuing.QueueLengthLimit, 50)
	}
}

func prepareSigningRequest(request *certificatesv1.CertificateSigningRequest) {
	each(request.Status.Conditions, func(c *certificatesv1.CertificateSigningRequestCondition) {
		orDefault(&c.LastUpdateTime, metav1.Now())
		orDefault(&c.LastTransitionTime, metav1.Now())
	})
}

func prepareDefinition(crd, old *extv1.CustomResourceDefinition) {
	if old != nil && !dotted.Differ(crd, old, "Spec") {
		return
	}
	if version, err := apihelpers.GetCRDStorageVersion(crd); err == nil && !apihelpers.IsStoredVersion(crd, version) {
		crd.Status.StoredVersions = append(slices.Clone(crd.Status.StoredVersions), version)
	}
}

func prepareAPIService(service *regv1.APIService) {
	if service.Spec.Service == nil && !helper.IsAPIServiceConditionTrue(service, regv1.Available) {
		service.Status = *service.Status.DeepCopy() // it may be the old object's
		helper.SetAPIServiceCondition(service, helper.NewLocalAvailableAPIServiceCondition())
	}
}
