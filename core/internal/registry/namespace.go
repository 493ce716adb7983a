package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	immortalNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}
	initialNamespaces  = append([]string{corev1.NamespaceNodeLease}, immortalNamespaces...)
)

var namespaceKind = define[corev1.Namespace, corev1.NamespaceList](corev1.SchemeGroupVersion, "namespaces", Kind{
	ShortNames: []string{"ns"}, ValidName: validation.ValidateNamespaceName, ReturnsDeleted: true, NoDeleteCollection: true,
	Fields: selectable(map[string]func(*corev1.Namespace) string{
		"status.phase": func(ns *corev1.Namespace) string { return string(ns.Status.Phase) },
	}),
	Parts:     []Part{statusPart, {Subresource: "finalize", Field: "spec", Copy: copyField("Spec"), Initial: true}},
	Terminate: terminateNamespace,
	Held:      func(obj Object) bool { return len(as[*corev1.Namespace](obj).Spec.Finalizers) > 0 },
})

// checkNamespacePreconditions words a refusal as kube-apiserver does for this kind alone.
func checkNamespacePreconditions(ns Object, wanted *metav1.Preconditions) error {
	var err error
	switch {
	case wanted.UID != nil && *wanted.UID != ns.GetUID():
		err = fmt.Errorf("UID in precondition: %s, UID in object meta: %s", *wanted.UID, ns.GetUID())
	case wanted.ResourceVersion != nil && *wanted.ResourceVersion != ns.GetResourceVersion():
		err = fmt.Errorf("ResourceVersion in precondition: %s, ResourceVersion in object meta: %s", *wanted.ResourceVersion, ns.GetResourceVersion())
	default:
		return nil
	}
	return apierrors.NewConflict(corev1.Resource("namespaces"), ns.GetName(), fmt.Errorf("%s: %w", "Precondition failed", err))
}

func terminateNamespace(obj Object) error {
	ns := as[*corev1.Namespace](obj)
	if slices.Contains(immortalNamespaces, ns.Name) {
		return apierrors.NewForbidden(corev1.Resource("namespaces"), ns.Name, errors.New("this namespace may not be deleted"))
	}
	ns.DeletionGracePeriodSeconds = nil
	ns.Status.Phase = corev1.NamespaceTerminating
	return nil
}

// namespaces does the work of upstream's NamespaceLifecycle admission: no object is created in a deleted namespace.
type namespaces struct {
	resource *Resource
	// creating is read-locked from a creation's last look at its namespace until
	// it is stored. Locking it waits out all that saw the namespace still active.
	creating sync.RWMutex
}

// AwaitCreations returns once every creation that saw a namespace still active before the call has been stored.
func (r *Registry) AwaitCreations() {
	r.namespaces.creating.Lock()
	r.namespaces.creating.Unlock() //nolint:staticcheck // Taking the lock is the wait.
}

func (n *namespaces) createInitial(ctx context.Context) error {
	for _, name := range initialNamespaces {
		if err := n.resource.Add(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			return fmt.Errorf("create namespace %s: %w", name, err)
		}
	}
	return nil
}

// admit refuses the creation of an object whose namespace is missing or being deleted.
func (n *namespaces) admit(ctx context.Context, r *Resource, name string) error {
	if n.check(ctx, r, name) == nil {
		return nil
	}
	// The namespace may be new, and written by someone else who shares the store.
	if err := r.registry.Sync(ctx); err != nil {
		return err
	}
	return n.check(ctx, r, name)
}

// whileActive runs a creation's write unless its namespace has been deleted since admit.
func (n *namespaces) whileActive(ctx context.Context, r *Resource, name string, write func() (int64, error)) (int64, error) {
	n.creating.RLock()
	defer n.creating.RUnlock()
	if err := n.check(ctx, r, name); err != nil {
		return 0, err
	}
	return write()
}

func (n *namespaces) check(ctx context.Context, r *Resource, name string) error {
	if !r.Kind.Namespaced {
		return nil
	}
	namespace := r.namespace(ctx)
	ns, ok := r.registry.cache.Snapshot(n.resource.name).Get(namespace)
	if !ok {
		return apierrors.NewNotFound(n.resource.Kind.GroupResource(), namespace)
	}
	if ns.GetDeletionTimestamp() == nil {
		return nil
	}
	err := apierrors.NewForbidden(r.Kind.GroupResource(), name,
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", namespace))
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type:    corev1.NamespaceTerminatingCause,
		Message: fmt.Sprintf("namespace %s is being terminated", namespace),
		Field:   "metadata.namespace",
	}}
	return err
}
