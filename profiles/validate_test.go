package profiles

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRefusals(t *testing.T) {
	set := func(fields string) []string { return []string{"resource: cm", fields} }
	spec := func(line string) []string { return []string{"duration: 30s", "duration: 30s\n  " + line} }
	stages := func(list string) []string { return []string{"duration: 30s", "stages: [" + list + "]"} }
	group := func(lines string) []string { return []string{"rate: 2", strings.ReplaceAll(lines, "; ", "\n      ")} }
	request := func(fields string) []string { return []string{"verb: get", fields} }
	threshold := func(fields string) []string { return spec("thresholds: [{" + fields + "}]") }
	for _, c := range []struct {
		edits []string
		want  string
	}{
		{set("count: 1"), "p.yaml:5: spec.objects[0]: needs a resource"},
		{set("template: {kind: Pod}"), "a template with apiVersion and kind"},
		{set("resource: cm, size: 4Mi"), "size: 4Mi is above the limit of 3Mi"},
		{set("resource: cm, count: 0"), "get needs an object"},
		{set("resource: cm, namespace: a"), "namespace: applies only with existing"},
		{set("resource: cm, existing: true, namespace: a/b"), "not a namespace's name"},
		{set("resource: cm, existing: true, size: 1"), "size: applies only to generated"},
		{set("resource: cm, existing: true, pool: 1"), "pool: applies only to generated"},
		{set("resource: cm, existing: true, template: {}"), "template: applies only to generated"},
		{append(set("resource: cm, existing: true"), request("verb: delete")...), "delete would write to the existing set"},
		{set("resource: cm, count: 1000000, pool: 1"), "1000001 objects in all is above the limit of 1000000"},
		{set("resource: cm}\n    - {name: config, resource: cm"), `p.yaml:6: spec.objects[1].name: "config" is used twice`},
		{append(set("resource: cm}\n    - {name: Config, resource: cm"), "objects: config", "objects: CONFIG"), `unknown set "CONFIG"`},
		{spec("namespaces: 10001"), "above the limit of 10000"},
		{spec("drain: 61m"), "1h1m is above the limit of 1h"},
		{spec("stages: [{duration: 1s}]"), "p.yaml:6: spec.duration: excludes stages"},
		{stages(""), "spec.duration: give a duration"},
		{stages("{name: a}"), "spec.stages[0].duration: must be at least 1ms"},
		{stages("{duration: 1s, measure: false}"), "none is measured"},
		{stages("{duration: 1s, rampTo: -1}"), "rampTo: must be at least 0"},
		{stages("{duration: 1s, rampTo: 500001}"), "1000002 requests a second at the peak"},
		{append(stages(strings.Repeat("{duration: 1s},", 1001)), request("verb: list, objects: config}\n        - {verb: get")...), "2002 series"},
		{[]string{"name: app", "name: setup"}, "marks unmeasured requests"},
		{[]string{"name: app", `name: "a\eb"`}, "control character"},
		{[]string{"name: app", "name: " + strings.Repeat("a", 64)}, "limit of 63"},
		{group("count: 1"), "p.yaml:8: spec.clients[0]: needs a rate"},
		{group("rate: 1; concurrency: 1"), "concurrency: excludes rate"},
		{group("rate: 5/fortnight"), "is not a rate"},
		{group("concurrency: 100001"), "above the limit of 100000"},
		{group("rate: 1; count: 100001"), "above the limit of 100000"},
		{group("rate: 1; timeout: 2h"), "above the limit of 1h"},
		{group("rate: 1; brust: 1"), `p.yaml:10: spec.clients[0].brust: unknown field; did you mean "burst"?`},
		{group("rate: 1; as: a; context: b"), "context: excludes as"},
		{group("rate: 1; as: {groups: [a]}"), "as.user: is required"},
		{group(`rate: 1; as: {user: a, groups: ["b\nc"]}`), "as.groups[0]: \"b\\nc\" holds a control character"},
		{group("rate: 1; count: 1000; watches: [{objects: config, count: 201}]"), "201000 watches"},
		{request("verb: watch"), `under a group's "watches"`},
		{request("verb: PUT"), `did you mean "update"?`},
		{request("weight: 1"), "verb: is required"},
		{request("verb: get, weight: 0"), "weight: must be above 0"},
		{request("verb: get, limit: 5"), "limit: applies to list and deletecollection, not to get"},
		{request("verb: patch, unchanged: true"), "unchanged: applies to apply, not to patch"},
		{set("resource: pods, keepStatus: true"), "keepStatus: needs a template"},
		{set("resource: pods, shape: realistic, template: {spec: {}}"), "shape: excludes a template"},
		{request("verb: get, subresource: token"), "applies to create, when it is token"},
		{request("verb: get, expect: connection"), "policy-denied"},
		{request("verb: list, pages: 1"), "pages: needs a limit"},
		{request("verb: get, scope: cluster"), "scope: applies to list"},
		{request("verb: update, read: cached"), "read: applies to get and list"},
		{request("verb: apply, patchType: json"), "patchType: applies to patch"},
		{request("verb: create, metadataOnly: true"), "metadataOnly: applies to get"},
		{request("verb: list, labelSelector: a b"), "labelSelector: not a selector"},
		{request("verb: list, fieldSelector: a"), "fieldSelector: not a selector"},
		{threshold("failed: 1"), "failed: \"1\" is ambiguous"},
		{threshold("failed: 101%"), "above the limit of 100"},
		{threshold("clients: app"), "p.yaml:7: spec.thresholds[0]: sets no limit"},
		{threshold("clients: ap, p99: 1s"), `unknown group "ap"; did you mean "app"?`},
		{threshold("stage: mian, p99: 1s"), `unknown stage "mian"; did you mean "main"?`},
		{threshold("verb: get, missedEvents: 0"), "narrowed only by clients"},
		{threshold("preset: upstream-slo, class: mutating"), "send no request"},
	} {
		_, err := Parse("p.yaml", []byte(edit(t, minimal, c.edits...)))
		wantError(t, err, c.want)
	}
}

