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

// checkQuotas holds the workers' pods to the same rule as a run's objects.
func (f *Fleet) checkQuotas(ctx context.Context) error {
	if f.Load.Namespace == "" {
		return nil
	}
	pod := &corev1.Pod{Spec: f.sample.job(nil).Spec.Template.Spec}
	shares, err := f.runner.Shares(ctx, f.Load.Namespace, []kube.Demand{{Resource: kube.Pods, Pod: pod, First: f.Count, Most: f.Count}})
	const advice = "lower --workers, --worker-cpu or --worker-memory"
	if errors.Is(err, kube.ErrNoRoom) {
		return fmt.Errorf("the workers do not fit: %w; %s", err, advice)
	}
	if err != nil {
		f.note("quota-unread", "the quotas that the workers fall under could not be read: %v", err)
	}
	for _, share := range shares {
		if share.Crowding != "" && !f.Load.AllowUnsafe {
			return fmt.Errorf("the workers would take %s, so that others in the namespace could be refused; %s, or pass --allow-unsafe if you mean it", share.Crowding, advice)
		}
		f.note("quota", "the workers take %s", share.Taken)
	}
	return nil
}
