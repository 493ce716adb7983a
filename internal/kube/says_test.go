package kube

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/credentials"
)

func TestARefusalIsUnderstoodThoughATemplateHoldsItsWords(t *testing.T) {
	credentials.Withhold("serviceaccount")
	early := errors.New(`error looking up service account ns/default: serviceaccount "default" not found`)
	err := credentials.HideIn(apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", early))
	check.Equal(t, "the word is shown", strings.Contains(err.Error(), "serviceaccount"), false)
	check.Equal(t, "waiting will end it", isBusy(err), true)
}
