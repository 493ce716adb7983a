package core_test

import (
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/core"
)

const flowAPI = "/apis/flowcontrol.apiserver.k8s.io/v1/"

func inMode(mode core.FlowMode) core.Config {
	cfg := core.DefaultConfig()
	cfg.FlowControl.Mode = mode
	return cfg
}

func TestFlowSettingsThatCannotWorkAreRefused(t *testing.T) {
	for want, flow := range map[string]core.FlowControl{
		"flowControl.mode: ":                        {Mode: "fair"},
		"apf has no seats":                          {Mode: core.FlowAPF},
		"more than apf can divide":                  {Mode: core.FlowAPF, MaxRequestsInflight: 1 << 30},
		"flowControl.maxMutatingRequestsInflight: ": {Mode: core.FlowMaxInflight, MaxMutatingRequestsInflight: -1},
		"flowControl.workers: ":                     {Mode: core.FlowPriorityQueue, QueueCapacity: 1},
		"flowControl.queueCapacity: ":               {Mode: core.FlowPriorityQueue, Workers: 1},
	} {
		cfg := core.DefaultConfig()
		cfg.FlowControl = flow
		if err := cfg.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", flow, err, want)
		}
	}
}

func TestOnlyTheMandatoryFlowObjectsComeBack(t *testing.T) {
	config := startCore(t, inMode(core.FlowAPF)).RESTConfig()
	mandatory := []string{"flowschemas/exempt", "flowschemas/catch-all", "prioritylevelconfigurations/exempt", "prioritylevelconfigurations/catch-all"}
	for _, path := range append([]string{"flowschemas/probes"}, mandatory...) {
		if got := send(t.Context(), config, "DELETE "+flowAPI+path, ""); got[:3] != "200" {
			t.Fatalf("deleting %s: %s", path, got)
		}
	}
	for _, path := range mandatory {
		eventually(t, path+" is back", func() bool { return send(t.Context(), config, "GET "+flowAPI+path, "")[:3] == "200" })
	}
	if got := send(t.Context(), config, "GET "+flowAPI+"flowschemas/probes", ""); got[:3] != "404" {
		t.Errorf("a suggested FlowSchema came back: %s", got)
	}
}

func TestALevelMadeLiveLimitsOnlyItsOwnCore(t *testing.T) {
	changed, other := startCore(t, inMode(core.FlowAPF)).RESTConfig(), startCore(t, inMode(core.FlowAPF)).RESTConfig()
	for resource, body := range map[string]string{
		"prioritylevelconfigurations": `{"metadata":{"name":"jail"},"spec":{"type":"Limited",
			"limited":{"nominalConcurrencyShares":1,"limitResponse":{"type":"Reject"}}}}`,
		"flowschemas": `{"metadata":{"name":"jail"},"spec":{"priorityLevelConfiguration":{"name":"jail"},"rules":[{
			"subjects":[{"kind":"User","user":{"name":"u"}}],"nonResourceRules":[{"verbs":["*"],"nonResourceURLs":["*"]}]}]}}`,
	} {
		if got := send(t.Context(), changed, "POST "+flowAPI+resource, body); got[:3] != "201" {
			t.Fatal(got)
		}
	}
	eventually(t, "the level serves its user", func() bool {
		send(t.Context(), changed, "GET /version Impersonate-User=u", "")
		return strings.Contains(send(t.Context(), changed, "GET /metrics", ""), `dispatched_requests_total{flow_schema="jail",priority_level="jail"}`)
	})
	send(t.Context(), other, "GET /version Impersonate-User=u", "")
	got := send(t.Context(), other, "GET /metrics", "")
	if strings.Contains(got, "jail") || !strings.Contains(got, `nominal_limit_seats{priority_level="global-default"} 49`) {
		t.Errorf("the other core's metrics: %s", got)
	}
}
