package profiles

import (
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func sampleText(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustParse(t testing.TB, text string) *Profile {
	t.Helper()
	p, err := Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		g, _ := json.Marshal(got)
		w, _ := json.Marshal(want)
		t.Errorf("got  %s\nwant %s", g, w)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got  %v\nwant %s", err, want)
	}
}

// edit applies old, new pairs, each of which must occur.
func edit(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("no %q to replace", pairs[i])
		}
		text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
	}
	return text
}

const minimal = `apiVersion: cpload/v1
kind: LoadProfile
spec:
  objects:
    - {name: config, resource: cm}
  duration: 30s
  clients:
    - name: app
      rate: 2
      requests:
        - {verb: get, objects: config}
`

func TestV1KeepsItsMeaning(t *testing.T) {
	const ms = time.Millisecond
	write := func(verb Verb, set string) Request { return Request{Verb: verb, Objects: set, Weight: 1} }
	wantEqual(t, mustParse(t, sampleText(t)), &Profile{
		APIVersion: "cpload/v1", Kind: "LoadProfile",
		Metadata: Metadata{Name: "sample", Description: "Every field: déjà vu"},
		Spec: Spec{
			Seed: 42, Namespaces: 3, Drain: 5 * time.Second,
			Objects: []ObjectSet{
				{Name: "config", Resource: "configmaps", Count: 2000, Size: 1024, Pool: 150},
				{Name: "widgets", Count: 1, Template: `{"apiVersion":"example.com/v1","kind":"Widget","spec":{"enabled":true,"ratio":0.5,"replicas":2,"version":"1.10"}}`},
				{Name: "system", Resource: "pods", Count: 1000, Existing: true, Namespace: "kube-system"},
			},
			Stages: []Stage{
				{Name: "warmup", Duration: 20 * time.Second, Scale: 0.5},
				{Name: "ramp", Duration: 30 * time.Second, Measure: true, Scale: 0.5, RampTo: new(3.0)},
				{Name: "stage-3", Duration: time.Minute, Measure: true, Scale: 3},
			},
			Clients: []Group{{
				Name: "controllers", Count: 20, QPS: 22.5, Burst: 30, Rate: 100, Arrivals: Uniform, Retries: 2,
				Timeout: 1500 * ms, ContentType: Protobuf,
				As: &Identity{User: "controller-{n}", Groups: []string{"controllers", "system:authenticated"}},
				Requests: []Request{
					{Verb: Get, Objects: "config", Weight: 6, Read: Cached, Selection: Selection{MetadataOnly: true}},
					{Verb: List, Objects: "config", Weight: 0.5, Read: Consistent, Limit: 500,
						Selection: Selection{Scope: ClusterScope, LabelSelector: "cpload/bucket in (0,1)", FieldSelector: "metadata.name!=x"}},
					write(Create, "config"), write(Update, "config"),
					{Verb: Patch, Objects: "config", Weight: 1, PatchType: StrategicPatch},
					write(Apply, "widgets"), write(Delete, "config"),
				},
			}, {
				Name: "readers", Count: 1, QPS: -1, Burst: 10, Concurrency: 64, Arrivals: Poisson,
				Timeout: time.Minute, ContentType: JSON, Gzip: true, HTTP2: true, Context: "other",
				Requests: []Request{{Verb: List, Objects: "system", Weight: 1, Read: Consistent, Selection: Selection{Scope: NamespaceScope}}},
				Watches: []Watch{{Objects: "config", Count: 4,
					Selection: Selection{Scope: ClusterScope, LabelSelector: "!absent", FieldSelector: "metadata.name!=y", MetadataOnly: true}}},
			}},
			Thresholds: []Threshold{
				{Clients: "controllers", Class: ClassMutating, Stage: "ramp", P50: new(10 * ms), P90: new(100 * ms), P99: new(time.Second)},
				{Verb: Get, P999: new(2 * time.Second), Max: new(5 * time.Second), Failed: new(Percent(1)), Rejected: new(Percent(2.5))},
				{WatchLagP99: new(250 * ms), MissedEvents: new(int64(0))},
				{Clients: "readers", Verb: List, Upstream: true, P99: new(30 * time.Second)},
			},
		},
	})
}

func TestDefaults(t *testing.T) {
	text := edit(t, minimal, "verb: get", "verb: patch", "rate: 2", "rate: 2\n      qps: 0\n      watches: [{objects: config}]")
	wantEqual(t, mustParse(t, text).Spec, Spec{
		Seed: 1, Namespaces: 1, Drain: 10 * time.Second,
		Objects: []ObjectSet{{Name: "config", Resource: "cm", Count: 1}},
		Stages:  []Stage{{Name: "main", Duration: 30 * time.Second, Measure: true, Scale: 1}},
		Clients: []Group{{
			Name: "app", Count: 1, QPS: 5, Burst: 10, Rate: 2, Arrivals: Poisson, Timeout: time.Minute, ContentType: JSON, Gzip: true, HTTP2: true,
			Requests: []Request{{Verb: Patch, Objects: "config", Weight: 1, PatchType: MergePatch}},
			Watches:  []Watch{{Objects: "config", Count: 1, Bookmarks: true, Selection: Selection{Scope: NamespaceScope}}},
		}},
	})
}

