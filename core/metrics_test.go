package core_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/core"
)

func TestMetricsKeepNothingOfWhatWasDeleted(t *testing.T) {
	const flows = "/apis/flowcontrol.apiserver.k8s.io/v1/"
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	created := [][2]string{
		{"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/doomeds.example.com", `"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",
			"spec":{"group":"example.com","scope":"Cluster","names":{"kind":"Doomed","plural":"doomeds"},
			"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}`},
		{flows + "prioritylevelconfigurations/doomed-level", `"apiVersion":"flowcontrol.apiserver.k8s.io/v1","kind":"PriorityLevelConfiguration",
			"spec":{"type":"Limited","limited":{"limitResponse":{"type":"Reject"}}}`},
		{flows + "flowschemas/doomed-schema", `"apiVersion":"flowcontrol.apiserver.k8s.io/v1","kind":"FlowSchema",
			"spec":{"priorityLevelConfiguration":{"name":"doomed-level"},"rules":[{"subjects":[{"kind":"User","user":{"name":"cpload"}}],
			"resourceRules":[{"verbs":["*"],"apiGroups":["example.com"],"resources":["*"],"clusterScope":true}]}]}`},
		{"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/w", `"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingWebhookConfiguration",
			"webhooks":[{"name":"doomed.hook.test","failurePolicy":"Ignore","sideEffects":"None","admissionReviewVersions":["v1"],"clientConfig":{"url":"` + config.Host + `"},
			"rules":[{"operations":["CREATE"],"apiGroups":["example.com"],"apiVersions":["*"],"resources":["*"]}]}]`},
	}
	for _, c := range created {
		converse(t, config, exchange{"PATCH " + c[0] + "?fieldManager=test" + asApply, `{"metadata":{"name":"` + path.Base(c[0]) + `"},` + c[1] + `}`, "201"})
	}
	eventually(t, "each has a series", func() bool {
		send(t.Context(), config, "POST /apis/example.com/v1/doomeds", `{"apiVersion":"example.com/v1","kind":"Doomed","metadata":{"generateName":"d"}}`)
		metrics := send(t.Context(), config, "GET /metrics", "")
		return !slices.ContainsFunc([]string{`resource="doomeds",scope`, `flow_schema="doomed-schema"`, `name="doomed.hook.test"`},
			func(label string) bool { return !strings.Contains(metrics, label) })
	})
	// This watch outlives the definition.
	watched := make(chan string)
	go func() { watched <- send(t.Context(), config, "GET /apis/example.com/v1/doomeds?watch=1", "") }()
	eventually(t, "the watch is open", func() bool {
		return strings.Contains(send(t.Context(), config, "GET /metrics", ""), `resource="doomeds",scope="cluster",subresource="",verb="WATCH"`)
	})
	for _, c := range created {
		converse(t, config, exchange{"DELETE " + c[0], "", "200"})
	}
	<-watched
	converse(t, config, exchange{"POST " + defaultMaps, named("next-write"), "201"})
	eventually(t, "no series is left", func() bool { return !strings.Contains(send(t.Context(), config, "GET /metrics", ""), "doomed") })
}
