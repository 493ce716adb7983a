package registry

import (
	"context"
	"reflect"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// column is one of a table, after the name.
type column struct {
	name, cellType string
	cell           func(Object) any
	priority       int32 // 1 for a column that only -o wide shows
}

// table prints a built-in kind.
type table []column

func tableOf(kind *Kind) rest.TableConvertor {
	if kind.Custom != nil {
		return customTable(kind.Custom.version.AdditionalPrinterColumns)
	}
	if columns, ok := tables[kind.GroupResource().String()]; ok {
		return columns
	}
	return table{age}
}

// customTable holds a CRD's printer columns.
type customTable []extv1.CustomResourceColumnDefinition

// ConvertToTable parses the paths anew, because a parsed path is not safe for concurrent use.
func (t customTable) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	if len(t) == 0 {
		t = customTable{{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"}}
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
		result.ResourceVersion = object(obj).GetResourceVersion()
	}
	var err error
	result.Rows, err = metatable.MetaToTableRow(obj, func(item runtime.Object, _ metav1.Object, name, _ string) ([]any, error) {
		cells := []any{name}
		for _, c := range t {
			cells = append(cells, c.cell(object(item)))
		}
		return cells, nil
	})
	return result, err
}

// valueAt follows a dotted path of Go fields. The value is invalid if a pointer on the way is nil.
func valueAt(obj Object, path string) reflect.Value {
	value := reflect.ValueOf(obj)
	for name := range strings.SplitSeq(path, ".") {
		if value = reflect.Indirect(value); !value.IsValid() {
			break
		}
		value = value.FieldByName(name)
	}
	return value
}

// fieldAt returns what a path leads or points to, or nil.
func fieldAt(obj Object, path string) any {
	if value := reflect.Indirect(valueAt(obj, path)); value.IsValid() {
		return value.Interface()
	}
	return nil
}

func setField[T any](obj Object, path string, value T) {
	valueAt(obj, path).Set(reflect.ValueOf(value))
}

// number reads an integer, or the length of a list or map.
func number(obj Object, path string) int64 {
	switch value := reflect.Indirect(valueAt(obj, path)); {
	case !value.IsValid():
		return 0
	case value.CanInt():
		return value.Int()
	default:
		return int64(value.Len())
	}
}
