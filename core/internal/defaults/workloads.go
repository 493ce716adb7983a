package defaults

import (
	"cmp"
	"maps"
	"math"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cpload/kubectl-cpload/core/internal/dotted"
)

func defaultDeployment(d *appsv1.Deployment) {
	defaultPodSpec(&d.Spec.Template.Spec)
	orDefault(&d.Spec.Replicas, new(int32(1)))
	orDefault(&d.Spec.RevisionHistoryLimit, new(int32(10)))
	orDefault(&d.Spec.ProgressDeadlineSeconds, new(int32(600)))
	strategy := &d.Spec.Strategy
	orDefault(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		orDefault(&strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		orDefault(&strategy.RollingUpdate.MaxSurge, new(intstr.FromString("25%")))
		orDefault(&strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
	}
}

func defaultReplicaSet(s *appsv1.ReplicaSet) {
	defaultPodSpec(&s.Spec.Template.Spec)
	orDefault(&s.Spec.Replicas, new(int32(1)))
}

func defaultReplicationController(c *corev1.ReplicationController) {
	orDefault(&c.Spec.Replicas, new(int32(1)))
	if template := c.Spec.Template; template != nil {
		defaultPodSpec(&template.Spec)
		orLabels(&c.Spec.Selector, template.Labels)
		orLabels(&c.Labels, template.Labels)
	}
}

// orLabels shares the map, so that a Job has the labels that prepareJob goes on to give its template.
func orLabels(field *map[string]string, labels map[string]string) {
	if len(*field) == 0 {
		*field = labels
	}
}

func defaultStatefulSet(s *appsv1.StatefulSet) {
	spec := &s.Spec
	defaultPodSpec(&spec.Template.Spec)
	orDefault(&spec.Replicas, new(int32(1)))
	orDefault(&spec.RevisionHistoryLimit, new(int32(10)))
	orDefault(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	// Unlike a Deployment's, a strategy that names its type gets no details.
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		orDefault(&strategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		orDefault(&strategy.RollingUpdate.Partition, new(int32(0)))
	}
	orDefault(&spec.PersistentVolumeClaimRetentionPolicy, &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	orDefault(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	orDefault(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	each(spec.VolumeClaimTemplates, func(claim *corev1.PersistentVolumeClaim) {
		claim.APIVersion, claim.Kind = "v1", "PersistentVolumeClaim"
		defaultClaim(claim)
	})
}

func defaultDaemonSet(s *appsv1.DaemonSet) {
	defaultPodSpec(&s.Spec.Template.Spec)
	orDefault(&s.Spec.RevisionHistoryLimit, new(int32(10)))
	if !metav1.HasAnnotation(s.ObjectMeta, appsv1.DeprecatedTemplateGeneration) {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, appsv1.DeprecatedTemplateGeneration, "0")
	}
	strategy := &s.Spec.UpdateStrategy
	orDefault(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		orDefault(&strategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
		orDefault(&strategy.RollingUpdate.MaxSurge, new(intstr.FromInt32(0)))
		orDefault(&strategy.RollingUpdate.MaxUnavailable, new(intstr.FromInt32(1)))
	}
}

// prepareDaemonSet counts the changes of the template. The controller takes a pod with the same count as up to date.
func prepareDaemonSet(set, old *appsv1.DaemonSet) {
	generation, _ := strconv.ParseInt(cmp.Or(old, set).Annotations[appsv1.DeprecatedTemplateGeneration], 10, 64) // 0 if malformed
	if old == nil {
		generation = max(generation, 1)
	} else if dotted.Differ(set, old, "Spec.Template") {
		generation++
	}
	set.Annotations = maps.Clone(set.Annotations) // it may be the old object's
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.FormatInt(generation, 10))
}

// defaultJobTemplate is the part of a Job's defaults that a CronJob's template gets too.
func defaultJobTemplate(spec *batchv1.JobSpec) {
	defaultPodSpec(&spec.Template.Spec)
	if spec.PodFailurePolicy == nil {
		return
	}
	for _, rule := range spec.PodFailurePolicy.Rules {
		each(rule.OnPodConditions, func(pattern *batchv1.PodFailurePolicyOnPodConditionsPattern) {
			orDefault(&pattern.Status, corev1.ConditionTrue)
		})
	}
}

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	defaultJobTemplate(spec)
	orLabels(&job.Labels, spec.Template.Labels)
	// With a parallelism alone it is a work queue, which is done when any pod succeeds.
	if spec.Parallelism == nil {
		spec.Parallelism = new(int32(1))
		orDefault(&spec.Completions, new(int32(1)))
	}
	if spec.BackoffLimitPerIndex != nil {
		orDefault(&spec.BackoffLimit, new(int32(math.MaxInt32)))
	}
	if spec.PodFailurePolicy != nil {
		orDefault(&spec.PodReplacementPolicy, new(batchv1.Failed))
	}
	orDefault(&spec.BackoffLimit, new(int32(6)))
	orDefault(&spec.PodReplacementPolicy, new(batchv1.TerminatingOrFailed))
	orDefault(&spec.CompletionMode, new(batchv1.NonIndexedCompletion))
	orDefault(&spec.Suspend, new(false))
	orDefault(&spec.ManualSelector, new(false))
}

// prepareJob ties a new Job to its pods by its UID. With no selector, the controller would make pods without end.
func prepareJob(job, old *batchv1.Job) {
	if manual := job.Spec.ManualSelector; old != nil || manual != nil && *manual {
		return
	}
	template, uid := &job.Spec.Template.ObjectMeta, string(job.UID)
	for label, value := range map[string]string{"job-name": job.Name, batchv1.JobNameLabel: job.Name, "controller-uid": uid, batchv1.ControllerUidLabel: uid} {
		metav1.SetMetaDataLabel(template, label, value)
	}
	orLabels(&job.Labels, template.Labels)
	orDefault(&job.Spec.Selector, &metav1.LabelSelector{})
	metav1.AddLabelToSelector(job.Spec.Selector, batchv1.ControllerUidLabel, uid)
}

func defaultCronJob(c *batchv1.CronJob) {
	defaultJobTemplate(&c.Spec.JobTemplate.Spec)
	orDefault(&c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	orDefault(&c.Spec.Suspend, new(false))
	orDefault(&c.Spec.SuccessfulJobsHistoryLimit, new(int32(3)))
	orDefault(&c.Spec.FailedJobsHistoryLimit, new(int32(1)))
}

func defaultAutoscaler(a *autoscalingv2.HorizontalPodAutoscaler) {
	orDefault(&a.Spec.MinReplicas, new(int32(1)))
	orItems(&a.Spec.Metrics, autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(80))},
	}})
	behavior := a.Spec.Behavior
	if behavior == nil {
		return
	}
	orDefault(&behavior.ScaleUp, &autoscalingv2.HPAScalingRules{})
	orDefault(&behavior.ScaleDown, &autoscalingv2.HPAScalingRules{})
	up, down := behavior.ScaleUp, behavior.ScaleDown
	orDefault(&up.StabilizationWindowSeconds, new(int32(0)))
	orDefault(&up.SelectPolicy, new(autoscalingv2.MaxChangePolicySelect))
	orDefault(&down.SelectPolicy, new(autoscalingv2.MaxChangePolicySelect))
	byAll := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	orItems(&up.Policies, autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}, byAll)
	orItems(&down.Policies, byAll)
}
