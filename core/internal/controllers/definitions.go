package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extapply "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// purgeBatch bounds the deletions of one pass, so that emptying one kind does not hold up the definition of another.
const purgeBatch = 500

type definition = extv1.CustomResourceDefinition

// Definitions does the work of upstream's naming, establishing and finalizing controllers.
type Definitions struct {
	registry    *registry.Registry
	definitions *registry.Resource
	serve       func(name string, versions []*registry.Resource) error
	served      map[string]*definition
	// servedAt is the revision up to which the stored definitions are served.
	servedAt atomic.Int64
	// creating is, for each served definition, read-locked by a creation of its objects until that is stored.
	creating map[string]*sync.RWMutex
	owners   func() (*managedfields.FieldManager, error)
}

// NewDefinitions returns a controller that does nothing until Follow is called.
func NewDefinitions(r *registry.Registry, scheme *runtime.Scheme) *Definitions {
	c := &Definitions{
		registry: r, definitions: r.Builtin("customresourcedefinitions." + extv1.GroupName),
		served: map[string]*definition{}, creating: map[string]*sync.RWMutex{},
	}
	c.owners = sync.OnceValues(func() (*managedfields.FieldManager, error) {
		kind := c.definitions.Kind
		return managedfields.NewDefaultFieldManager(extapply.NewTypeConverter(scheme), scheme, scheme, scheme,
			kind.GroupVersionKind, kind.GroupVersion(), "status", nil)
	})
	return c
}

// Follow calls serve with the served versions of a custom resource whenever they change, and with none
// when it goes. It calls ready once the stored definitions are served, and returns when ctx ends or serve fails.
func (c *Definitions) Follow(ctx context.Context, serve func(name string, versions []*registry.Resource) error, ready func()) error {
	if err := c.registry.Sync(ctx); err != nil {
		return err
	}
	c.serve, ready = serve, sync.OnceFunc(ready)
	for ctx.Err() == nil {
		snapshot := c.definitions.Cached()
		again, err := c.pass(ctx, snapshot)
		if err != nil {
			return err
		}
		c.servedAt.Store(snapshot.Revision)
		ready()
		c.definitions.AwaitChange(ctx, snapshot.Revision, again)
	}
	return ctx.Err()
}

// Await returns once a stored definition is served as it now stands, or says why it will not be.
func (c *Definitions) Await(ctx context.Context, name string) error {
	return wait.PollUntilContextCancel(ctx, 2*time.Millisecond, true, func(context.Context) (bool, error) {
		obj, exists := c.definitions.Lookup("", name)
		if !exists {
			return false, apierrors.NewNotFound(c.definitions.Kind.GroupResource(), name)
		}
		revision, err := strconv.ParseInt(obj.GetResourceVersion(), 10, 64)
		accepted := apihelpers.FindCRDCondition(obj.(*definition), extv1.NamesAccepted)
		if err != nil || accepted == nil || revision > c.servedAt.Load() {
			return false, cmp.Or(err, c.registry.FeedError())
		}
		if accepted.Status != extv1.ConditionTrue {
			return false, fmt.Errorf("it is not served, as another definition has one of its names: %s", accepted.Message)
		}
		return true, nil
	})
}

