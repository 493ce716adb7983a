package workers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

// podTimeout is a little over a pod's grace period.
const podTimeout = 40 * time.Second

// Cleanup removes the workers, then their rights, then the run's objects. Each error
// names what is left in one cluster; inRunner is nil when the Job is in the target.
func (h *Host) Cleanup(ctx context.Context) (inTarget, inRunner error) {
	var reports []kube.Place
	if h.launched {
		inRunner, reports = h.removeJob(ctx), []kube.Place{configMapKind.In(h.assignment.Home)}
	}
	inRunner = errors.Join(inRunner, h.runner.Remove(ctx, kube.Removal{RunID: h.ID(), Places: reports, Named: h.madeInRunner, Spare: func(o kube.Object) bool {
		return !strings.HasPrefix(o.Name, h.assignment.name("ready-")) && !strings.HasPrefix(o.Name, h.assignment.name("result-"))
	}}))
	inTarget = errors.Join(h.target.Remove(ctx, kube.Removal{RunID: h.ID(), Named: h.madeInTarget}), h.Session.Cleanup(ctx))
	if h.Runner == nil {
		return errors.Join(inRunner, inTarget), nil
	}
	return inTarget, inRunner
}

// removeJob deletes the pods itself, and waits for them, so that none outlives the objects that it loads.
func (h *Host) removeJob(ctx context.Context) error {
	a := h.assignment
	doomed := []kube.Object{{Place: new(jobKind.In(a.Home)), Name: a.jobName()}}
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	for empty := 0; ; {
		if err := h.runner.Remove(ctx, kube.Removal{RunID: a.RunID, Named: doomed}); err != nil {
			return err
		}
		found := 0
		doomed = nil
		err := h.runner.List(ctx, kube.Pods.In(a.Home), metav1.ListOptions{LabelSelector: a.selector(partSetup)}, func(pod *metav1.PartialObjectMetadata) bool {
			if found++; pod.DeletionTimestamp == nil {
				doomed = append(doomed, kube.Object{Place: new(kube.Pods.In(a.Home)), Name: pod.Name})
			}
			return true
		})
		if found == 0 {
			empty++
		}
		switch {
		case err != nil:
			return fmt.Errorf("the workers' pods in %s may be left: %w", a.Home, err)
		case found == 0 && empty > 1: // the Job controller may have had one more on its way
			return nil
		case !pause.For(ctx, h.pollInterval()/2):
			return fmt.Errorf("%d of the workers' pods in %s are still terminating", found, a.Home)
		}
	}
}
