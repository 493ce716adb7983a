package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

const (
	// stallTimeout is how long clean-up goes on without any answer that helps.
	stallTimeout = 15 * time.Second
	// reconnectAfter is how much of that passes before it takes its connections for dead. HTTP/1.1 has no ping to tell by.
	reconnectAfter = 4 * time.Second
	// lastLookTimeout bounds the list that names what is left.
	lastLookTimeout = 5 * time.Second
	// cleanupPasses allows for writes that timed out and landed late.
	cleanupPasses = 4
)

// Object is one of a run's objects.
type Object struct {
	// Place is large, so the objects of one collection share it.
	*Place
	Name, RunID string
	UID         types.UID
	Deleting    bool
	Finalizers  []string
	// Idle is the time since its run last changed it, on the server's clock.
	Idle time.Duration
}

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Resource.String() + "/" + o.Name
	}
	return o.Resource.String() + "/" + o.Name + " in " + o.Namespace
}

// Find lists the objects of one run or, without an ID, of any run. A namespace that is being deleted counts as gone.
func (c *Client) Find(ctx context.Context, at Place, runID string) (found []Object, err error) {
	place := &at
	err = c.List(ctx, at, metav1.ListOptions{LabelSelector: runSelector(runID)}, func(item *metav1.PartialObjectMetadata) bool {
		owner, deleting := ownerOf(&item.ObjectMeta, runID), item.DeletionTimestamp != nil
		if owner == "" || deleting && at.Resource.Is(Namespaces) {
			return true
		}
		changed := item.CreationTimestamp.Time
		for _, entry := range item.ManagedFields {
			if entry.Time != nil && entry.Time.After(changed) && strings.Contains(entry.Manager, FieldManager) {
				changed = entry.Time.Time
			}
		}
		if item.Namespace != place.Namespace { // a list is in order of namespace
			place = new(at.Resource.In(item.Namespace))
		}
		found = append(found, Object{place, item.Name, owner, item.UID, deleting, item.Finalizers, max(c.Clock.Now().Sub(changed), 0)})
		return true
	})
	if apierrors.IsNotFound(err) && !at.Resource.BuiltIn() { // the resource itself is gone
		return found, nil
	}
	return found, err
}

// Removal says which of a run's objects are to go.
type Removal struct {
	RunID string
	// Places are searched for them. Spare, if not nil, picks out those that stay.
	Places []Place
	Spare  func(Object) bool
	// Named ones, such as its namespaces, go last, and are not waited for.
	Named []Object
}

// Remove never removes a finalizer. The error names what is left.
func (c *Client) Remove(outer context.Context, what Removal) error {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	r, named := &removal{client: c, Removal: what, patience: reconnectAfter}, what.Named
	r.stalled = time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("the server deleted nothing for %s", stallTimeout)) })
	defer r.stalled.Stop()
	r.quiet = time.AfterFunc(reconnectAfter, r.reconnect)
	defer r.quiet.Stop()

	var left []Object
	var listErr error
	for pass := 0; ; pass++ {
		left, listErr = r.list(ctx)
		done := pass > 0 && len(left)+len(named) == 0 && (listErr == nil || !IsTransient(listErr))
		if done || pass == cleanupPasses || ctx.Err() != nil {
			break
		}
		standing := slices.DeleteFunc(slices.Clone(left), func(o Object) bool { return o.Deleting })
		if len(standing) == 0 && len(left) > 0 {
			pause.For(ctx, pause.Backoff(pass)) // finalizers are at work
		}
		r.delete(ctx, standing)
		named = r.delete(ctx, named)
	}
	if ctx.Err() != nil {
		if earlier := cmp.Or(r.deleteErr, listErr); errors.Is(earlier, ErrGateway) {
			r.deleteErr = earlier
		} else {
			r.deleteErr = context.Cause(ctx)
		}
		last, done := context.WithTimeout(context.WithoutCancel(outer), lastLookTimeout)
		defer done()
		left, listErr = r.list(last)
	}
	return r.describe(append(left, named...), listErr)
}

type removal struct {
	client *Client
	Removal

	mu             sync.Mutex
	stalled, quiet *time.Timer
	patience       time.Duration // what quiet is set to
	deleteErr      error         // the first, as the reason for what is left
}

// progressed needs the lock.
func (r *removal) progressed() {
	r.stalled.Reset(stallTimeout)
	r.quiet.Reset(r.patience)
}

// reconnect has the requests under way sent again. It waits longer the next time, since the server may only be slow.
func (r *removal) reconnect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.patience *= 2
	r.client.Close()
}

// list returns the run's objects. With an error, there may be more.
func (r *removal) list(ctx context.Context) (all []Object, listErr error) {
	err := InParallel(ctx, len(r.Places), func(i int) error {
		found, err := r.client.Find(ctx, r.Places[i], r.RunID)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.Spare != nil {
			found = slices.DeleteFunc(found, r.Spare)
		}
		all = append(all, found...)
		if err != nil {
			listErr = cmp.Or(listErr, fmt.Errorf("listing %s: %w", r.Places[i].Resource, err))
		} else {
			r.progressed()
		}
		return nil
	})
	return distinct(all), cmp.Or(listErr, err)
}

// distinct drops an object that was listed twice, as one in two sets' places is. It works in place, since there may be a million.
func distinct(objects []Object) []Object {
	seen := make(map[types.UID]bool, len(objects))
	return slices.DeleteFunc(objects, func(o Object) bool {
		repeated := seen[o.UID]
		seen[o.UID] = true
		return repeated
	})
}

// delete returns the objects that it could not delete.
func (r *removal) delete(ctx context.Context, objects []Object) (kept []Object) {
	deleted := make([]bool, len(objects))
	_ = InParallel(ctx, len(objects), func(i int) error { // deleted tells the whole story
		err := r.client.Delete(ctx, *objects[i].Place, objects[i].Name, objects[i].UID)
		r.mu.Lock()
		defer r.mu.Unlock()
		deleted[i], r.deleteErr = err == nil, cmp.Or(r.deleteErr, err)
		if deleted[i] {
			r.progressed()
		}
		return nil
	})
	for i, o := range objects {
		if !deleted[i] {
			kept = append(kept, o)
		}
	}
	return kept
}

func (r *removal) describe(left []Object, listErr error) error {
	if len(left) == 0 && listErr == nil {
		return nil
	}
	reason := cmp.Or(r.deleteErr, listErr, errors.New("finalizers or grace periods still hold them"))
	lines := []string{fmt.Sprintf("run %s left objects behind: %v", r.RunID, reason)}
	for _, same := range fold.By(left, func(o Object) string { return o.Resource.String() }) {
		lines = append(lines, fmt.Sprintf("%d %s, such as %s", len(same), same[0].Resource, same[0]))
	}
	if listErr != nil {
		resources := map[string]bool{}
		for _, at := range r.Places {
			resources[at.Resource.String()] = true
		}
		lines = append(lines, fmt.Sprintf("perhaps %s with the label %s=%s, which could not be listed",
			strings.Join(slices.Sorted(maps.Keys(resources)), ", "), RunIDLabel, r.RunID))
	}
	return explainFinalizers(lines, left, listErr == nil)
}