func TestRampStartsWhereThePreviousStageEnded(t *testing.T) {
	p := mustParse(t, edit(t, minimal, "duration: 30s",
		"stages: [{duration: 1s, rampTo: 4}, {duration: 2s, rampTo: 2}, {duration: 3s, scale: 0, rampTo: 2}, {duration: 4s}]"))
	var scales []float64
	for _, stage := range p.Spec.Stages {
		scales = append(scales, stage.Scale)
	}
	wantEqual(t, scales, []float64{1, 4, 0, 1})
	wantEqual(t, p.Duration(), 10*time.Second)
}

func TestOtherWaysToSaveAndTypeAProfile(t *testing.T) {
	clean := sampleText(t)
	want := mustParse(t, clean)
	encode := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(edit(t, clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	asJSON, err := json.MarshalIndent(want, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"byte-order mark":     "\ufeff" + clean,
		"CRLF":                edit(t, clean, "\n", "\r\n"),
		"CR":                  edit(t, clean, "\n", "\r"),
		"UTF-16LE":            encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":            encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"stray comment":       "# caf\xe9\n" + clean,
		"Ctrl-Z":              clean + "\x1a",
		"no final newline":    strings.TrimSpace(clean),
		"empty documents":     "---\n" + clean + "---\n# end\n---\n",
		"blank lines":         edit(t, clean, "\n", " \t\n\t\n"),
		"no-break spaces":     edit(t, clean, "  ", "\u00a0\u00a0", "name: ", "name:\u00a0", "- ", "-\u00a0"),
		"tabs":                edit(t, clean, "  ", "\t"),
		"curly quotes":        regexp.MustCompile(`"([^"]*)"`).ReplaceAllString(clean, "“$1”"),
		"code fence":          "```yaml\n" + clean + "```\n",
		"JSON with a comment": "// mine\n" + string(asJSON),
		"references":          edit(t, clean, "objects: config", `objects: " CONFIG "`, "stage: ramp", "stage: Ramp", "clients: readers", "clients: Readers"),
		"JSON":                string(asJSON),
		"JSON from Windows":   "\ufeff" + edit(t, string(asJSON), "\n", "\r\n", "/", `\/`),
		"letter case":         edit(t, clean, "get", "GET", "widGET", "widget", "WidGET", "Widget", "uniform", "Uniform", "rampTo", "ramp_to", "qps", "QPS", "LoadProfile", "loadprofile", "configmaps", `" ConfigMaps "`),
		"units":               edit(t, clean, "1Ki", "1 KiB", "rate: 100", "rate: 6000/m", "qps: 22.5", "qps: 22,5 req/s", "20s", "20 seconds", "1%", "1 %", "2000", "2,000"),
		"quoted values":       edit(t, clean, "seed: 42", `seed: "42"`, "gzip: false", "gzip: 'False'", "rate: 100", `rate: "100/s"`),
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, mustParse(t, text), want) })
	}
}

func TestANameInAnotherCodePageIsRefusedByLine(t *testing.T) {
	saved, err := charmap.Windows1251.NewEncoder().String("# профиль\napiVersion: cpload/v1\nkind: LoadProfile\nmetadata: {name: нагрузка}\n")
	if err != nil {
		t.Fatal(err)
	}
	_, err = Parse("p.yaml", []byte(saved))
	wantError(t, err, "p.yaml:4: a value here is not UTF-8 text; convert the file with `iconv -f ENCODING -t UTF-8 FILE`")
}

func TestADurationMayBePadded(t *testing.T) {
	wantEqual(t, mustParse(t, edit(t, minimal, "30s", "1h05m")).Duration(), 65*time.Minute)
}

func TestDocumentsOfOtherKinds(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: cpload/v1\nkind: CoreConfig":                               "p.yaml: this is a file of core settings, not a cpload profile; pass it with --core-config",
		`{"apiVersion": "cpload/v1", "kind": "Result"}`:                         "this is a cpload result, not a cpload profile; show it with `kubectl cpload report FILE`",
		"apiVersion: apps/v1\nkind: Deployment":                                 `a Kubernetes manifest ("apps/v1 Deployment")`,
		"apiVersion: cpload/v2\nkind: LoadProfile":                              "p.yaml:1: apiVersion: \"cpload/v2\" is not one that this release reads",
		"apiVersion: cpload/v1\nkind: Profile":                                  `did you mean "LoadProfile"?`,
		"jobs:\n  - {name: demo, jobIterations: 1}":                             "p.yaml: this is a kube-burner configuration, not a cpload profile; cpload does not import these, but docs/guide.md",
		"{{$q := DefaultParam .QPS 5}}\ntuningSets: [{qpsLoad: {qps: {{$q}}}}]": "this is a clusterloader2 configuration",
		"version: 1\nspec: {requests: [{staleList: {}}]}":                       "kubectl cpload import kperf",
		"hello": `must start with "apiVersion: cpload/v1"`,
	} {
		_, err := Parse("p.yaml", []byte(text))
		wantError(t, err, want)
	}
}

