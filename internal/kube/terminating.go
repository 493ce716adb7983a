package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Terminating is a run's namespace that has been deleted and is still there.
type Terminating struct {
	Name, RunID string
	// Since is the time since it was deleted, on the server's clock.
	Since time.Duration
	// Obstacle is what the namespace controller says that it is waiting for, if anything.
	Obstacle string
	// Failed says that the controller cannot do its work, as opposed to waiting for objects to go.
	Failed bool
}

// Terminating lists such namespaces of one run or, without an ID, of any run.
func (c *Client) Terminating(ctx context.Context, runID string) (found []Terminating, err error) {
	namespaces, err := Items[corev1.Namespace](ctx, c, Namespaces.In(""), runSelector(runID))
	for _, namespace := range namespaces {
		owner := ownerOf(&namespace.ObjectMeta, runID)
		if owner == "" || namespace.DeletionTimestamp == nil {
			continue
		}
		t := Terminating{Name: namespace.Name, RunID: owner, Since: c.Clock.Now().Sub(namespace.DeletionTimestamp.Time)}
		for _, condition := range namespace.Status.Conditions {
			if condition.Status == corev1.ConditionTrue && !t.Failed {
				t.Obstacle = condition.Message
				t.Failed = !slices.Contains([]corev1.NamespaceConditionType{corev1.NamespaceContentRemaining, corev1.NamespaceFinalizersRemaining}, condition.Type)
			}
		}
		found = append(found, t)
	}
	return found, err
}
