package registry

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/cpload/kubectl-cpload/core/internal/cache"
)

// filter compiles the selectors of a list or watch, so that matching an object
// allocates nothing. The handlers have refused any field that Kind.Field lacks.
func (r *Resource) filter(ctx context.Context, options *internalversion.ListOptions) cache.Filter[Object] {
	var tests []func(Object) bool
	if selector := options.FieldSelector; selector != nil {
		for _, term := range selector.Requirements() {
			if read := r.Kind.Field(term.Field); read != nil {
				equal := term.Operator != selection.NotEquals
				tests = append(tests, func(obj Object) bool { return (read(obj) == term.Value) == equal })
			}
		}
	}
	if selector := options.LabelSelector; selector != nil && !selector.Empty() {
		tests = append(tests, func(obj Object) bool { return selector.Matches(labels.Set(obj.GetLabels())) })
	}

	filter := cache.Filter[Object]{Namespace: r.namespace(ctx)}
	if len(tests) > 0 {
		filter.Key = fmt.Sprintf("%q %q", options.FieldSelector, options.LabelSelector)
		filter.Match = func(obj Object) bool {
			for _, test := range tests {
				if !test(obj) {
					return false
				}
			}
			return true
		}
	}
	return filter
}
