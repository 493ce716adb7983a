package report

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/check"
)

// fields has a line for each field that a type has in Go, with its name in a saved file.
func fields(t reflect.Type, seen map[reflect.Type]bool) (lines []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || seen[t] || !strings.Contains(t.PkgPath(), "kubectl-cpload") {
		return nil
	}
	seen[t] = true
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json")+f.Tag.Get("yaml"), ","); f.IsExported() && name != "-" {
			lines = append(lines, strings.TrimSpace(t.Name()+"."+f.Name+" "+name))
			lines = append(lines, fields(f.Type, seen)...)
		}
	}
	return lines
}

// Each file in testdata/releases lists what one release had. A CSV table may gain columns, but only at its end.
func TestEveryReleasedFieldAndColumnIsStillThere(t *testing.T) {
	var now []string
	seen := map[reflect.Type]bool{}
	for _, doc := range []bench.Document{new(bench.Result), new(bench.Comparison), new(bench.Search), new(bench.Sweep), new(bench.Trend)} {
		var table bytes.Buffer
		if err := Write(&table, doc, CSV); err != nil {
			t.Fatal(err)
		}
		kind, _ := formatsFor(doc)
		now = append(append(now, fields(reflect.TypeOf(doc), seen)...), kind+".csv "+strings.TrimSpace(table.String()))
	}
	check.Pinned(t, "testdata/releases/*.txt", func(line string) bool {
		return slices.ContainsFunc(now, func(is string) bool { return is == line || strings.HasPrefix(is, line+",") })
	})
}
