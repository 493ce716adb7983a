package kperf

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/cpload/kubectl-cpload/profiles"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func imported(t *testing.T, file string) *Imported {
	t.Helper()
	got, err := Import("in.yaml", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// oneLine joins wrapped comments, and a group's fields.
func oneLine(text []byte) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(string(text), "# ", "")), " ")
}

const pods = "{staleList: {version: v1, resource: pods}, shares: 1}"

func one(fields string, requests ...string) string {
	return "version: 1\nspec: {" + fields + ", requests: [\n" + strings.Join(requests, ",\n") + "]}"
}

func unknownFields(n int) (fields string) {
	for i := range n {
		fields += fmt.Sprintf(", extension%d: 1", i)
	}
	return fields
}

func TestKnownAnswers(t *testing.T) {
	for name, test := range map[string]struct {
		file        string
		want, notes []string
	}{
		"one spec": {sample(t, "single-spec"), []string{
			"{name: main, duration: 10s}", "count: 4 qps: -1 rate: 40 total: 400 arrivals: uniform contentType: protobuf",
			"{verb: list, objects: pods, weight: 300, read: cached, scope: cluster, fieldSelector: spec.nodeName=node-7}",
			"{verb: list, objects: configmaps, weight: 100, limit: 250, pages: 1, labelSelector: team=blue}", "existing: true, namespace: default}",
		}, []string{"no cap of 20 in flight"}},
		"runner group": {sample(t, "runner-group"), []string{
			"{name: spec-1, duration: 10s} - {name: spec-2, duration: 20s}", "count: 6 qps: -1 rate: 15 ", "rate: 90 arrivals: uniform retries: 2",
			"existing: true, names: [default]}", "{verb: get, objects: namespaces, read: cached} stages: [spec-1]",
			"resource: configmaps, count: 50, size: 2Ki}", "{verb: update, objects: generated-configmaps, weight: 3}",
			"read: watch-list, labelSelector: team=blue} stages: [spec-2]",
		}, []string{"(75% of requests): writes go to generated objects"}},
		"the rest keep their rates": {one("rate: 100, total: 1000", pods,
			"{getPodLog: {namespace: a, name: b}, shares: 2}", "{exec: {name: b}, shares: 1}",
			"{postDel: {version: v1, resource: nodes}, shares: 6}"),
			[]string{"duration: 10s", "rate: 10 total: 100 "},
			[]string{"getPodLog (20% of requests): left out", "[2] (10% of requests): left out", "[2].exec: left out", "(60% of requests): left out: nodes"}},
		"unlimited with a total": {one("rate: 0, total: 50, duration: 3, conns: 9, client: 4, disableHTTP2: true, maxRetries: -1", pods),
			[]string{"duration: 10m", "count: 4 qps: -1 concurrency: 4 total: 50 http2: false"}, []string{"spec.duration: left out"}},
		"unlimited for a time": {one("duration: 7, conns: 2", pods), []string{"duration: 7s", "concurrency: 1 requests"}, nil},
		"a total that cannot end its stage": {
			"specs: [{total: 5, requests: [" + pods + "]}, {rate: 1, duration: 2, requests: [" + pods + "]}, {total: 5, requests: [" + pods + "]}]",
			[]string{"{name: spec-1, duration: 10s}", "{name: spec-3, duration: 10s}"},
			[]string{"specs[0].total: this stage cannot end", "specs[2].total: this stage cannot end"}},
		"no total":  {sample(t, "no-total"), []string{"duration: 5m33.334s", "rate: 6 total: 2000 "}, []string{"kperf's default of 1,000"}},
		"no client": {sample(t, "no-client"), []string{"name: main qps: -1 concurrency: 1 total: 100 "}, nil},
		"a later spec": {sample(t, "two-specs"), []string{
			"{name: spec-1, duration: 5s} - {name: spec-2, duration: 10s}", "name: spec-2 qps: -1 rate: 100 arrivals: uniform requests:",
		}, []string{"specs[1].total: left out", "specs[1].conns: left out", "specs[1].contentType: left out", "a runner to 10 a second"}},
		"a later spec ends with whichever comes first": {
			"specs: [{duration: 1, conns: 3, disableHTTP2: true, requests: [" + pods + "]}, {rate: 10, total: 20, duration: 9, client: 5, requests: [" + pods + "]}, " +
				"{total: 50, duration: 7, requests: [" + pods + "]}]",
			[]string{"{name: spec-2, duration: 2s} - {name: spec-3, duration: 7s}", "count: 3 qps: -1 rate: 10 total: 20 arrivals: uniform http2: false", "concurrency: 1 total: 50 "},
			[]string{"specs[1].duration: left out", "specs[2].total: if it is sent early"}},
		"51 unknown fields":               {one("rate: 1, total: 1"+unknownFields(51), pods), []string{"rate: 1 total: 1 "}, []string{"spec.extension50: left out"}},
		"too many unknown fields to name": {one("rate: 1, total: 1"+unknownFields(102), pods), nil, []string{"2 more unknown fields: left out"}},
		"a joined emoji":                  {"description: a\U0001F469\u200d\U0001F527\n" + one("rate: 1, total: 1", pods), []string{"\u200d"}, nil},
		"room for the last request":       {one("rate: 3, total: 10", pods), []string{"duration: 3.334s", "total: 10 "}, nil},
		"writes": {one("rate: 1, duration: 1",
			`{patch: {group: core, version: v1, resource: secrets, name: s, keySpaceSize: 9, patchType: strategic-merge, body: "{}"}, shares: 1}`,
			"{put: {version: v1, resource: secrets, name: s, keySpaceSize: 9, valueSize: 100}, shares: 1}",
			"{postDel: {group: apps, version: v1, resource: deployments, deleteRatio: 0.3}, shares: 10}"),
			[]string{
				"{name: generated-secrets, resource: secrets, count: 9, size: 100}", "resource: deployments.v1.apps, count: 0}",
				"{verb: patch, objects: generated-secrets, patchType: strategic}", "{verb: update, objects: generated-secrets}",
				"{verb: create, objects: generated-deployments, weight: 7}", "{verb: delete, objects: generated-deployments, weight: 3}",
			}, []string{"objects do not pile up"}},
		"subresources": {one("rate: 1, total: 1", "{quorumGet: {group: apps, version: v1, resource: deployments, name: web/scale}, shares: 1}",
			"{quorumGet: {version: v1, resource: pods, name: web/exec}, shares: 1}"),
			[]string{"names: [web]}", "{verb: get, objects: deployments, subresource: scale}"}, []string{"[1].quorumGet (50% of requests): left out"}},
		"modes and placement": {
			"count: 2\nnodeAffinity: {pool: [a]}\nzone: b\nloadProfile: {version: 1, spec: {mode: weighted-random, modeConfig: {rate: 2.5, total: 5, requests: [" + pods + "]}}}",
			[]string{"duration: 2s", "rate: 5 total: 10 "}, []string{"nodeAffinity: left out", "zone: left out"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := imported(t, test.file)
			for _, want := range append(test.want, test.notes...) {
				if !strings.Contains(oneLine(got.Text), want) {
					t.Errorf("no %q in\n%s", want, got.Text)
				}
			}
			for _, want := range test.notes {
				if !strings.Contains(strings.Join(got.Notes, "\n"), want) {
					t.Errorf("no %q in the notes %q", want, got.Notes)
				}
			}
		})
	}
}

