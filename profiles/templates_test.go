package profiles

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	settings  = "apiVersion: v1\nkind: ConfigMap\n"
	oneObject = "{apiVersion: v1, kind: ConfigMap, data: {a: b}}"
	oneSet    = "[{name: o, templateFile: t.yaml}]"
)

// withFiles parses a profile with the given sets and a parameter of 60 kB, beside a template file.
func withFiles(t *testing.T, metadata, sets, template string) (*Profile, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "t.yaml"), []byte(template), 0o600); err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf("apiVersion: cpload/v1\nkind: LoadProfile\nmetadata: {%s}\nspec:\n  params: {big: %s}\n  duration: 1s\n  objects: %s\n"+
		"  clients: [{name: a, rate: 2, requests: [{verb: get, objects: o}]}]\n", metadata, strings.Repeat("x", 60_000), sets)
	return (&Source{Name: "p.yaml", Text: []byte(text), Dir: dir}).Parse(nil)
}

func TestAListOfOneIsThatObject(t *testing.T) {
	const object = `{"apiVersion":"v1","data":{"a":"b"},"kind":"ConfigMap"}`
	const list = "{apiVersion: v1, kind: List, metadata: {resourceVersion: ''}, items: [" + oneObject + "]}"
	const custom = `{"apiVersion":"example.com/v1","items":[{"kind":"Host"}],"kind":"AllowList"}`
	for _, c := range [][3]string{
		{oneSet, list, object},
		{oneSet, edit(t, list, "List", "ConfigMapList"), object},
		{"[{name: o, template: " + list + "}]", "", object},
		{oneSet, custom, custom},
	} {
		p, err := withFiles(t, "", c[0], c[1])
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, string(p.Spec.Objects[0].Template), c[2])
	}
	for items, want := range map[string]string{"": "0", strings.Repeat(oneObject+", ", 50) + oneObject: "51"} {
		_, err := withFiles(t, "", oneSet, edit(t, list, oneObject, items))
		wantError(t, err, "p.yaml:7: spec.objects[0].templateFile: t.yaml: is a list of "+want+" objects")
	}
}

func TestOtherWaysToSaveATemplate(t *testing.T) {
	const clean = "# für Zürich\n" + settings + "data:\n  city: Zürich\n  script: |\n    # größe\n    echo\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edit(t, clean, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{clean, wide, "\ufeff" + clean, edit(t, clean, "\n", "\r"), edit(t, clean, "für", "f\xfcr")} {
		p, err := withFiles(t, "", oneSet, text)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, p.Spec.Objects[0].Template, `{"apiVersion":"v1","data":{"city":"Zürich","script":"# größe\necho\n"},"kind":"ConfigMap"}`)
	}
	for want, text := range map[string]string{
		"t.yaml:7: a value here is not UTF-8": edit(t, clean, "größe", "gr\xf6\xdfe"), // a script's comment is the object's data
		"t.yaml:6: tabs and spaces are mixed": edit(t, clean, "  script", "\tscript"),
		"t.yaml: the file is empty":           "",
	} {
		_, err := withFiles(t, "", oneSet, text)
		wantError(t, err, want)
	}
}

func TestGoTemplatingThatDoesNotParseIsNamed(t *testing.T) {
	for template, line := range map[string]int{
		settings + "metadata:\n  name: {{.JobName}}-{{.Replica}}\ndata: {a: b}\n":                         4,
		settings + "data:\n  a: b\n  n: {{ .Values.count }}\n":                                            5,
		settings + "data:\n  a: \"{{ index .Values \"a\" }}\"\n":                                          4,
		settings + "data:\n{{ range $i := until 3 }}\n  k{{$i}}: v\n{{ end }}\n":                          4,
		settings + "metadata:\n  labels:\n    {{- include \"labels\" . | nindent 4 }}\n    app: a\n":      5,
		settings + "data:\n  {{if .A}}a: b{{end}}\n  c: d\n":                                              4,
		"{{- if .Values.enabled -}}\n" + settings + "{{- end }}\n":                                        1,
		"{{- if .Values.enabled }}\n---\n" + settings:                                                     1,
		"{{/*\nCopyright: someone\n*/}}\n{{$size := DefaultParam .SIZE 3}}\n" + settings + "n: {{$size}}": 1,
	} {
		_, err := withFiles(t, "", oneSet, template)
		wantError(t, err, fmt.Sprintf("t.yaml:%d: {{ }} is Go templating", line))
		wantError(t, err, "$(object.index)")
	}
	_, err := withFiles(t, "name: {{ .Name }}", oneSet, oneObject)
	wantError(t, err, "p.yaml:3: {{ }} is Go templating")
	wantError(t, err, "$(params.NAME)")

	_, err = withFiles(t, "", oneSet, settings+"data:\n  a: \"{{inputs.parameters.m}}\"\n b: c\n")
	wantError(t, err, "check the indentation")
}

