package report

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestJSONAndYAMLHoldTheResultAndStayText(t *testing.T) {
	lookalikes := rapid.SampledFrom([]string{"no", "On", "true", "null", "1e3", "0x10", "2026-03-01", "a: b", "a ", "~", "="})
	r := troubled(unchanged)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(hostile, lookalikes).Draw(t, "text")
		r.Target.User, r.Runs[0].Warnings[0].Message = text, text
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		var asJSON, asYAML bytes.Buffer
		check(Write(&asJSON, r, JSON))
		check(Write(&asYAML, r, YAML))
		if strings.ContainsAny(asJSON.String()+asYAML.String(), neverPrinted) {
			t.Fatal("a control character was written as it is")
		}
		original, err := json.Marshal(r)
		check(err)
		converted, err := yaml.YAMLToJSON(asYAML.Bytes())
		check(err)
		var want, fromJSON, fromYAML any
		check(json.Unmarshal(original, &want))
		check(json.Unmarshal(asJSON.Bytes(), &fromJSON))
		check(json.Unmarshal(converted, &fromYAML))
		if !reflect.DeepEqual(fromJSON, want) || !reflect.DeepEqual(fromYAML, want) {
			t.Fatalf("a document reads back differently:\n%s", &asYAML)
		}
	})
}
