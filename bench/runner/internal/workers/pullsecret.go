package workers

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// PullSecret is a Secret with which the workers' image is pulled.
type PullSecret struct {
	// namespace is empty for one that is beside the workers already.
	namespace, name string
	// original is what is copied there, for any other.
	original *corev1.Secret
}

// ParsePullSecret takes NAME or NAMESPACE/NAME.
func ParsePullSecret(text string) (PullSecret, error) {
	s, valid := PullSecret{name: text}, true
	if namespace, name, both := strings.Cut(text, "/"); both {
		s, valid = PullSecret{namespace: namespace, name: name}, len(validation.IsDNS1123Label(namespace)) == 0
	}
	if !valid || len(validation.IsDNS1123Subdomain(s.name)) > 0 {
		return s, fmt.Errorf("%.80q is not the NAME or the NAMESPACE/NAME of a Secret", text)
	}
	return s, nil
}

// readPullSecrets reads those that are to be copied, and only if they are for a registry.
func (f *Fleet) readPullSecrets(ctx context.Context) error {
	for _, text := range f.PullSecrets {
		s, err := ParsePullSecret(text)
		if err != nil {
			return err
		}
		var stored *corev1.Secret
		if from := cmp.Or(s.namespace, f.Load.Namespace); from != "" {
			err = kube.Retry(ctx, func(ctx context.Context) (err error) {
				stored, err = f.runner.CoreV1().Secrets(from).Get(ctx, s.name, metav1.GetOptions{})
				return err
			})
		}
		switch {
		case s.namespace == "" && f.Load.Namespace == "":
			f.note("pull-secret", "the workers' namespace will be new, and has the Secret %s only if the cluster puts it there; pass NAMESPACE/%[1]s to have it copied", s.name)
		case s.namespace == "" || s.namespace == f.Load.Namespace:
			if apierrors.IsNotFound(err) {
				f.note("pull-secret", "the namespace %s has no Secret %s to pull the image with", f.Load.Namespace, s.name)
			}
		case err != nil:
			return fmt.Errorf("--image-pull-secret %s: %w", text, err)
		case stored.Type != corev1.SecretTypeDockerConfigJson && stored.Type != corev1.SecretTypeDockercfg:
			return fmt.Errorf("--image-pull-secret %s is of the type %s, which is not for a registry; make one with `kubectl create secret docker-registry`", text, stored.Type)
		default:
			s.original = stored
			f.note("pull-secret", "the Secret %s is copied to the workers' namespace, and the copy is deleted at the end", text)
		}
		f.pullSecrets = append(f.pullSecrets, s)
	}
	return nil
}

func (l layout) pullReferences() (references []corev1.LocalObjectReference) {
	for i, s := range l.pullSecrets {
		if s.original != nil {
			s.name = l.assignment.name("pull-" + strconv.Itoa(i))
		}
		references = append(references, corev1.LocalObjectReference{Name: s.name})
	}
	return references
}

func (l layout) pullCopies(withData bool) (copies []object) {
	for i, reference := range l.pullReferences() {
		if original := l.pullSecrets[i].original; original != nil {
			secret := &corev1.Secret{ObjectMeta: l.meta(l.assignment.Home, reference.Name), Type: original.Type, Immutable: new(true)}
			if withData {
				secret.Data = original.Data
			}
			copies = append(copies, object{secretKind, secret})
		}
	}
	return copies
}
