package profiles

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func withParams(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/params.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parseWith(text string, values map[string]string) (*Profile, error) {
	return (&Source{Name: "p.yaml", Text: []byte(text)}).Parse(values)
}

func TestParametersTakeTheTypeOfTheirField(t *testing.T) {
	p, err := parseWith(withParams(t), map[string]string{"databases": "7", "size": "2Ki", "fast": "false", "version": "2.10", "tier": "a: {b"})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, p.Spec.Objects[0].Count, 7)
	wantEqual(t, p.Spec.Objects[0].Size, 2048)
	wantEqual(t, p.Spec.Clients[0].Gzip, false)
	wantEqual(t, p.Spec.Params["version"], `"2.10"`)
	wantEqual(t, p.Spec.NamespaceAnnotations, map[string]string{"example.com/note": "for a: {b"})

	// A result holds the profile, which must open as it ran.
	saved, err := json.Marshal(p)
	var opened Profile
	if err = cmp.Or(err, json.Unmarshal(saved, &opened)); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, &opened, p)
}

func TestAQuotedNumberStillFillsANumericField(t *testing.T) {
	p := mustParse(t, edit(t, minimal, "spec:", "spec:\n  params: {n: '12'}\n  namespaces: $(params.n)"))
	wantEqual(t, p.Spec.Namespaces, 12)
}

func TestASlipInAVariableGetsItsLineAndTheNearestName(t *testing.T) {
	for _, test := range [][3]string{
		{"$(params.databases)", "$(params.databses)", `p.yaml:10: spec.objects[0].count: unknown variable "params.databses"; did you mean "params.databases"?`},
		{"$(sets.creds.name)", "$(sets.cred.name)", `p.yaml:17: spec.objects[1].template`},
		{"$(sets.creds.name)", "$(sets.cred.name)", `did you mean "sets.creds.name"?`},
		{"$(object.index)", "$(Object.Index)", `did you mean "object.index"?`},
		{"$(object.index)", "$( object.index )", `did you mean "object.index"?`},
		{"$(write.number)", "$(write.num)", `p.yaml:32: `},
		{"$(params.databases)", "$(object.index)", "can stand only in a template or a body"},
		{"$(params.databases)", "$(params.tier)", "p.yaml:10: spec.objects[0].count"},
		{"timing: ready", "timing: redy", `did you mean "ready"?`},
		{"for: condition=Ready", "for: Ready", "write condition=Ready"},
		{"path: /readyz", "path: readyz", "start it with one slash"},
		{"endpoint: 0", "endpoint: -1", "spec.clients[0].endpoint"},
	} {
		_, err := parseWith(edit(t, withParams(t), test[0], test[1]), nil)
		wantError(t, err, test[2])
	}
	_, err := parseWith(withParams(t), map[string]string{"database": "1"})
	wantError(t, err, `did you mean "databases"?`)
	_, err = parseWith(withParams(t), map[string]string{"databases": ""})
	wantError(t, err, "is empty")
}

func TestAParameterThatStandsInASecretIsNotSaved(t *testing.T) {
	p, err := parseWith(edit(t, withParams(t), "resource: secrets,", "template: {apiVersion: v1, kind: Secret, stringData: {k: $(params.tier)}},",
		"for $(params.tier)", "none"), map[string]string{"tier": "hunter2"})
	if err != nil {
		t.Fatal(err)
	}
	saved, _ := json.Marshal(p.Redacted())
	wantEqual(t, strings.Contains(string(saved), "hunter2"), false)
}

func TestATemplateFileIsRelativeToItsProfile(t *testing.T) {
	dir := t.TempDir()
	load := func(template string) (*Profile, error) {
		for name, text := range map[string]string{"p.yaml": edit(t, withParams(t), "resource: secrets,", "templateFile: t.yaml,"), "t.yaml": template} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return Load(filepath.Join(dir, "p.yaml"))
	}
	p, err := load("\uFEFF---\r\napiVersion: v1\r\nkind: Secret\r\n")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, [2]string{string(p.Spec.Objects[0].Template), p.Spec.Objects[0].TemplateFile}, [2]string{`{"apiVersion":"v1","kind":"Secret"}`, ""})
	_, err = load("apiVersion: v1\nkind: Secret\ntype: $(object.nme)\n")
	wantError(t, err, "t.yaml:3")
	_, err = load("kind: Secret\n---\nkind: Pod\n")
	wantError(t, err, "t.yaml")
}

func TestAwaitsAreWrittenAsForKubectlWait(t *testing.T) {
	for text, want := range map[string]Goal{
		"delete":                             {},
		"condition=Ready":                    {Condition: "Ready", Value: "True"},
		"--for=condition=Ready=false":        {Condition: "Ready", Value: "false"},
		"jsonpath={.status.phase}=Running":   {JSONPath: "{.status.phase}", Value: "Running"},
		"jsonpath='{.status.phase}'=Running": {JSONPath: "{.status.phase}", Value: "Running"},
		"jsonpath={.data.k}=[done]":          {JSONPath: "{.data.k}", Value: "[done]"},
		"jsonpath={..k}={a=b}":               {JSONPath: "{..k}", Value: "{a=b}"},
		"jsonpath=.status.podIP":             {JSONPath: "{.status.podIP}"},
		`jsonpath={.status.conditions[?(@.type=="A")].status}=True`: {JSONPath: `{.status.conditions[?(@.type=="A")].status}`, Value: "True"},
	} {
		got, err := Await{For: text}.Goal()
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "create", "condition=", "condition=Ready=", "jsonpath={}", "jsonpath={.a}=", "delete=now"} {
		if got, err := (Await{For: text}).Goal(); err == nil {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}

// FuzzParameters checks that no value can change more of a profile than the places where its parameter stands.
func FuzzParameters(f *testing.F) {
	f.Add("gold")
	f.Add("\"}, x: $(params.size)\n- *a")
	text := withParams(f)
	want := mustParse(f, text)
	f.Fuzz(func(t *testing.T, value string) {
		got, err := parseWith(text, map[string]string{"tier": value})
		if err != nil || !utf8.ValidString(value) {
			return
		}
		wantEqual(t, got.Spec.NamespaceAnnotations["example.com/note"], "for "+value)
		got.Spec.Params, got.Spec.NamespaceAnnotations = want.Spec.Params, want.Spec.NamespaceAnnotations
		wantEqual(t, got, want)
	})
}
