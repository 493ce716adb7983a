package core_test

import (
	"fmt"
	"regexp"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
)

const (
	asMerge = " Content-Type=application/merge-patch+json"
	asApply = " Content-Type=application/apply-patch+yaml"
	asTable = " Accept=application/json;as=Table;v=v1;g=meta.k8s.io"
)

// exchange is a request as send takes it, its body, and a pattern for the answer.
type exchange struct{ request, body, want string }

func converse(t *testing.T, config *rest.Config, exchanges ...exchange) {
	t.Helper()
	for _, e := range exchanges {
		if got := send(t.Context(), config, e.request, e.body); !regexp.MustCompile("(?s)^" + e.want).MatchString(got) {
			t.Errorf("%s %.200s\n got %.1500s\nwant %s", e.request, e.body, got, e.want)
		}
	}
}

func TestEveryKindIsStoredAndPrinted(t *testing.T) {
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	specs := map[string]string{
		"flowschemas":                 `,"spec":{"priorityLevelConfiguration":{"name":"catch-all"}}`,
		"prioritylevelconfigurations": `,"spec":{"type":"Limited","limited":{"limitResponse":{"type":"Reject"}}}`,
	}
	kinds := 0
	for _, list := range must(must(discovery.NewDiscoveryClientForConfig(config)).ServerPreferredResources()) {
		for _, resource := range list.APIResources {
			// These two have rules for their names, and tests of their own.
			if len(resource.Verbs) < 7 || resource.Kind == "CustomResourceDefinition" || resource.Kind == "APIService" {
				continue
			}
			kinds++
			path := "/apis/" + list.GroupVersion
			if list.GroupVersion == "v1" {
				path = "/api/v1"
			}
			if resource.Namespaced {
				path += "/namespaces/default"
			}
			path += "/" + resource.Name
			body := fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":"one"}%s}`, list.GroupVersion, resource.Kind, specs[resource.Name])
			converse(t, config,
				exchange{"PATCH " + path + "/one?fieldManager=test" + asApply, body, "201"},
				exchange{"PATCH " + path + "/one" + asMerge, `{"metadata":{"finalizers":[]}}`, "200"},
				exchange{"GET " + path + asTable, "", `200.*"cells":\["one",`},
				exchange{"DELETE " + path + "/one", "", "200"},
			)
		}
	}
	if kinds != 53 {
		t.Errorf("tried %d kinds, want 53", kinds)
	}
}

func TestScale(t *testing.T) {
	const (
		path    = "/apis/apps/v1/namespaces/default/deployments/web"
		applied = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{"replicas":2,"selector":{"matchLabels":{"a":"b"}}}}`
	)
	converse(t, startCore(t, core.DefaultConfig()).RESTConfig(),
		exchange{"GET " + path + "/scale", "", "404"},
		exchange{"PATCH " + path + "?fieldManager=owner" + asApply, applied, "201"},
		exchange{"GET " + path + "/scale", "", `200.*"autoscaling/v1".*"spec":{"replicas":2}.*"selector":"a=b"`},
		exchange{"PATCH " + path + "/scale" + asMerge, `{"spec":{"replicas":5}}`, `200.*"spec":{"replicas":5}`},
		exchange{"GET " + path, "", `200.*"generation":2.*"subresource":"scale"`},
		exchange{"GET " + path + asTable, "", `200.*"cells":\["web","0/5",0,0,`},
		exchange{"PATCH " + path + "?fieldManager=owner" + asApply, applied, "409"},
		exchange{"PUT " + path + "/scale", `{"metadata":{"name":"web"},"spec":{"replicas":-1}}`, "422"},
		exchange{"PUT " + path + "/scale", `{"metadata":{"name":"web","resourceVersion":"1"},"spec":{"replicas":1}}`, "409"},
		exchange{"PUT " + path + "/scale", `{"metadata":{"name":"web"},"spec":{"replicas":1}}`, `200.*"spec":{"replicas":1}`},
	)
}

func TestFlowControlKindsAreDefaultedAndValidated(t *testing.T) {
	const group = "POST /apis/flowcontrol.apiserver.k8s.io/v1/"
	level := func(limited, want string) exchange {
		return exchange{group + "prioritylevelconfigurations", `{"metadata":{"name":"a"},"spec":{"type":"Limited","limited":` + limited + `}}`, want}
	}
	converse(t, startCore(t, core.DefaultConfig()).RESTConfig(),
		level(`null`, "422.*spec.limited"),
		level(`{"limitResponse":{"type":"Queue"}}`, "422.*queuing"),
		level(`{"limitResponse":{"type":"Queue","queuing":{"queues":4}}}`, "422.*handSize"),
		level(`{"limitResponse":{"type":"Queue","queuing":{"queues":1024,"handSize":16}}}`, "422.*entropy"),
		level(`{"limitResponse":{"type":"Queue","queuing":{}}}`, `201.*"nominalConcurrencyShares":30.*"queues":64,"handSize":8,"queueLengthLimit":50`),
		exchange{group + "flowschemas", `{"metadata":{"name":"a"},"spec":{"priorityLevelConfiguration":{"name":"a"},"rules":[{"subjects":[{"kind":"User"}]}]}}`, `422.*subjects\[0\].user`},
		exchange{group + "flowschemas", `{"metadata":{"name":"a"},"spec":{"priorityLevelConfiguration":{"name":"a"}}}`, `201.*"matchingPrecedence":1000`},
	)
}
