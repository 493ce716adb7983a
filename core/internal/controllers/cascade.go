package controllers

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// located is an object and the resource that holds it.
type located struct {
	registry.Object
	resource *registry.Resource
}

// headStart is how long an owner's dependents are left alone once its deletion has begun. A controller hears of the two through
// different watches, and replaces a dependent that goes before it knows that the owner is going. The real garbage collector
// cannot outrun the controllers of its own manager, since it reads their caches.
const headStart = time.Second

// waitingOwner is an object whose deletion waits for its dependents.
type waitingOwner struct {
	namespace string
	since     time.Time
}

// cascades does the part of the garbage collector's work that a deletion waits for, so that none hangs where no
// controller manager runs: it orphans dependents, or deletes them in the foreground. One that runs does the
// same beside it. The dependents of an owner that has gone are left to that one.
type cascades struct {
	registry *registry.Registry
	nudged   signal

	mu     sync.Mutex
	owners map[types.UID]waitingOwner
}

// note takes on an object if its deletion waits for its dependents.
func (c *cascades) note(obj registry.Object) {
	if registry.AwaitedPolicy(obj) == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.owners[obj.GetUID()]; !known {
		c.owners[obj.GetUID()] = waitingOwner{obj.GetNamespace(), time.Now()}
	}
	c.nudged.send()
}

// everything yields the cluster-scoped objects, and those in the namespaces, of which "" stands for all.
func everything(r *registry.Registry, namespaces []string) iter.Seq[located] {
	return func(yield func(located) bool) {
		for _, resource := range r.Resources() {
			within := namespaces
			if !resource.Kind.Namespaced || slices.Contains(namespaces, "") {
				within = []string{""}
			}
			for _, namespace := range within {
				for _, obj := range resource.CachedIn(namespace) {
					if !yield(located{obj, resource}) {
						return
					}
				}
			}
		}
	}
}

// pass reports whether no owner is left waiting.
func (c *cascades) pass(ctx context.Context) bool {
	c.mu.Lock()
	owners := c.owners
	c.owners = map[types.UID]waitingOwner{}
	c.mu.Unlock()
	if len(owners) == 0 {
		return true
	}
	if c.registry.Sync(ctx) == nil {
		namespaces := sets.New[string]()
		for _, owner := range owners {
			namespaces.Insert(owner.namespace)
		}
		graph := newOwnerGraph(everything(c.registry, sets.List(namespaces)))
		maps.DeleteFunc(owners, func(uid types.UID, owner waitingOwner) bool {
			due := len(graph.dependents[uid]) == 0 || time.Since(owner.since) >= headStart
			return due && graph.settle(ctx, uid)
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.owners, owners)
	return len(owners) == 0
}

// ownerGraph is who owned whom at one moment.
type ownerGraph struct {
	objects    map[types.UID]located
	dependents map[types.UID][]located
}

func newOwnerGraph(objects iter.Seq[located]) ownerGraph {
	g := ownerGraph{map[types.UID]located{}, map[types.UID][]located{}}
	for obj := range objects {
		g.objects[obj.GetUID()] = obj
		for _, ref := range obj.GetOwnerReferences() {
			g.dependents[ref.UID] = append(g.dependents[ref.UID], obj)
		}
	}
	return g
}

// settle deals with an owner's dependents, takes its finalizer off if it can, and reports whether it is done with it.
func (g ownerGraph) settle(ctx context.Context, uid types.UID) bool {
	owner, exists := g.objects[uid]
	if !exists || registry.AwaitedPolicy(owner.Object) == "" {
		return true
	}
	policy, done := registry.AwaitedPolicy(owner.Object), true
	for _, dependent := range g.dependents[uid] {
		if policy == metav1.FinalizerOrphanDependents || g.hasLastingOwner(dependent) {
			done = disown(ctx, dependent, uid) == nil && done
		} else {
			done = g.delete(ctx, dependent, uid) && done
		}
	}
	return done && owner.resource.Edit(ctx, owner, func(obj registry.Object) bool {
		obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return name == policy }))
		return true
	}) == nil
}

func (g ownerGraph) hasLastingOwner(dependent located) bool {
	return slices.ContainsFunc(dependent.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		owner, exists := g.objects[ref.UID]
		return exists && registry.AwaitedPolicy(owner.Object) != metav1.FinalizerDeleteDependents
	})
}

func disown(ctx context.Context, dependent located, owner types.UID) error {
	return dependent.resource.Edit(ctx, dependent, func(obj registry.Object) bool {
		refs := slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner })
		if len(refs) == 0 {
			refs = nil // a custom object would keep an empty list
		}
		obj.SetOwnerReferences(refs)
		return true
	})
}

// delete begins a dependent's deletion, and reports whether its owner need not wait for it.
func (g ownerGraph) delete(ctx context.Context, dependent located, owner types.UID) bool {
	if dependent.GetDeletionTimestamp() == nil {
		options := &metav1.DeleteOptions{}
		if len(g.dependents[dependent.GetUID()]) > 0 {
			options.PropagationPolicy = new(metav1.DeletePropagationForeground)
		}
		if gone, err := dependent.resource.RemoveWith(ctx, dependent, options); gone || err != nil {
			return gone
		}
	}
	blocks := slices.ContainsFunc(dependent.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner && ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
	})
	// Objects that own each other would wait for good.
	return !blocks || g.owns(dependent.GetUID(), owner, map[types.UID]bool{})
}

// owns follows owner references through any number of objects.
func (g ownerGraph) owns(owner, other types.UID, visited map[types.UID]bool) bool {
	if owner == other || visited[owner] {
		return owner == other
	}
	visited[owner] = true
	return slices.ContainsFunc(g.dependents[owner], func(dependent located) bool { return g.owns(dependent.GetUID(), other, visited) })
}