// pass returns when to look again even if no definition changes, or nil.
func (c *Definitions) pass(ctx context.Context, snapshot cache.Snapshot[registry.Object]) (again <-chan time.Time, err error) {
	for name := range c.served {
		if current, ok := snapshot.Get(name); !ok || current.GetUID() != c.served[name].UID {
			delete(c.served, name)
			delete(c.creating, name)
			if err := c.serve(name, nil); err != nil {
				return nil, err
			}
		}
	}
	groups := map[string][]*definition{}
	for _, obj := range snapshot.Range("", "") {
		crd := obj.(*definition)
		groups[crd.Spec.Group] = append(groups[crd.Spec.Group], crd)
	}
	for _, group := range groups {
		for i, stored := range group {
			crd := new(*stored)
			crd.Status = *stored.Status.DeepCopy()
			acceptNames(crd, group)
			group[i] = crd
			// Serving comes first: a client may act on Established at once.
			if err := c.install(crd); err != nil {
				return nil, err
			}
			var settled bool
			switch {
			case !equality.Semantic.DeepEqual(crd.Status, stored.Status):
				settled = c.update(ctx, stored, func(current *definition) { c.setStatus(current, crd.Status) })
			case crd.DeletionTimestamp != nil && apihelpers.CRDHasFinalizer(crd, extv1.CustomResourceCleanupFinalizer):
				var more bool
				if settled, more = c.purge(ctx, crd); more {
					again = time.After(0)
				}
			default:
				settled = true
			}
			if !settled && again == nil {
				again = time.After(registry.RetryDelay)
			}
		}
	}
	return again, nil
}

func (c *Definitions) install(crd *definition) error {
	// An earlier release may have stored a definition of what is now built in.
	if !apihelpers.IsCRDConditionTrue(crd, extv1.Established) || registry.IsBuiltin(crd.Name) {
		return nil
	}
	last := c.served[crd.Name]
	if last != nil && equality.Semantic.DeepEqual(last.Status.AcceptedNames, crd.Status.AcceptedNames) &&
		(last.Generation == crd.Generation || equality.Semantic.DeepEqual(last.Spec, crd.Spec)) {
		return nil
	}
	if last == nil {
		c.creating[crd.Name] = &sync.RWMutex{}
	}
	versions, err := c.registry.CustomResources(crd, c.creating[crd.Name])
	if err != nil {
		return err
	}
	c.served[crd.Name] = crd
	return c.serve(crd.Name, versions)
}

// setStatus records the change in managedFields, under the name that a cluster shows there.
func (c *Definitions) setStatus(crd *definition, status extv1.CustomResourceDefinitionStatus) {
	old := crd.DeepCopy()
	crd.Status = status
	if owners, err := c.owners(); err == nil {
		crd.ManagedFields = owners.UpdateNoErrors(old, crd, "kube-apiserver").(metav1.Object).GetManagedFields()
	}
}

// update reports whether it changed a definition that was still as seen.
func (c *Definitions) update(ctx context.Context, seen *definition, change func(*definition)) bool {
	var changed bool
	err := c.definitions.Edit(ctx, seen, func(current registry.Object) bool {
		changed = current.GetResourceVersion() == seen.ResourceVersion
		if changed {
			change(current.(*definition))
		}
		return changed
	})
	return err == nil && changed
}

// purge deletes the objects of crd and, if none is left, takes its finalizer off.
func (c *Definitions) purge(ctx context.Context, crd *definition) (done, more bool) {
	if creating := c.creating[crd.Name]; creating != nil {
		creating.Lock()
		creating.Unlock() //nolint:staticcheck // Taking the lock is the wait.
	}
	if c.registry.Sync(ctx) != nil {
		return false, false
	}
	r := cmp.Or(c.registry.Builtin(crd.Name), c.registry.StoredResource(crd))
	empty, deleted := true, 0
	for _, obj := range r.CachedIn("") {
		if obj.GetDeletionTimestamp() != nil {
			empty = false
			continue
		}
		if deleted++; deleted > purgeBatch {
			return false, true
		}
		_, gone, err := r.Delete(request.WithNamespace(ctx, obj.GetNamespace()), obj.GetName(), rest.ValidateAllObjectFunc, &metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return false, false
		}
		empty = empty && (gone || err != nil)
	}
	return empty && c.update(ctx, crd, func(current *definition) {
		current.Finalizers = slices.DeleteFunc(current.Finalizers, func(name string) bool { return name == extv1.CustomResourceCleanupFinalizer })
		registry.SetCondition(current, extv1.Terminating, false, "InstanceDeletionCompleted", "removed all instances")
	}), false
}
