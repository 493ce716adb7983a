package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extapply "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
)

// purgeBatch bounds the deletions of one pass, so that emptying one kind does not hold up the definition of another.
const purgeBatch = 500

// definitionController does the work of upstream's naming, establishing and finalizing controllers.
type definitionController struct {
	registry    *Registry
	definitions *Resource
	serve       func(name string, versions []*Resource) error
	served      map[string]*definition
	// creating has the role of namespaces.creating, for each served definition.
	creating map[string]*sync.RWMutex
	owners   func() (*managedfields.FieldManager, error)
}

// FollowDefinitions calls serve with the served versions of a custom resource
// whenever they change, and with none when it goes. It calls ready once the
// stored definitions are served, and returns when ctx ends or serve fails.
func (r *Registry) FollowDefinitions(ctx context.Context, serve func(name string, versions []*Resource) error, ready func()) error {
	if err := r.sync(ctx); err != nil {
		return err
	}
	c := &definitionController{
		registry: r, definitions: r.resources[definitions], serve: serve,
		served: map[string]*definition{}, creating: map[string]*sync.RWMutex{},
	}
	c.owners = sync.OnceValues(func() (*managedfields.FieldManager, error) {
		return managedfields.NewDefaultFieldManager(extapply.NewTypeConverter(r.scheme), r.scheme, r.scheme, r.scheme,
			definitionKind.GroupVersionKind, definitionKind.GroupVersion(), "status", nil)
	})
	ready = sync.OnceFunc(ready)
	for ctx.Err() == nil {
		snapshot := r.cache.Snapshot(definitions)
		again, err := c.pass(ctx, snapshot)
		if err != nil {
			return err
		}
		r.definitionsAt.Store(snapshot.Revision)
		ready()
		r.await(ctx, definitions, snapshot.Revision, again)
	}
	return ctx.Err()
}

// AwaitDefinition returns once a stored definition is served as it now stands, or says why it will not be.
func (r *Registry) AwaitDefinition(ctx context.Context, name string) error {
	return wait.PollUntilContextCancel(ctx, 2*time.Millisecond, true, func(context.Context) (bool, error) {
		obj, exists := r.resources[definitions].Lookup("", name)
		if !exists {
			return false, apierrors.NewNotFound(definitionKind.GroupResource(), name)
		}
		revision, err := parseRevision(obj.GetResourceVersion())
		accepted := apihelpers.FindCRDCondition(as[*definition](obj), extv1.NamesAccepted)
		if err != nil || accepted == nil || revision > r.definitionsAt.Load() {
			return false, cmp.Or(err, r.cache.Err())
		}
		if accepted.Status != extv1.ConditionTrue {
			return false, fmt.Errorf("it is not served, as another definition has one of its names: %s", accepted.Message)
		}
		return true, nil
	})
}

// pass returns when to look again even if no definition changes, or nil.
func (c *definitionController) pass(ctx context.Context, snapshot cache.Snapshot[Object]) (again <-chan time.Time, err error) {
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
		crd := as[*definition](obj)
		groups[crd.Spec.Group] = append(groups[crd.Spec.Group], crd)
	}
	for _, group := range groups {
		for i, stored := range group {
			crd := as[*definition](shallowCopy(stored))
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
				again = time.After(retryDelay)
			}
		}
	}
	return again, nil
}

func (c *definitionController) install(crd *definition) error {
	// An earlier release may have stored a definition of what is now built in.
	if !apihelpers.IsCRDConditionTrue(crd, extv1.Established) || isBuiltin(crd.Name) {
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
	versions, err := c.registry.customResources(crd, c.creating[crd.Name])
	if err != nil {
		return err
	}
	c.served[crd.Name] = crd
	return c.serve(crd.Name, versions)
}

// setStatus records the change in managedFields, under the name that a cluster shows there.
func (c *definitionController) setStatus(crd *definition, status extv1.CustomResourceDefinitionStatus) {
	old := crd.DeepCopy()
	crd.Status = status
	if owners, err := c.owners(); err == nil {
		crd.ManagedFields = object(owners.UpdateNoErrors(old, crd, "kube-apiserver")).GetManagedFields()
	}
}

// update reports whether it changed a definition that was still as seen.
func (c *definitionController) update(ctx context.Context, seen *definition, change func(*definition)) bool {
	current, entry, err := c.definitions.read(ctx, seen.Name)
	if err != nil || current.GetResourceVersion() != seen.ResourceVersion {
		return false
	}
	change(as[*definition](current))
	return c.definitions.commitUpdate(ctx, current, entry) == nil
}

// purge deletes the objects of crd and, if none is left, takes its finalizer off.
func (c *definitionController) purge(ctx context.Context, crd *definition) (done, more bool) {
	if creating := c.creating[crd.Name]; creating != nil {
		creating.Lock()
		creating.Unlock() //nolint:staticcheck // Taking the lock is the wait.
	}
	if c.registry.sync(ctx) != nil {
		return false, false
	}
	r := cmp.Or(c.registry.resources[crd.Name], c.registry.storedResource(crd))
	empty, deleted := true, 0
	for _, obj := range c.registry.cache.Snapshot(r.name).Range("", "") {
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
		setCondition(current, extv1.Terminating, false, "InstanceDeletionCompleted", "removed all instances")
	}), false
}
