package controllers

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// Deletions finishes those that wait for something else to go.
type Deletions struct {
	registry *registry.Registry
	cascades cascades
	// namespaceDeleted wakes purgeNamespaces.
	namespaceDeleted signal
}

// NewDeletions must be called before the registry runs.
func NewDeletions(r *registry.Registry) *Deletions {
	d := &Deletions{r, cascades{registry: r, nudged: make(signal, 1), owners: map[types.UID]waitingOwner{}}, make(signal, 1)}
	r.OnDeleting(func(obj registry.Object) {
		d.cascades.note(obj)
		if _, isNamespace := obj.(*corev1.Namespace); isNamespace {
			d.namespaceDeleted.send()
		}
	})
	return d
}

// Run returns when ctx ends.
func (d *Deletions) Run(ctx context.Context) error {
	var namespaces sync.WaitGroup
	namespaces.Go(func() { d.namespaceDeleted.repeat(ctx, d.purgeNamespaces) })
	d.cascades.nudged.repeat(ctx, d.cascades.pass)
	namespaces.Wait()
	return nil
}

// purgeNamespaces reports whether every deleted namespace has been purged.
func (d *Deletions) purgeNamespaces(ctx context.Context) bool {
	if d.registry.Sync(ctx) != nil {
		return false
	}
	done := true
	for _, obj := range d.registry.Builtin("namespaces").CachedIn("") {
		if ns := obj.(*corev1.Namespace); ns.DeletionTimestamp != nil && slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
			done = d.purge(ctx, ns) && done
		}
	}
	return done
}

// purge deletes the contents of ns and, if none is left, takes its own finalizer off. It reports
// whether it got that far; whatever stopped it, the remedy is to try again.
func (d *Deletions) purge(ctx context.Context, ns *corev1.Namespace) bool {
	d.registry.AwaitCreations()
	if d.registry.Sync(ctx) != nil {
		return false
	}
	empty := true
	for _, r := range d.registry.Resources() {
		if !r.Kind.Namespaced {
			continue
		}
		for _, obj := range r.CachedIn(ns.Name) {
			gone, _ := r.Remove(ctx, obj)
			empty = empty && gone
		}
	}
	return empty && d.registry.Builtin("namespaces").Edit(ctx, ns, func(current registry.Object) bool {
		spec := &current.(*corev1.Namespace).Spec
		spec.Finalizers = slices.DeleteFunc(spec.Finalizers, func(name corev1.FinalizerName) bool { return name == corev1.FinalizerKubernetes })
		return true
	}) == nil
}
