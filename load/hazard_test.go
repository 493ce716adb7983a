package load

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/profiles"
)

func testBlueprint(t *testing.T, name, kind, template string) *blueprint {
	t.Helper()
	plural, group, _ := strings.Cut(name, ".")
	r := resource{APIResource: metav1.APIResource{Name: plural, Group: group, Version: "v1", Kind: kind}}
	b, err := newBlueprint(profiles.ObjectSet{Template: profiles.Manifest(template), Size: 100}, r, 1)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return b
}

func TestHazards(t *testing.T) {
	const gate = `"schedulingGates":[{"name":"g"}]`
	for _, c := range []struct {
		resource, kind, template string
		harmful                  bool
	}{
		{"configmaps", "ConfigMap", "", false},
		{"pods", "Pod", "", false},
		{"deployments.apps", "Deployment", "", false},
		{"daemonsets.apps", "DaemonSet", "", false},
		{"jobs.batch", "Job", "", false},
		{"cronjobs.batch", "CronJob", "", false},
		{"services", "Service", "", false},
		{"widgets.example.com", "Widget", `{"spec":{"size":3}}`, false},
		{"pods", "Pod", `{"spec":{` + gate + `,"volumes":[{"name":"v","emptyDir":{}}]}}`, false},

		{"pods", "Pod", `{"spec":{"containers":[{"name":"c"}]}}`, true},
		{"pods", "Pod", `{"spec":{` + gate + `,"nodeName":"worker"}}`, true},
		{"pods", "Pod", `{"spec":{` + gate + `,"volumes":[{"name":"a"},{"name":"v","ephemeral":{}}]}}`, true},
		{"deployments.apps", "Deployment", `{"spec":{}}`, true},
		{"daemonsets.apps", "DaemonSet", `{"spec":{}}`, true},
		{"jobs.batch", "Job", `{"spec":{"suspend":false}}`, true},
		{"services", "Service", `{"spec":{"type":"LoadBalancer"}}`, true},
		{"services", "Service", `{"spec":{"ports":[{"port":80}]}}`, true},
		{"jobs.batch", "Job", `{"spec":{"suspend":true,"manualSelector":true}}`, true},
		{"secrets", "Secret", `{"type":"kubernetes.io/service-account-token"}`, true},
		{"configmaps", "ConfigMap", `{"metadata":{"finalizers":["example.com/hold"]}}`, true},
		{"persistentvolumeclaims", "PersistentVolumeClaim", "", true},
		{"networkpolicies.networking.k8s.io", "NetworkPolicy", "", true},
		{"gateways.gateway.networking.k8s.io", "Gateway", "", true},
		{"nodes", "Node", "", true},
		{"roles.rbac.authorization.k8s.io", "Role", "", true},
		{"flowschemas.flowcontrol.apiserver.k8s.io", "FlowSchema", "", true},
		{"customresourcedefinitions.apiextensions.k8s.io", "CustomResourceDefinition", "", true},
		{"rollouts.example.com", "Rollout", `{"spec":{"steps":[{"pod":{"containers":[]}}]}}`, true},
	} {
		b := testBlueprint(t, c.resource, c.kind, c.template)
		if reason := hazard(b.resource, b.template); (reason != "") != c.harmful {
			t.Errorf("%s %s: got %q, want harmful=%v", c.resource, c.template, reason, c.harmful)
		}
	}
}

func TestAPastedWorkloadCannotClaimAnythingOfItsSource(t *testing.T) {
	b := testBlueprint(t, "replicasets.apps", "ReplicaSet", `{"metadata":{"name":"web","namespace":"prod","uid":"1",`+
		`"ownerReferences":[{"name":"web"}],"labels":{"cpload/run-id":"other"}},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}}}}`)
	m, err := b.make("ours", "scratch", "id", 0, 0)
	equal(t, "error", err, nil)
	object := gjson.ParseBytes(m.json())
	equal(t, "identity", object.Get(`[metadata.name,metadata.namespace,metadata.uid,metadata.ownerReferences]`).Raw, `["ours","scratch"]`)
	equal(t, "label", m.meta.Labels[runIDLabel], "id")
	equal(t, "selector", object.Get("spec.selector.matchLabels").Raw, `{"app":"web","cpload/owner":"ours"}`)
}