func TestGoTemplatingThatParsesIsSentWithAWarning(t *testing.T) {
	for data, fields := range map[string]string{
		"payload: \"{{ randAlphaNum 4096 }}\"\n  owner: team-{{.Iteration}}": `"data.owner", "data.payload"`,
		"key-{{.Replica}}: a":                              `"data.key-{{.Replica}}"`,
		`a: [echo, "{{inputs.parameters.m}} $(HOME)"]`:     `"data.a.1"`,
		`a: ["{{a}}", "{{a}}", "{{a}}", "{{a}}", "{{a}}"]`: `"data.a.0", "data.a.1", "data.a.2", and more`,
		`a: '{"a":{"b":1}}' # {{ .Unused }}`:               "",
	} {
		p, err := withFiles(t, "", oneSet, settings+"data:\n  "+data)
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(p.Warnings(), "\n")
		named := strings.Contains(got, "{{ }} in "+fields+", which") && strings.Contains(got, "Go templating") && strings.Contains(got, "$(object.index)")
		if fields == "" && got != "" || fields != "" && (!named || !strings.Contains(string(p.Spec.Objects[0].Template), "{{")) {
			t.Errorf("%s: got %q and %s", data, got, p.Spec.Objects[0].Template)
		}
	}
}

func TestAllThatAProfileExpandsToHasOneBudget(t *testing.T) {
	uses := func(n int) string { return strings.Repeat("$(params.big)", n) }
	sets := func(n int, template string) string {
		list := "[{name: o, " + template + "}"
		for i := range n - 1 {
			list += fmt.Sprintf(", {name: o%d, %s}", i, template)
		}
		return list + "]"
	}
	const file = "templateFile: t.yaml"
	// Each of these is 7.2 MB, so two fit and three do not.
	description, template := "description: "+uses(120), settings+"a: "+uses(120)
	aliased := settings + "a: &a " + strings.Repeat("x", 60_000) + "\nb: [" + strings.Repeat("*a, ", 120) + "]"
	if _, err := withFiles(t, "", sets(2, file), template); err != nil {
		t.Fatal(err)
	}
	_, err := withFiles(t, description, oneSet, oneObject)
	wantError(t, err, "p.yaml:3: metadata.description: is larger than the limit of 4 MiB with its parameters filled in")
	for name, c := range map[string][3]string{
		"a description":         {"description: " + uses(10_000), oneSet, oneObject},
		"templates in place":    {"", sets(3, "template: {a: '"+uses(120)+"'}"), ""},
		"a file in many sets":   {"", sets(1900, file), template},
		"a large file":          {"", sets(21, file), settings + "#" + strings.Repeat("x", 1<<20)},
		"aliases in a file":     {"", sets(3, file), aliased},
		"values in a file":      {"", sets(600, file), settings + "a: &a [" + strings.Repeat("1, ", 30) + "]\nb: [" + strings.Repeat("*a, ", 30) + "]"},
		"parameters and a file": {description, sets(2, file), aliased},
		"empty items":           {"", "[" + strings.Repeat("{},", 200_000) + "]", ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := withFiles(t, c[0], c[1], c[2])
			wantError(t, err, "passes the limit of 500000 values or 20 MiB")
		})
	}
}
