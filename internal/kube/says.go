package kube

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Says is Mentions for an error. It reads the words as they came, before a template's values were hidden among them.
func Says(err error, phrases ...string) bool {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) && Mentions(status.Status().Message, phrases...) {
		return true
	}
	return err != nil && (Mentions(err.Error(), phrases...) || Says(errors.Unwrap(err), phrases...))
}
