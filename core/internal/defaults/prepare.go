package defaults

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

// Prepare completes an object before each write, with what may depend on the time, on
// the object's name and UID, or on the version that it replaces. old is nil on creation.
func Prepare(obj, old runtime.Object) {
	switch obj := obj.(type) {
	case *corev1.Namespace:
		withOld(prepareNamespace, obj, old)
	case *corev1.Pod:
		withOld(preparePod, obj, old)
	case *corev1.Service:
		withOld(prepareService, obj, old)
	case *appsv1.DaemonSet:
		withOld(prepareDaemonSet, obj, old)
	case *batchv1.Job:
		withOld(prepareJob, obj, old)
	case *extv1.CustomResourceDefinition:
		withOld(prepareDefinition, obj, old)
	case *corev1.Secret:
		defaultSecret(obj)
	case *corev1.PersistentVolume:
		orDefault(&obj.Status.Phase, corev1.VolumePending)
	case *corev1.PersistentVolumeClaim:
		orDefault(&obj.Status.Phase, corev1.ClaimPending)
	case *certificatesv1.CertificateSigningRequest:
		prepareSigningRequest(obj)
	case *regv1.APIService:
		prepareAPIService(obj)
	}
}

func withOld[T runtime.Object](prepare func(obj, old T), obj T, old runtime.Object) {
	typed, _ := old.(T) // a nil pointer on creation
	prepare(obj, typed)
}

// Upgrade completes what an earlier release stored, beyond its defaults: a Job had no selector.
func Upgrade(obj runtime.Object) {
	if job, ok := obj.(*batchv1.Job); ok && job.Spec.Selector == nil {
		prepareJob(job, nil)
	}
}
