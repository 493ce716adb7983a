package core_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
)

const (
	definitionsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	widgetsCRD      = definitionsPath + "/widgets.example.com"
	widgets         = "/apis/example.com/v1/namespaces/default/widgets"
	widgetsV2       = "/apis/example.com/v2/namespaces/default/widgets"

	widgetSchema = `"type":"object","properties":{
		"spec":{"type":"object","x-kubernetes-validations":[{"rule":"self.size < 100"}],"properties":{
			"size":{"type":"integer","default":1},"color":{"type":"string"},
			"ports":{"type":"array","x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["name"],
				"items":{"type":"object","required":["name"],"properties":{"name":{"type":"string"}}}}}},
		"status":{"type":"object","properties":{"size":{"type":"integer"}}}}}}`
	widgetDefinition = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"widgets.example.com"},
		"spec":{"group":"example.com","scope":"Namespaced","names":{"plural":"widgets","kind":"Widget","shortNames":["wd"]},"versions":[
		{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{` + widgetSchema + `,"selectableFields":[{"jsonPath":".spec.color"}],
			"additionalPrinterColumns":[{"name":"Color","type":"string","jsonPath":".spec.color"}],
			"subresources":{"status":{},"scale":{"specReplicasPath":".spec.size","statusReplicasPath":".status.size"}}},
		{"name":"v2","served":true,"storage":false,"schema":{"openAPIV3Schema":{"description":"differs from v1",` + widgetSchema + `}]}}`
)

func widget(name, fields string) string {
	return fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":%q},%s}`, name, fields)
}

func awaitAnswer(t *testing.T, config *rest.Config, path, want string) {
	t.Helper()
	pattern := regexp.MustCompile("(?s)^" + want)
	eventually(t, path+" answers "+want, func() bool { return pattern.MatchString(send(t.Context(), config, "GET "+path, "")) })
}

func establish(t *testing.T, config *rest.Config, definition string) {
	t.Helper()
	converse(t, config, exchange{"PATCH " + widgetsCRD + "?fieldManager=test" + asApply, definition, `201.*"storedVersions":\["v1"\]`})
	if t.Failed() {
		t.FailNow()
	}
	awaitAnswer(t, config, widgetsCRD, `200.*"type":"Established","status":"True"`)
}

func startWidgets(t *testing.T) *rest.Config {
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	establish(t, config, widgetDefinition)
	return config
}

func TestCustomObjectsFollowTheirSchema(t *testing.T) {
	converse(t, startWidgets(t),
		exchange{"POST " + widgets, widget("a", `"spec":{"color":"red","stray":1},"status":{"size":9}`), `201.*"generation":1.*"spec":{"color":"red","size":1}}`},
		exchange{"POST " + widgets + "?fieldValidation=Strict", widget("b", `"spec":{"stray":1}`), "400.*unknown field.*spec.stray"},
		exchange{"POST " + widgets, widget("b", `"spec":{"size":"big"}`), "422.*spec.size"},
		exchange{"POST " + widgets, widget("b", `"spec":{"size":100}`), "422.*failed rule"},
		exchange{"PUT " + widgets + "/a", widget("a", `"spec":{}`), "422.*resourceVersion"},
		exchange{"PATCH " + widgets + "/a Content-Type=application/strategic-merge-patch+json", `{}`, "415"},
		exchange{"GET " + widgets + " Accept=application/vnd.kubernetes.protobuf", "", "406"},
		exchange{"GET " + widgets + " Accept=application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io", "", `200.*PartialObjectMetadataList.*"name":"a"`},
		exchange{"PATCH " + widgets + "/a/status" + asMerge, `{"spec":{"size":7},"status":{"size":3}}`, `200.*"generation":1.*"size":1},"status":{"size":3}`},
		exchange{"PATCH " + widgets + "/a/scale" + asMerge, `{"spec":{"replicas":4}}`, `200.*"spec":{"replicas":4},"status":{"replicas":3}`},
		exchange{"GET " + widgetsV2 + "/a", "", `200 {"apiVersion":"example.com/v2".*"generation":2.*"size":4`},
		exchange{"GET " + widgetsV2, "", `200.*"items":\[{"apiVersion":"example.com/v2"`},
		exchange{"GET " + widgets + asTable, "", `200.*"cells":\["a","red"\]`},
		exchange{"GET " + widgets + "?fieldSelector=spec.color=red", "", `200.*"name":"a"`},
		exchange{"GET " + widgets + "?fieldSelector=spec.color=blue", "", `200.*"items":\[\]`},
		exchange{"GET " + widgets + "?fieldSelector=spec.size=1", "", "400"},
		exchange{"GET /apis/example.com/v1", "", `200.*"shortNames":\["wd"\]`},

		exchange{"PATCH " + widgets + "/c?fieldManager=one" + asApply, widget("c", `"spec":{"color":"red","ports":[{"name":"x"}]}`), `201.*"size":1`},
		exchange{"PATCH " + widgetsV2 + "/c?fieldManager=two" + asApply, strings.Replace(widget("c", `"spec":{"ports":[{"name":"y"}]}`), "/v1", "/v2", 1), `200.*"ports":\[{"name":"x"},{"name":"y"}\]`},
		exchange{"PATCH " + widgets + "/c?fieldManager=two" + asApply, widget("c", `"spec":{"color":"blue"}`), "409"},
		exchange{"DELETE " + widgets, "", `200.*"name":"a".*"name":"c"`},
		exchange{"GET " + widgets + "/a", "", "404"},
	)
}

