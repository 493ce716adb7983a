package registry

import (
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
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

	"github.com/cpload/kubectl-cpload/core/internal/defaults"
)

var builtins = slices.Concat(basicKinds, clusterKinds, workloadKinds, deviceKinds, flowControlKinds)

// AddToScheme registers the Go types of the built-in kinds, and their defaults.
func AddToScheme(scheme *runtime.Scheme) error {
	builder := runtime.NewSchemeBuilder(
		admissionv1.AddToScheme, appsv1.AddToScheme, autoscalingv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme,
		coordinationv1.AddToScheme, corev1.AddToScheme, discoveryv1.AddToScheme, flowcontrolv1.AddToScheme, networkingv1.AddToScheme,
		policyv1.AddToScheme, rbacv1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme, extv1.AddToScheme, regv1.AddToScheme,
		authenticationv1.AddToScheme, certificatesv1.AddToScheme, eventsv1.AddToScheme, nodev1.AddToScheme, resourcev1.AddToScheme, defaults.AddToScheme)
	return builder.AddToScheme(scheme)
}

var (
	inAll        = []string{"all"}
	inExtensions = []string{"api-extensions"}
	withStatus   = []Part{statusPart}
	ofSpec       = []string{"Spec"}
)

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

func selectable[T Object](readers map[string]func(T) string) map[string]func(Object) string {
	fields := map[string]func(Object) string{}
	for name, read := range readers {
		fields[name] = func(obj Object) string { return read(as[T](obj)) }
	}
	return fields
}

// IsBuiltin reports whether a definition of that name would be of a built-in resource.
func IsBuiltin(name string) bool {
	return name == apiServices || name == newEventKind.GroupResource().String() ||
		slices.ContainsFunc(builtins, func(kind *Kind) bool { return kind.GroupResource().String() == name })
}

func isBuiltinGroup(group string) bool {
	return slices.Contains([]string{regv1.GroupName, definitionKind.Group, authenticationv1.GroupName, authorizationv1.GroupName, newEventKind.Group}, group) ||
		slices.ContainsFunc(builtins, func(kind *Kind) bool { return kind.Group == group })
}
