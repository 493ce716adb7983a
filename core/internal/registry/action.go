package registry

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/cpload/kubectl-cpload/core/internal/podstate"
)

// Action is a subresource to which something is posted that is carried out, and not stored.
type Action struct {
	Subresource string
	// Kind is that of the body.
	Kind schema.GroupVersionKind
	// do carries out the body on the object of that name.
	do func(ctx context.Context, parent *Resource, name string, body Object, dryRun bool) (runtime.Object, error)
}

// Action returns the storage to which an action of the kind is posted.
func (r *Resource) Action(action Action) rest.NamedCreater { return actionStorage{r, action} }

type actionStorage struct {
	parent *Resource
	action Action
}

func (s actionStorage) New() runtime.Object {
	body, _ := s.parent.registry.scheme.New(s.action.Kind) // AddToScheme has registered it
	return body
}

// PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate keeps the UID in a Binding, which is a precondition.
func (actionStorage) PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate() bool { return true }

func (s actionStorage) Create(ctx context.Context, name string, posted runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	body := object(posted)
	if body.GetName() != name && (body.GetName() != "" || s.action.Kind != tokenAction.Kind) {
		return nil, apierrors.NewBadRequest("name in URL does not match name in " + s.action.Kind.Kind + " object")
	}
	if err := validate(ctx, body.DeepCopyObject()); err != nil {
		return nil, statusError(err)
	}
	result, err := s.action.do(ctx, s.parent, name, body, isDryRun(options.DryRun))
	return result, statusError(err)
}

// change writes what edit makes of an object, past the rules for an update. An error from edit leaves it as it was.
func (r *Resource) change(ctx context.Context, name string, dryRun bool, edit func(Object) error) error {
	return retry(ctx, func() error {
		obj, entry, err := r.read(ctx, name)
		if err == nil {
			err = edit(obj)
		}
		if err != nil || dryRun {
			return err
		}
		return r.commitUpdate(ctx, obj, entry)
	})
}

func success() *metav1.Status { return &metav1.Status{Status: metav1.StatusSuccess} }

var bindingAction = Action{"binding", corev1.SchemeGroupVersion.WithKind("Binding"), bind}

func bind(ctx context.Context, pods *Resource, name string, body Object, dryRun bool) (runtime.Object, error) {
	binding, wanted := as[*corev1.Binding](body), &metav1.Preconditions{}
	if binding.Target.Name == "" {
		return nil, unclassified(field.Required(field.NewPath("target", "name"), ""))
	}
	if binding.UID != "" {
		wanted.UID = &binding.UID
	}
	if binding.ResourceVersion != "" {
		wanted.ResourceVersion = &binding.ResourceVersion
	}
	return success(), pods.change(ctx, name, dryRun, func(obj Object) error {
		if err := pods.checkPreconditions(ctx, name, obj, wanted); err != nil {
			return err
		}
		pod := as[*corev1.Pod](obj)
		if err := podstate.Assign(pod, binding.Target.Name); err != nil {
			return apierrors.NewConflict(corev1.Resource("pods/binding"), name, err)
		}
		for key, value := range binding.Annotations {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
		return nil
	})
}