func TestAChangedDefinitionAppliesToStoredObjects(t *testing.T) {
	config := startWidgets(t)
	converse(t, config,
		exchange{"POST " + widgets, widget("a", `"spec":{}`), "201"},
		exchange{"PATCH " + widgetsCRD + " Content-Type=application/json-patch+json", `[{"op":"replace","path":"/spec/versions/1/served","value":false},
			{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/color/default","value":"green"}]`, "200"},
	)
	awaitAnswer(t, config, widgets+"?fieldSelector=spec.color=green", `200.*"color":"green"`)
	converse(t, config, exchange{"GET " + widgetsV2, "", "404"})
}

func TestDeletingADefinitionRemovesItsObjectsAndEndsItsWatches(t *testing.T) {
	config := startWidgets(t)
	var watches []io.Reader
	for _, path := range []string{widgets, widgetsV2} {
		response := must(must(rest.HTTPClientFor(config)).Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+path+"?watch=1", nil)))) //nolint:bodyclose // Closed on the next line.
		defer response.Body.Close()
		watches = append(watches, response.Body)
	}
	converse(t, config,
		exchange{"POST " + widgets, widget("a", `"spec":{}`), "201"},
		exchange{"PATCH " + widgets + "/a" + asMerge, `{"metadata":{"finalizers":["example.com/hold"]}}`, "200"},
		exchange{"DELETE " + widgetsCRD, "", "200.*customresourcecleanup"},
		exchange{"POST " + widgets, widget("b", `"spec":{}`), "403.*terminating"},
	)
	awaitAnswer(t, config, widgets+"/a", "200.*deletionTimestamp")
	converse(t, config, exchange{"PATCH " + widgets + "/a" + asMerge, `{"metadata":{"finalizers":null}}`, "200"})
	awaitAnswer(t, config, widgetsCRD, "404")
	awaitAnswer(t, config, widgets, "404")
	for i, watch := range watches {
		event := fmt.Sprintf(`","object":{"apiVersion":"example.com/v%d"`, i+1)
		if got := string(must(io.ReadAll(watch))); !strings.Contains(got, "ADDED"+event) || !strings.Contains(got, "DELETED"+event) {
			t.Errorf("the watch of v%d got %s", i+1, got)
		}
	}
	establish(t, config, strings.Replace(widgetDefinition, "Namespaced", "Cluster", 1))
	converse(t, config,
		exchange{"GET /apis/example.com/v1/widgets", "", `200.*"items":\[\]`},
		exchange{"POST /apis/example.com/v1/widgets", widget("a", `"spec":{}`), "201"},
	)
}

func TestDeletingANamespaceRemovesItsCustomObjects(t *testing.T) {
	config := startWidgets(t)
	converse(t, config,
		exchange{"POST /api/v1/namespaces", `{"metadata":{"name":"brief"}}`, "201"},
		exchange{"POST /apis/example.com/v1/namespaces/brief/widgets", widget("a", `"spec":{}`), "201"},
		exchange{"DELETE /api/v1/namespaces/brief", "", "200"},
	)
	awaitAnswer(t, config, "/api/v1/namespaces/brief", "404")
	converse(t, config, exchange{"GET /apis/example.com/v1/widgets", "", `200.*"items":\[\]`})
}

func TestDefinitionsThatCannotBeServed(t *testing.T) {
	config := startWidgets(t)
	rival := strings.ReplaceAll(widgetDefinition, "widgets", "gadgets")
	converse(t, config,
		exchange{"POST " + definitionsPath, strings.Replace(rival, `"scope"`, `"conversion":{"strategy":"Webhook"},"scope"`, 1), "422.*no conversion webhook"},
		exchange{"POST " + definitionsPath, strings.Replace(rival, `"storage":true`, `"storage":false`, 1), "422.*storage version"},
		exchange{"POST " + definitionsPath, rival, "201"},
	)
	awaitAnswer(t, config, definitionsPath+"/gadgets.example.com", `200.*"type":"NamesAccepted","status":"False"`)
	converse(t, config, exchange{"GET /apis/example.com/v1/gadgets", "", "404"}, exchange{"DELETE " + widgetsCRD, "", "200"})
	awaitAnswer(t, config, "/apis/example.com/v1/gadgets", "200")
}
