// Package validate checks built-in objects beyond their metadata: the kinds that the core
// itself acts on, and the fields that may not change. It words errors as kube-apiserver does.
package validate

import (
	"fmt"
	"math"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

// Object returns what is wrong with an object in itself.
func Object(obj runtime.Object) field.ErrorList {
	switch obj := obj.(type) {
	case *flowcontrolv1.FlowSchema:
		return flowSchema(obj)
	case *flowcontrolv1.PriorityLevelConfiguration:
		return priorityLevel(obj)
	case *regv1.APIService:
		return apiService(obj)
	default:
		return nil
	}
}

// problems collects what is wrong with an object.
type problems field.ErrorList

func (p *problems) when(wrong bool, err *field.Error) {
	if wrong {
		*p = append(*p, err)
	}
}

// between accepts a value that is not set.
func (p *problems) between(path *field.Path, value *int32, low, high int32) {
	switch {
	case value == nil:
	case high == math.MaxInt32:
		p.when(*value < low, field.Invalid(path, *value, fmt.Sprintf("must be at least %d", low)))
	default:
		p.when(*value < low || *value > high, field.Invalid(path, *value, fmt.Sprintf("must be between %d and %d, inclusive", low, high)))
	}
}
