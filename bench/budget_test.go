package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

func TestADocumentThatWouldSwellIsRefused(t *testing.T) {
	many := func(item string) string { return "[" + strings.Repeat(item+",", 200_000) + item + "]" }
	for _, fields := range []string{
		`"kind":"Result","runs":` + many("{}"),
		`"kind":"Result","RUNS":` + many("null"),
		`"kind":"Result","runs":[],"runs":[{"series":` + many("0") + `}]`,
		`"kind":"Comparison","base":{"result":{"runs":` + many("{}") + `}}`,
		`"kind":"Sweep","points":` + many(`{"result":{}}`),
		`"kind":"Result","profile":{"spec":{"clients":` + many("{}") + `}}`,
	} {
		if _, err := Read("r.json", []byte(`{"apiVersion":"cpload/v1",`+fields+"}")); !errors.Is(err, errSwells) {
			t.Errorf("%.60s: got %v", fields, err)
		}
	}
	if _, err := toJSON([]byte("apiVersion: cpload/v1\nkind: Result\nruns:\n" + strings.Repeat("- {}\n", 200_000))); !errors.Is(err, errSwells) {
		t.Errorf("YAML: got %v", err)
	}
}

// With no help from the free part of a budget, so that the same holds for a document of any length.
func TestSavedDocumentsNeedAtMostHalfTheirBudget(t *testing.T) {
	for _, name := range []string{"result.json", "behaviours.json", "shard.json", "merged.json", "comparison.json", "search.json", "sweep.json"} {
		var compact bytes.Buffer
		doc, err := Read(name, sample(t, name))
		asYAML, yamlErr := yaml.JSONToYAML(sample(t, name))
		if err := errors.Join(err, yamlErr, json.Compact(&compact, sample(t, name))); err != nil {
			t.Fatal(err)
		}
		if !newBudget(int64(compact.Len())*maxGrowth/2).affords(reflect.TypeOf(doc), gjson.Parse(compact.String())) {
			t.Errorf("%s needs more as JSON", name)
		}
		if marks := strictyaml.ValueMarks(asYAML); 2*marks > len(asYAML)/leastValue {
			t.Errorf("%s has %d values in %d bytes of YAML", name, marks, len(asYAML))
		}
	}
}
