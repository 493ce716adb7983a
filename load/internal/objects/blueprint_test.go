package objects

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/profiles"
)

func designed(t *testing.T, name, kind, template string, change func(*Spec)) *Spec {
	t.Helper()
	plural, group, _ := strings.Cut(name, ".")
	spec := &Spec{
		ObjectSet: profiles.ObjectSet{Template: profiles.Manifest(template), Size: 100, Count: 1},
		Type:      kube.Known(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, plural, true),
	}
	if change != nil {
		change(spec)
	}
	if err := spec.Design(1); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return spec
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

		{"pods", "Pod", `{"spec":{"containers":[{"name":"c"}]}}`, false},
		{"pods", "Pod", `{"spec":{` + gate + `,"nodeName":"worker"}}`, false},
		{"pods", "Pod", `{"spec":{` + gate + `,"volumes":[{"name":"a"},{"name":"v","ephemeral":{}}]}}`, true},
		{"deployments.apps", "Deployment", `{"spec":{}}`, true},
		{"daemonsets.apps", "DaemonSet", `{"spec":{}}`, true},
		{"jobs.batch", "Job", `{"spec":{"suspend":false}}`, true},
		{"services", "Service", `{"spec":{"type":"LoadBalancer"}}`, true},
		{"services", "Service", `{"spec":{"ports":[{"port":80}]}}`, true},
		{"jobs.batch", "Job", `{"spec":{"suspend":true,"manualSelector":true}}`, true},
		{"jobs.batch", "Job", `{"spec":{"suspend":true,"managedBy":"example.com/queue"}}`, true},
		{"namespaces", "Namespace", `{"spec":{"finalizers":["kubernetes"]}}`, false},
		{"namespaces", "Namespace", `{"spec":{"finalizers":["kubernetes","example.com/hold"]}}`, true},
		{"endpointslices.discovery.k8s.io", "EndpointSlice", `{"metadata":{"labels":{"kubernetes.io/service-name":"web"}}}`, true},
		{"endpointslices.discovery.k8s.io", "EndpointSlice", `{"metadata":{"labels":{"multicluster.kubernetes.io/service-name":"web"}}}`, true},
		{"secrets", "Secret", `{"type":"kubernetes.io/service-account-token"}`, true},
		{"configmaps", "ConfigMap", `{"metadata":{"finalizers":["example.com/hold"]}}`, true},
		{"persistentvolumeclaims", "PersistentVolumeClaim", "", true},
		{"networkpolicies.networking.k8s.io", "NetworkPolicy", "", true},
		{"gateways.gateway.networking.k8s.io", "Gateway", "", true},
		{"nodes", "Node", "", true},
		{"roles.rbac.authorization.k8s.io", "Role", "", true},
		{"flowschemas.flowcontrol.apiserver.k8s.io", "FlowSchema", "", true},
		{"customresourcedefinitions.apiextensions.k8s.io", "CustomResourceDefinition", `{"spec":{"group":"example.com"}}`, true},
		{"rollouts.example.com", "Rollout", `{"spec":{"steps":[{"pod":{"containers":[]}}]}}`, true},
		{"workflows.example.com", "Workflow", `{"spec":{"templates":[{"container":{"command":["echo"]}}]}}`, true},
		{"workflows.example.com", "Workflow", `{"spec":{"parameters":[{"name":"image","value":"busybox"}]}}`, true},
		{"clusters.example.com", "Cluster", `{"spec":{"imageName":"postgres:17"}}`, true},
		{"charts.example.com", "Chart", `{"spec":{"values":"replicas: 1\nimage: busybox"}}`, true},
		{"backups.example.com", "Backup", `{"metadata":{"labels":{"image":"x"}},"spec":{"container":"blobs","imagePullPolicy":"Never"}}`, false},
	} {
		spec := designed(t, c.resource, c.kind, c.template, nil)
		if reason := kube.Hazard(spec.Type, spec.Sample()); (reason != "") != c.harmful {
			t.Errorf("%s %s: got %q, want harmful=%v", c.resource, c.template, reason, c.harmful)
		}
	}
}

func TestAPastedWorkloadCannotClaimAnythingOfItsSource(t *testing.T) {
	spec := designed(t, "replicasets.apps", "ReplicaSet", `{"metadata":{"name":"web","namespace":"prod","uid":"1",`+
		`"ownerReferences":[{"name":"web"}],"labels":{"cpload/run-id":"other"}},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}}}}`, nil)
	object := gjson.ParseBytes(NewSet(spec, "id", []string{"scratch"}, shard.Whole).Manifest(Object{}, Stamp{}))
	check.Equal(t, "identity", object.Get(`[metadata.name,metadata.namespace,metadata.uid,metadata.ownerReferences]`).Raw, `["cpload-id-0-0","scratch"]`)
	check.Equal(t, "label", object.Get("metadata.labels."+kube.RunIDLabel).Str, "id")
	check.Equal(t, "selector", object.Get("spec.selector.matchLabels").Raw, `{"renamed.cpload/app":"web","cpload/owner":"cpload-id-0-0"}`)
}

func TestACustomResourceThatReachesOthersIsAHazard(t *testing.T) {
	global := designed(t, "rules.example.com", "Rule", "", func(s *Spec) { s.Type.Namespaced = false })
	check.Equal(t, "cluster-scoped", strings.Contains(kube.Hazard(global.Type, global.Sample()), "cluster-scoped"), true)
	for _, c := range []struct {
		kind, template string
		harmful        bool
	}{
		{"AuthorizationPolicy", `{"spec":{}}`, true},
		{"Chaos", `{"spec":{"targets":[{"podSelector":{}}]}}`, true},
		{"Database", `{"spec":{"nodeSelector":{"disk":"ssd"}}}`, false},
	} {
		spec := designed(t, "things.example.com", c.kind, c.template, nil)
		check.Equal(t, c.kind, kube.NeighbourHazard(spec.Type, spec.Sample()) != "", c.harmful)
	}
}
