package workers

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// snapshot is the workers at one moment.
type snapshot struct {
	assignment
	// job is nil once it has been deleted.
	job     *batchv1.Job
	pods    map[int][]corev1.Pod
	reports map[string]report
	// refusal is why the Job controller could not make a pod.
	refusal string
}

// takeSnapshot reads the reports last, so that a worker seen to have ended has no report still to come.
func (h *Host) takeSnapshot(ctx context.Context, withEvents bool) (*snapshot, error) {
	a, core := h.assignment, h.runner.CoreV1()
	var s *snapshot
	err := kube.Retry(ctx, func(ctx context.Context) error {
		s = &snapshot{assignment: a, pods: map[int][]corev1.Pod{}, reports: map[string]report{}}
		if job, err := h.runner.BatchV1().Jobs(a.Home).Get(ctx, a.jobName(), metav1.GetOptions{}); err == nil {
			s.job = job
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		pods, err := core.Pods(a.Home).List(ctx, metav1.ListOptions{LabelSelector: a.selector(partSetup)})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if i, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation]); err == nil {
				s.pods[i] = append(s.pods[i], pod)
			}
		}
		reports, err := core.ConfigMaps(a.Home).List(ctx, metav1.ListOptions{LabelSelector: a.selector(partReport)})
		if err != nil {
			return err
		}
		for _, item := range reports.Items {
			var r report
			if json.Unmarshal([]byte(item.Data[reportKey]), &r) != nil {
				r = report{Version: a.Version, Error: "its report cannot be read"}
			}
			s.reports[item.Name] = r
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking at the workers: %w", err)
	}
	if withEvents && len(s.pods) < a.Count {
		// Events only explain, so the right to list them is not required.
		if events, err := core.Events(a.Home).List(ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate,involvedObject.name=" + a.jobName()}); err == nil && len(events.Items) > 0 {
			s.refusal = brief(events.Items[len(events.Items)-1].Message)
		} else if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return s, nil
}

// readiness returns every worker's claim, or what the wait is for, or why it is hopeless.
func (s *snapshot) readiness() (claims []string, pending string, err error) {
	for i := range s.Count {
		ready, isReady := s.reports[s.readyName(i)]
		result, isDone := s.reports[s.resultName(i)]
		problem := cmp.Or(s.pullFailure(i, hopelessPulls), s.whyEnded(i))
		switch {
		case isDone:
			problem = cmp.Or(s.problemIn(result), "it ended before the start")
		case isReady:
			problem = cmp.Or(s.problemIn(ready), problem)
		}
		if problem != "" {
			return nil, "", fmt.Errorf("worker %d: %s", i, problem)
		}
		if isReady {
			claims = append(claims, ready.Claim)
		} else if pending == "" {
			pending = fmt.Sprintf("worker %d %s", i, s.whyPending(i))
		}
	}
	if pending != "" {
		return nil, fmt.Sprintf("%d of %d are ready, and %s", len(claims), s.Count, pending), nil
	}
	return claims, "", nil
}

// problemIn says what is wrong with a worker by its report, or returns "".
func (a assignment) problemIn(r report) string {
	if r.Version != a.Version {
		return fmt.Sprintf("its image has cpload version %.40q, but this plugin is %q; use an image of the same version", r.Version, a.Version)
	}
	return brief(r.Error)
}

// pullTimeout gives a kubelet time for three tries, since a registry may limit or drop the pulls of many pods at once.
const pullTimeout = time.Minute

// The reasons for which a container waits on its image.
var (
	hopelessPulls = []string{"InvalidImageName", "ErrImageNeverPull"}
	failedPulls   = []string{"ErrImagePull", "ImagePullBackOff"}
)

func (s *snapshot) pullFailure(i int, reasons []string) string {
	for _, pod := range s.pods[i] {
		for _, c := range pod.Status.ContainerStatuses {
			if w := c.State.Waiting; w != nil && slices.Contains(reasons, w.Reason) {
				return fmt.Sprintf("cannot pull the image %s (%s); check --image and --image-pull-secret", pod.Spec.Containers[0].Image, reason(w.Reason, w.Message))
			}
		}
	}
	return ""
}

// pullTimer holds since when each worker's pulls have been failing.
type pullTimer map[int]time.Time

func (t pullTimer) check(s *snapshot, now time.Time) error {
	for i := range s.Count {
		switch failure := s.pullFailure(i, failedPulls); {
		case failure == "":
			delete(t, i)
		case t[i].IsZero():
			t[i] = now
		case now.Sub(t[i]) >= pullTimeout:
			return fmt.Errorf("worker %d %s", i, failure)
		}
	}
	return nil
}

// whyEnded says how a worker ended, or nothing while it may yet report.
func (s *snapshot) whyEnded(i int) string {
	pods := s.pods[i]
	if slices.ContainsFunc(pods, func(p corev1.Pod) bool {
		return p.Status.Phase != corev1.PodFailed && p.Status.Phase != corev1.PodSucceeded
	}) {
		return ""
	}
	if len(pods) > 0 {
		return "its pod " + pods[0].Name + " " + ending(pods[0].Status)
	}
	if s.job == nil {
		return "its Job was deleted"
	}
	if failed := s.job.Status.FailedIndexes; failed != nil && hasIndex(*failed, i) {
		return "its pod was deleted"
	}
	for _, c := range s.job.Status.Conditions {
		if c.Type == batchv1.JobFailed && c.Status == corev1.ConditionTrue {
			return "its Job failed (" + reason(c.Reason, c.Message) + ")"
		}
	}
	return ""
}

func ending(status corev1.PodStatus) string {
	if status.Reason != "" {
		return "failed (" + reason(status.Reason, status.Message) + ")"
	}
	for _, c := range status.ContainerStatuses {
		if t := c.State.Terminated; t != nil {
			text := fmt.Sprintf("ended with exit code %d", t.ExitCode)
			if why := reason(t.Reason, t.Message); why != "" {
				text += " (" + why + ")"
			}
			if t.Reason == "OOMKilled" {
				text += "; raise --worker-memory"
			}
			return text
		}
	}
	return "ended"
}

func (s *snapshot) whyPending(i int) string {
	if len(s.pods[i]) == 0 {
		return "has no pod: " + cmp.Or(s.refusal, "the Job controller has made none")
	}
	if failure := s.pullFailure(i, failedPulls); failure != "" {
		return failure
	}
	status := s.pods[i][0].Status
	for _, c := range status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "cannot be scheduled (" + reason(c.Reason, c.Message) + ")"
		}
	}
	for _, c := range status.ContainerStatuses {
		if w := c.State.Waiting; w != nil {
			return "has not started (" + reason(w.Reason, w.Message) + ")"
		}
	}
	if status.Phase == corev1.PodRunning {
		return "is still setting up"
	}
	return "has not started: its pod is pending"
}

func reason(code, message string) string { return brief(strings.Trim(code+": "+message, ": ")) }

// hasIndex reads a Job's list of indexes, such as 1,3-5.
func hasIndex(list string, i int) bool {
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		if err == nil && first <= i && i <= last {
			return true
		}
	}
	return false
}
