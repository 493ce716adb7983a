// Package table turns objects into the tables that kubectl get prints.
package table

import (
	"context"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

type object interface {
	runtime.Object
	metav1.Object
}

// column is a column of a table, after that of the name.
type column struct {
	name, cellType string
	cell           func(object) any
	priority       int32 // 1 for a column that only -o wide shows
}

// table prints a built-in kind.
type table []column

// Builtin prints a built-in resource, named like "pods" or "jobs.batch".
func Builtin(resource string) rest.TableConvertor {
	if columns, ok := tables[resource]; ok {
		return columns
	}
	return table{age}
}

// Custom prints a custom kind, by the printer columns of its definition.
type Custom []extv1.CustomResourceColumnDefinition

// ConvertToTable parses the paths anew, because a parsed path is not safe for concurrent use.
func (t Custom) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	if len(t) == 0 {
		t = Custom{{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"}}
	}
	// With an error comes a convertor for the columns before the bad one, which is what kube-apiserver then prints.
	convertor, _ := tableconvertor.New(t)
	return convertor.ConvertToTable(ctx, obj, options)
}

func (t table) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	result := &metav1.Table{}
	if asked, ok := options.(*metav1.TableOptions); !ok || asked == nil || !asked.NoHeaders {
		result.ColumnDefinitions = []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}
		for _, c := range t {
			result.ColumnDefinitions = append(result.ColumnDefinitions, metav1.TableColumnDefinition{Name: c.name, Type: c.cellType, Priority: c.priority})
		}
		// Nobody looks for an event by its name.
		if t[0].name == lastSeen {
			result.ColumnDefinitions[0].Priority = 1
		}
	}
	if list, err := meta.ListAccessor(obj); err == nil {
		result.ResourceVersion, result.Continue, result.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	} else {
		result.ResourceVersion = obj.(object).GetResourceVersion()
	}
	var err error
	result.Rows, err = metatable.MetaToTableRow(obj, func(item runtime.Object, _ metav1.Object, name, _ string) ([]any, error) {
		cells := []any{name}
		for _, c := range t {
			cells = append(cells, c.cell(item.(object)))
		}
		return cells, nil
	})
	return result, err
}
