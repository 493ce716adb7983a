package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// podPatience is a little over a pod's grace period.
	podPatience = 40 * time.Second
	// removePatience is how long clean-up tries one request.
	removePatience = 15 * time.Second
)

// Cleanup removes the workers, then their rights, then the run's objects. Each error
// names what is left in one cluster; inRunner is nil when the Job is in the target.
func (h *Host) Cleanup(ctx context.Context) (inTarget, inRunner error) {
	if h.launched {
		inRunner = h.removeJob(ctx)
	}
	inRunner = errors.Join(inRunner, h.runner.remove(ctx, h.madeInRunner))
	if h.launched { // now that no worker may make another
		_, err := h.removeLabelled(ctx, configMapKind, partReport+","+partPayload)
		inRunner = errors.Join(inRunner, err)
	}
	inTarget = errors.Join(h.target.remove(ctx, h.madeInTarget), h.session.Cleanup(ctx))
	if h.Runner == nil {
		return errors.Join(inRunner, inTarget), nil
	}
	return inTarget, inRunner
}

// removeJob deletes the pods itself, and waits for them, so that none outlives the objects that it loads.
func (h *Host) removeJob(ctx context.Context) error {
	a := h.assignment
	if err := h.runner.remove(ctx, []object{{jobKind, new(h.meta(a.Home, a.jobName()))}}); err != nil {
		return err
	}
	for deadline, empty := time.Now().Add(podPatience), 0; ; {
		found, err := h.removeLabelled(ctx, podKind, partSetup)
		if found == 0 {
			empty++
		}
		switch {
		case err != nil || found == 0 && empty > 1: // the Job controller may have had one more on its way
			return err
		case found > 0 && time.Now().After(deadline) || !sleep(ctx, h.pollInterval()/2):
			return fmt.Errorf("%d of the workers' pods in %s are still terminating", found, a.Home)
		}
	}
}

// removeLabelled returns how many it found, counting those that are already being deleted.
func (h *Host) removeLabelled(ctx context.Context, k kind, parts string) (int, error) {
	listing, cancel := context.WithTimeout(ctx, removePatience)
	defer cancel()
	var list *metav1.PartialObjectMetadataList
	err := h.runner.call(listing, func(ctx context.Context) (err error) {
		list, err = h.runner.metadata.Resource(k.GroupVersionResource).Namespace(h.assignment.Home).List(ctx, metav1.ListOptions{LabelSelector: h.assignment.selector(parts)})
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("the workers' %s in %s may be left: %w", k.Resource, h.assignment.Home, err)
	}
	var standing []object
	for _, item := range list.Items {
		if item.DeletionTimestamp == nil {
			standing = append(standing, object{k, &item})
		}
	}
	return len(list.Items), h.runner.remove(ctx, standing)
}

// remove undoes create. It goes on past a refusal, but not past a server that has stopped answering.
func (c *client) remove(ctx context.Context, objects []object) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var mu sync.Mutex
	var first error
	left := 0
	for turn := turns - 1; turn >= 0; turn-- {
		var group errgroup.Group
		group.SetLimit(parallelism)
		for _, o := range objects {
			if o.kind.turn() != turn {
				continue
			}
			group.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, removePatience)
				defer cancel()
				err := c.call(ctx, func(ctx context.Context) error {
					// A Job's default would orphan its pods.
					return c.metadata.Resource(o.kind.GroupVersionResource).Namespace(o.GetNamespace()).
						Delete(ctx, o.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
				})
				if err == nil || apierrors.IsNotFound(err) || o.kind == namespaceKind && apierrors.IsConflict(err) {
					return nil
				}
				mu.Lock()
				defer mu.Unlock()
				first, left = cmp.Or(first, fmt.Errorf("%s: %w", o, err)), left+1
				if transient(err) {
					giveUp()
				}
				return nil
			})
		}
		_ = group.Wait() // first has the error
	}
	if first != nil {
		return fmt.Errorf("%d of the workers' objects are left, such as the %w", left, first)
	}
	return nil
}