func TestNamesMayHoldAnyText(t *testing.T) {
	const name = "<script>|=cmd() é"
	wantEqual(t, mustParse(t, edit(t, minimal, "name: app", "name: "+name)).Spec.Clients[0].Name, name)
}

func TestValidateRefusesWhatParseWouldHaveFilledIn(t *testing.T) {
	p := mustParse(t, minimal)
	p.Spec.Stages, p.Spec.Duration = nil, time.Second
	p.Spec.Clients[0].QPS, p.Spec.Clients[0].Arrivals = 0, "bursty"
	p.Spec.Thresholds = []Threshold{{Preset: UpstreamSLO}}
	for _, path := range []string{"spec.duration:", "clients[0].qps:", "clients[0].arrivals:", "thresholds[0].preset:"} {
		wantError(t, p.Validate(), path)
	}
}

func TestPresetCoversOnlyWhatIsSent(t *testing.T) {
	base, _, _ := strings.Cut(sampleText(t), "  thresholds:")
	for preset, want := range map[string]string{
		"upstream-slo":                                                     `{"class":"mutating","upstream":true,"p99":"1s"}{"verb":"get","upstream":true,"p99":"1s"}{"verb":"list","upstream":true,"p99":"30s"}`,
		"{preset: upstream-slo, class: read}":                              `{"verb":"get","upstream":true,"p99":"1s"}{"verb":"list","upstream":true,"p99":"30s"}`,
		"{preset: upstream-slo, verb: patch}":                              `{"verb":"patch","class":"mutating","upstream":true,"p99":"1s"}`,
		"{preset: upstream-slo, clients: readers, stage: ramp, failed: 0}": `{"clients":"readers","verb":"list","stage":"ramp","upstream":true,"p99":"30s"}{"clients":"readers","stage":"ramp","failed":"0%"}`,
	} {
		var got []byte
		for _, threshold := range mustParse(t, base+"  thresholds:\n    - "+preset).Spec.Thresholds {
			got = append(got, describe(threshold)...)
		}
		wantEqual(t, string(got), want)
	}
}

func TestWarnings(t *testing.T) {
	wantEqual(t, mustParse(t, sampleText(t)).Warnings(), nil)
	wantEqual(t, mustParse(t, edit(t, minimal, "rate: 2", "rate: 5")).Warnings(), nil)
	for want, text := range map[string]string{
		"offers up to 6 requests a second, but count x qps (1 x 5) lets only 5": edit(t, minimal, "duration: 30s", "stages: [{duration: 1s, rampTo: 3}]"),
		`uses the set "spare"`:  edit(t, minimal, "resource: cm}", "resource: cm}\n    - {name: spare, resource: cm}"),
		"sends such requests":   minimal + "  thresholds: [{verb: list, p99: 1s}]",
		"has watches":           minimal + "  thresholds: [{missedEvents: 0}]",
		"goes to a watched set": minimal + "      watches: [{objects: config}]\n  thresholds: [{watchLagP99: 1s}]",
		"is measured":           edit(t, sampleText(t), "stage: ramp", "stage: warmup"),
	} {
		if got := mustParse(t, text).Warnings(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want one with %q", got, want)
		}
	}
}

func TestBuiltins(t *testing.T) {
	files, err := builtinFiles.ReadDir("builtin")
	if err != nil || len(files) != len(Builtins()) {
		t.Errorf("%d files for %d built-ins: %v", len(files), len(Builtins()), err)
	}
	for i, b := range Builtins() {
		p := mustParse(t, string(b.Text))
		longest := 15 * time.Second
		if b.Name == "leader-failover" { // which takes up to 24 s with client-go's timings
			longest = 30 * time.Second
		}
		if b.Name != builtinNames[i] || b.Description == "" || p.Duration() > longest {
			t.Errorf("%s: name %q, description %q, %s long", builtinNames[i], b.Name, b.Description, p.Duration())
		}
		if warned := len(p.Warnings()) > 0; warned != (b.Name == "client-throttling") {
			t.Errorf("%s: warnings %q", b.Name, p.Warnings())
		}
		for _, g := range p.Spec.Clients {
			if g.QPS < 0 {
				continue
			}
			backlog := float64(g.Rate-g.QPS*Rate(g.Count)) * p.Duration().Seconds()
			if wait := backlog / float64(g.QPS) / float64(g.Count); wait > p.Spec.Drain.Seconds() {
				t.Errorf("%s: %s needs %gs to drain", b.Name, g.Name, wait)
			}
		}
	}
	_, err = LookupBuiltin("readheavy")
	wantEqual(t, fmt.Sprint(err), `no built-in profile is called "readheavy"; did you mean "read-heavy"?`)
}