func patchOf(resource, patchType, body string) string {
	return one("rate: 1, total: 1", fmt.Sprintf("{patch: {version: v1, resource: %s, name: a, patchType: %s, body: %q}, shares: 1}", resource, patchType, body))
}

func TestABodyCarriesOverIfAnyObjectCanTakeIt(t *testing.T) {
	for _, test := range []struct{ resource, patchType, body, want string }{
		{"pods", "merge", `{"metadata": {"labels": {"a": "true", "b": null, "c": "010"}}}`, `{"metadata":{"labels":{"a":"true","b":null,"c":"010"}}}`},
		{"configmaps", "strategic-merge", `{"data": {"a": "x\ny"}}`, `{"data":{"a":"x\ny"}}`},
		{"pods", "json", `[{"op": "replace", "path": "/metadata/annotations/a", "value": ""}]`, `[{"op":"add","path":"/metadata/annotations/a","value":""}]`},
		{"replicationcontrollers", "merge", `{"spec": {"replicas": 3}}`, ""},
		{"secrets", "merge", `{"data": {"password": "aHVudGVyMg=="}}`, ""},
		{"pods", "merge", `{"metadata": {"finalizers": ["a"]}}`, ""},
		{"pods", "merge", `{"metadata": {"labels": {"cpload/run-id": null}}}`, ""},
		{"pods", "merge", `{"metadata": {"labels": {"a": "not a label"}}}`, ""},
		{"pods", "merge", `{"metadata": {"annotations": {"a": "$(params.a)"}}}`, ""},
		{"pods", "merge", `{"metadata": `, ""},
		{"pods", "json", `[{"op": "remove", "path": "/metadata/labels/a"}]`, ""},
		{"pods", "json", `[{"op": "add", "path": "/metadata/labels/cpload~1set", "value": "a"}]`, ""},
		{"configmaps", "json", `[{"op": "add", "path": "/data/a", "value": "a"}]`, ""},
	} {
		got := imported(t, patchOf(test.resource, test.patchType, test.body))
		p, err := profiles.Parse("", got.Text)
		if err != nil {
			t.Fatal(err)
		}
		leftOut := strings.Contains(strings.Join(got.Notes, " "), "its body is left out")
		if body := p.Spec.Clients[0].Requests[0].Body; string(body) != test.want || leftOut != (test.want == "") {
			t.Errorf("%s: got %s, want %s; notes %q", test.body, body, test.want, got.Notes)
		}
	}
}

