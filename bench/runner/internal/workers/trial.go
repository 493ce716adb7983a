package workers

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// tryOut has the workers' cluster admit, in a dry run, their namespace or, where that exists, their Job.
func (f *Fleet) tryOut(ctx context.Context) error {
	l := f.sample
	o := object{jobKind, l.job(nil)}
	if f.Load.Namespace == "" {
		o = object{kube.Namespaces, &corev1.Namespace{ObjectMeta: l.namespace(l.assignment.Home)}}
	}
	body, err := o.json()
	if err == nil {
		_, err = f.runner.Try(ctx, o.kind.In(o.GetNamespace()), body)
	}
	if errors.Is(err, kube.ErrUntried) {
		f.note("untried", "the workers' %s: %v", o.kind.Kind, err)
	} else if err != nil {
		return fmt.Errorf("the server would refuse the workers' %s: %w", o.kind.Kind, err)
	}
	return nil
}

// checkQuotas holds the workers' pods to the same rule as a run's objects. The run's own pods count against the same limit on pods.
func (f *Fleet) checkQuotas(ctx context.Context) error {
	if f.Load.Namespace == "" {
		return nil
	}
	pod := &corev1.Pod{Spec: f.sample.job(nil).Spec.Template.Spec}
	check := kube.QuotaCheck{
		Namespace: f.Load.Namespace, Demands: []kube.Demand{{Resource: kube.Pods, Pod: pod, First: f.Count, Most: f.Count}}, AllowUnsafe: f.Load.AllowUnsafe,
		Subject: "the workers", Advice: "lower --workers, --worker-cpu or --worker-memory",
	}
	for _, set := range f.plan.Sets {
		if f.Runner == nil && set.Resource == kube.Pods.String() && !set.Existing && f.Load.Reuse == "" {
			check.Demands = append(check.Demands, kube.Demand{Resource: kube.Pods, First: set.Count, Most: set.Count + set.Pool + set.Held})
			check.Subject = "the workers and the run's pods"
		}
	}
	notes, err := f.runner.CheckQuotas(ctx, check)
	f.Notes = append(f.Notes, notes...)
	return err
}
