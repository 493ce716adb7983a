package defaults

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cpload/kubectl-cpload/core/internal/podstate"
)

// defaultPod adds what only a pod gets, and a template does not.
func defaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	defaultPodSpec(spec)
	orDefault(&spec.EnableServiceLinks, new(corev1.DefaultEnableServiceLinks))
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			fillFrom(&c.Resources.Requests, c.Resources.Limits)
			for j := range c.Ports {
				if spec.HostNetwork {
					orDefault(&c.Ports[j].HostPort, c.Ports[j].ContainerPort)
				}
			}
		}
	}
}

// fillFrom gives a list the quantities of another that it lacks.
func fillFrom(list *corev1.ResourceList, source corev1.ResourceList) {
	for name, quantity := range source {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		if _, has := (*list)[name]; !has {
			(*list)[name] = quantity.DeepCopy()
		}
	}
}

// roundUp leaves no quantity finer than a thousandth.
func roundUp(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
}

func defaultPodSpec(spec *corev1.PodSpec) {
	orDefault(&spec.DNSPolicy, corev1.DNSClusterFirst)
	orDefault(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	orDefault(&spec.SchedulerName, corev1.DefaultSchedulerName)
	orDefault(&spec.SecurityContext, &corev1.PodSecurityContext{})
	orDefault(&spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	// The two fields are one. The newer wins.
	orDefault(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	roundUp(spec.Overhead)
	each(spec.InitContainers, defaultContainer)
	each(spec.Containers, defaultContainer)
	each(spec.Volumes, defaultVolume)
}

func defaultContainer(c *corev1.Container) {
	orDefault(&c.ImagePullPolicy, pullPolicy(c.Image))
	orDefault(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	orDefault(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	roundUp(c.Resources.Limits, c.Resources.Requests)
	each(c.Ports, func(port *corev1.ContainerPort) { orDefault(&port.Protocol, corev1.ProtocolTCP) })
	each(c.Env, func(variable *corev1.EnvVar) {
		ifSet(variable.ValueFrom, func(from *corev1.EnvVarSource) { ifSet(from.FieldRef, defaultFieldRef) })
	})
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		ifSet(probe, defaultProbe)
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			ifSet(hook, func(hook *corev1.LifecycleHandler) { ifSet(hook.HTTPGet, defaultHTTPGet) })
		}
	}
}

// pullPolicy is Always for the tag latest, which is also that of an image with neither a tag nor a digest.
func pullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	// A colon before the last slash belongs to the registry's port.
	_, tag, tagged := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":")
	if tag == "latest" || image != "" && !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultProbe(probe *corev1.Probe) {
	orDefault(&probe.TimeoutSeconds, 1)
	orDefault(&probe.PeriodSeconds, 10)
	orDefault(&probe.SuccessThreshold, 1)
	orDefault(&probe.FailureThreshold, 3)
	ifSet(probe.HTTPGet, defaultHTTPGet)
	ifSet(probe.GRPC, func(call *corev1.GRPCAction) { orDefault(&call.Service, new("")) })
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	orDefault(&get.Path, "/")
	orDefault(&get.Scheme, corev1.URISchemeHTTP)
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) { orDefault(&ref.APIVersion, "v1") }

func defaultVolume(volume *corev1.Volume) {
	const fileMode int32 = 0o644
	defaultFile := func(file *corev1.DownwardAPIVolumeFile) { ifSet(file.FieldRef, defaultFieldRef) }
	orDefault(&volume.VolumeSource, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	ifSet(volume.HostPath, defaultHostPath)
	ifSet(volume.Secret, func(v *corev1.SecretVolumeSource) { orDefault(&v.DefaultMode, new(fileMode)) })
	ifSet(volume.ConfigMap, func(v *corev1.ConfigMapVolumeSource) { orDefault(&v.DefaultMode, new(fileMode)) })
	ifSet(volume.DownwardAPI, func(v *corev1.DownwardAPIVolumeSource) {
		orDefault(&v.DefaultMode, new(fileMode))
		each(v.Items, defaultFile)
	})
	ifSet(volume.Projected, func(v *corev1.ProjectedVolumeSource) {
		orDefault(&v.DefaultMode, new(fileMode))
		for _, source := range v.Sources {
			ifSet(source.DownwardAPI, func(p *corev1.DownwardAPIProjection) { each(p.Items, defaultFile) })
			ifSet(source.ServiceAccountToken, func(p *corev1.ServiceAccountTokenProjection) { orDefault(&p.ExpirationSeconds, new(int64(3600))) })
		}
	})
	if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
		defaultClaimSpec(&volume.Ephemeral.VolumeClaimTemplate.Spec)
	}
}

func defaultHostPath(v *corev1.HostPathVolumeSource) { orDefault(&v.Type, new(corev1.HostPathUnset)) }

func preparePod(pod, old *corev1.Pod) {
	if old != nil {
		orDefault(&pod.Status.QOSClass, old.Status.QOSClass)
		return
	}
	pod.Status.Phase, pod.Status.QOSClass = corev1.PodPending, qosClass(pod)
	if len(pod.Spec.SchedulingGates) > 0 {
		podstate.SetCondition(pod, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
			Message: "Scheduling is blocked due to non-empty scheduling gates",
		})
	}
}

func qosClass(pod *corev1.Pod) corev1.PodQOSClass {
	some, all := false, true
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			limit := container.Resources.Limits[name]
			request := container.Resources.Requests[name]
			some = some || !limit.IsZero() || !request.IsZero()
			all = all && !limit.IsZero() && request.Equal(limit)
		}
	}
	switch {
	case !some:
		return corev1.PodQOSBestEffort
	case all:
		return corev1.PodQOSGuaranteed
	default:
		return corev1.PodQOSBurstable
	}
}
