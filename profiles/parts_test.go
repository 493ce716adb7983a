package profiles

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

const chart = `---
# Source: db/templates/secret.yaml
{apiVersion: v1, kind: Secret, metadata: {name: db-auth}}
---
{apiVersion: example.com/v1, kind: Database, metadata: {name: db}, spec: {secretName: db-auth}}
---
# Source: db/templates/disabled.yaml
---
{apiVersion: v1, kind: Secret, metadata: {name: db-tls}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: db}}
`

func TestATemplateOfSeveralDocumentsBecomesASetAndItsParts(t *testing.T) {
	const byDefault = "o=Database o.secret=Secret o.secret-2=Secret o.networkpolicy=NetworkPolicy"
	named := func(resource string) string { return edit(t, oneSet, "name: o", "name: o, resource: "+resource) }
	for _, c := range [][3]string{
		{oneSet, chart, byDefault},
		{oneSet, "\ufeff" + edit(t, chart, "\n", "\r\n") + "---\r\n", byDefault},
		{named("databases.example.com"), chart, byDefault},
		{named("networkpolicies"), chart, "o=NetworkPolicy o.secret=Secret o.database=Database o.secret-2=Secret"},
		{oneSet, edit(t, chart, "example.com", "apps"), "o=NetworkPolicy o.secret=Secret o.database=Database o.secret-2=Secret"},
	} {
		p, err := withFiles(t, "", c[0], c[1])
		if err != nil {
			t.Fatal(err)
		}
		sets := fold.Map(p.Spec.Objects, func(s ObjectSet) string { return s.Name + "=" + gjson.Get(string(s.Template), "kind").Str })
		wantEqual(t, strings.Join(sets, " "), c[2])
		wantEqual(t, p.Spec.Objects[3].PartOf, "o")
		wantEqual(t, strings.Join(p.Warnings(), "\n"), "")
	}
	for _, c := range [][3]string{
		{named("cm"), chart, `has no document of the resource "cm"`},
		{oneSet, edit(t, chart, "db-tls", "db-auth"), "documents 1 and 3 have the same kind and name"},
		{oneSet, chart + "---\n{replicas: 3}\n", "document 5 has no apiVersion or no kind"},
		{oneSet, strings.Repeat(chart, 13), "is a list of 52 objects, and a template has from 1 to 50"},
		{"[{name: whole, resource: cm}, {name: o, resource: cm, partOf: whole}]", "", `uses "o", which is only a part`},
		{"[{name: o, resource: cm}, {name: p, resource: cm, partOf: o, count: 2}]", "", "the same count as the whole"},
		{"[{name: o, resource: cm}, {name: p, resource: cm, partOf: p}]", "", "not itself a part"},
	} {
		_, err := withFiles(t, "", c[0], c[1])
		wantError(t, err, c[2])
	}
}

// A search's --max-rate goes by this figure.
func TestThePeakRateCountsEveryDocument(t *testing.T) {
	p, err := withFiles(t, "", oneSet, chart)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, p.PeakRate(), 2)
	p.Spec.Clients[0].Requests = append(p.Spec.Clients[0].Requests, Request{Verb: Create, Objects: "o", Weight: 1})
	wantEqual(t, p.PeakRate(), 1+4)
}
