package filekind

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAFileInTheWrongPlaceIsNamed(t *testing.T) {
	for _, c := range []struct {
		text   string
		kind   Kind
		wayOut string
	}{
		{"apiVersion: cpload/v1\nkind: LoadProfile\n", Profile, "cpload run"},
		{`{"apiVersion": "cpload/v1", "kind": "Result", "profile": {"kind": "LoadProfile"}}`, "a cpload result", "cpload report"},
		{"apiVersion: cpload/v1\nkind: CoreConfig\n", Settings, "--core-config"},
		{"version: 1\nspec:\n  requests:\n  - staleList: {}\n", Kperf, "import kperf"},
		{`{"count": 1, "loadProfile": {}}`, Kperf, "import kperf"},
		{`{"auditID":"1","requestObject":{"kind":"LoadProfile"}}`, AuditLog, "import audit"},
		{`{"message":"{\"auditID\":\"1\"}"}`, AuditLog, "import audit"},
		{"jobs:\n  - {name: demo, jobIterations: 1}\n", "a kube-burner configuration", "docs/guide.md"},
		{"jobs:\n  - name: a\n    qps: {{.QPS}}\n    objects:\n      - objectTemplate: cm.yml\n", "a kube-burner configuration", "docs/guide.md"},
		{"{{$n := DefaultParam .COUNT 2}}\nname: demo\n", "a clusterloader2 configuration", "docs/guide.md"},
		{"name: demo\ntuningSets: []\nsteps: []\n", "a clusterloader2 configuration", "docs/guide.md"},
		{"apiVersion: audit.k8s.io/v1\nkind: Policy\n", "an audit policy", "--audit-log-path"},
	} {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.text)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{c.text, wide} {
			for _, wanted := range []Kind{Profile, Settings, Kperf, AuditLog} {
				err := Mistaken([]byte(text), wanted)
				named := err != nil && strings.HasPrefix(err.Error(), "this is "+string(c.kind)+", not "+string(wanted)) && strings.Contains(err.Error(), c.wayOut)
				if wanted == c.kind && err != nil || wanted != c.kind && !named {
					t.Errorf("%q as %s: got %v", text, wanted, err)
				}
			}
		}
	}
	if err := Mistaken([]byte("apiVersion: example.com/v1\nkind: Widget\nlevels: [{shares: 1}"), Profile); err != nil {
		t.Errorf("a file with no sign: %v", err)
	}
}