func TestRefusals(t *testing.T) {
	const paced = "rate: 1, total: 1"
	var manySets []string
	for i := range 2 * maxSets {
		manySets = append(manySets, fmt.Sprintf("{staleList: {version: v1, resource: r%d}, shares: 1}", i))
	}
	for want, file := range map[string]string{
		"in.yaml: this is a cpload profile, not a kperf file": "apiVersion: cpload/v1\nkind: LoadProfile\nspec: {}",
		`in.yaml:2: spec.rtae: unknown field; did`:            one("rtae: 5, total: 1", pods),
		"in.yaml:2: spec.rate: must be from 0":                one("rate: -1, total: 1", pods),
		"specs[1].total: give a total":                        "specs: [{requests: [" + pods + "]}, {rate: 1, requests: [" + pods + "]}]",
		"is not a kperf file":                                 "a: b",
		"this is a kube-burner configuration":                 "jobs: [{name: a, jobIterations: 1}]",
		"more than 2,000 sets":                                one(paced, manySets...),
		"in.yaml:1: version: must be 1":                       strings.Replace(one(paced, pods), "1", "2", 1),
		"only weighted-random":                                one("mode: time-series", pods),
		"no request that can carry over":                      one(paced, "{getPodLog: {name: a}, shares: 1}"),
		"needs a request with shares":                         one(paced, "{staleList: {version: v1, resource: pods}}"),
		"a comma ends a value":                                one(paced, "{staleList: {version: v1, resource: pods, selector: a=b,c=d}, shares: 1}"),
		"is the old name of selector":                         one(paced, "{staleList: {version: v1, resource: pods, selector: a, seletor: b}, shares: 1}"),
		"in.yaml:3: spec.requests[0].put: shares a":           one(paced, "{staleGet: {name: a}, put: {name: a}, shares: 1}"),
		"deleteRatio: must be from 0 to 0.5":                  one(paced, "{postDel: {version: v1, resource: pods, deleteRatio: 0.9}, shares: 1}"),
	} {
		if _, err := Import("in.yaml", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	got := imported(t, "description: \"a\\e[2J\\nkind: x\"\n\"x\\nthresholds: \\e\\u2028y\": 1\n"+one("rate: 1, total: 1", pods))
	all := string(got.Text) + strings.Join(got.Notes, " ")
	if strings.ContainsAny(all, "\x1b\u2028") || strings.Contains(all, "\nthresholds") || strings.Contains(all, "\nkind: x") {
		t.Errorf("text escaped its place:\n%q", all)
	}
}

func TestOtherSavingsReadTheSame(t *testing.T) {
	for _, name := range []string{"single-spec", "runner-group"} {
		clean := sample(t, name)
		wide := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(clean)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		want := string(imported(t, clean).Text)
		for how, file := range map[string]string{
			"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
			"BOM": "\ufeff" + clean, "UTF-16": string(wide), "no-break spaces": strings.ReplaceAll(clean, "\n  ", "\n\u00a0\u00a0"),
			"fenced":   "```yaml\n" + clean + "```\n",
			"spelling": strings.NewReplacer("rate: 40", `Rate: "40"`, "duration: 10", "duration: 10s", "2048", "2Ki", "json", "JSON").Replace(clean),
		} {
			if got := string(imported(t, file).Text); got != want {
				t.Errorf("%s, %s: got\n%s", name, how, got)
			}
		}
	}
}