func TestAllProblemsComeAtOnceAndNoneTwice(t *testing.T) {
	_, err := Parse("p.yaml", []byte(edit(t, minimal, "30s", "30", "rate: 2", "rat: 2\n      count: 0", "objects: config", "objects: confg")))
	wantEqual(t, strings.Split(err.Error(), "\n"), []string{
		`p.yaml:6: spec.duration: "30" has no unit, so it is ambiguous; write 30s, 30ms or 30m`,
		`p.yaml:9: spec.clients[0].rat: unknown field; did you mean "rate"?`,
		`p.yaml:10: spec.clients[0].count: must be at least 1, not 0`,
		`p.yaml:12: spec.clients[0].requests[0].objects: unknown set "confg"; did you mean "config"?`,
	})
}

func TestZeroProfileSurvivesJSON(t *testing.T) {
	data, err := json.Marshal(Profile{})
	if err != nil {
		t.Fatal(err)
	}
	var back Profile
	if err := json.Unmarshal(data, &back); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, back, Profile{})
}

// FuzzParse holds that whatever Parse accepts is valid, and reads back from both encodings.
func FuzzParse(f *testing.F) {
	f.Add([]byte(withParams(f)))
	f.Add([]byte(sampleText(f)))
	f.Add([]byte(minimal))
	f.Add([]byte(`{apiVersion: cpload/v1, kind: LoadProfile, spec: {duration: 1s, clients: [{name: a, rate: 1, requests: [{verb: create, objects: o}]}],
  objects: [{name: o, template: {kind: List, items: [{apiVersion: v1, kind: Secret}, {apiVersion: v1, kind: Pod}]}}]}}`))
	for _, b := range Builtins() {
		f.Add(b.Text)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Parse("p.yaml", data)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\r\x00") {
				t.Errorf("a control character in %q", err)
			}
			return
		}
		if err := p.Validate(); err != nil {
			t.Fatal(err)
		}
		asYAML, err := p.YAML()
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, mustParse(t, string(asYAML)), p)
		asJSON, err := json.Marshal(p)
		if err != nil {
			t.Fatal(err)
		}
		back := new(Profile)
		if err := json.Unmarshal(asJSON, back); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, back, p)
	})
}

// FuzzThreshold holds that a threshold from the command line limits something, means the same in a file,
// and never brings a control character into a message.
func FuzzThreshold(f *testing.F) {
	for _, seed := range []string{"p99=1s", "clients=app,verb=get,failed=1%", "upstream-slo"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := mustParse(t, minimal)
		threshold, err := ParseThreshold(text)
		var with *Profile
		if err == nil {
			with, err = p.With(Overrides{Thresholds: []Threshold{threshold}})
		}
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\r\x00") {
				t.Errorf("a control character in %q", err)
			}
			return
		}
		if len(with.Spec.Thresholds) == len(p.Spec.Thresholds) {
			t.Errorf("%q was accepted, and limits nothing", text)
		}
		asYAML, err := with.YAML()
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, mustParse(t, string(asYAML)), with)
	})
}

// The result holds this profile as a release read it.
func TestBehavioursKeepTheirMeaning(t *testing.T) {
	text, err := os.ReadFile("testdata/v1-behaviours.yaml")
	if err != nil {
		t.Fatal(err)
	}
	saved, err := os.ReadFile("../bench/testdata/v1/behaviours.json")
	if err != nil {
		t.Fatal(err)
	}
	var result struct{ Profile *Profile }
	if err := json.Unmarshal(saved, &result); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, mustParse(t, string(text)), result.Profile)

	for old, want := range map[[2]string]string{
		{"- name: controllers\n      controller", "  controller"}: "restartAt: closes connections",
		{"renewDeadline: 600ms", "renewDeadline: 1s"}:             "two could lead at once",
		{"stopLeaderAt: [500ms]", "stopLeaderAt: [1s, 2s]"}:       "nobody to lead",
		{"restartAt: [1500ms]", "restartAt: [3s]"}:                "not before the end",
		{"fight: {objects: contested", "fight: {objects: home"}:   "only ever read",
		{"stages: [second]", "stages: [secnod]"}:                  `did you mean "second"`,
		{"names: [default]", "names: [../secrets]"}:               "not an object's name",
	} {
		if _, err := Parse("", []byte(strings.Replace(string(text), old[0], old[1], 1))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", old[1], err, want)
		}
	}
}
