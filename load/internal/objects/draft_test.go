package objects

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestWhatIsChangedInEachKind(t *testing.T) {
	const gated = `{"spec":{"schedulingGates":[{"name":"theirs"}],"containers":[{"name":"c","resources":{"requests":{"cpu":"1"}}}]}}`
	allowed := func(s *Spec) { s.AllowUnsafe = true }
	floor := func(s *Spec) { s.Least = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m")} }
	for _, c := range []struct {
		resource, kind, template string
		change                   func(*Spec)
		path, want               string
	}{
		{"pods", "Pod", "", nil, "spec.containers.0.resources.requests", `{"cpu":"1m","memory":"1Mi"}`},
		{"pods", "Pod", "", floor, "spec.containers.0.resources.limits", `{"cpu":"50m","memory":"1Mi"}`},
		{"pods", "Pod", gated, nil, "spec.containers.0.resources.requests", `{"cpu":"1","memory":"1Mi"}`},
		{"pods", "Pod", gated, nil, "spec.schedulingGates.#.name", `["theirs","cpload/never"]`},
		{"pods", "Pod", gated, allowed, "[spec.schedulingGates.#.name,spec.containers.0.resources]", `[["theirs"],{"requests":{"cpu":"1"}}]`},
		{"jobs.batch", "Job", `{"spec":{"parallelism":5,"selector":{}}}`, nil, "spec", `{"parallelism":0}`},
		{"jobs.batch", "Job", `{"spec":{"parallelism":5}}`, allowed, "spec", `{"parallelism":5}`},
		{"cronjobs.batch", "CronJob", "", nil, "spec.jobTemplate.spec.parallelism", "0"},
		{"events", "Event", `{"metadata":{"uid":"1"},"involvedObject":{"name":"web","uid":"2"}}`, nil, "involvedObject", `{"name":"cpload","namespace":"default"}`},
		{"services", "Service", `{"spec":{"selector":{"app":"web"}}}`, inShop, "spec.selector", `{"renamed.cpload/app":"web"}`},
	} {
		check.Equal(t, c.resource+" "+c.template, gjson.GetBytes(designed(t, c.resource, c.kind, c.template, c.change).Sample(), c.path).Raw, c.want)
	}
}

func TestOnlyADaemonSetHasANodeSelector(t *testing.T) {
	for name, kind := range map[string]string{
		"pods": "Pod", "podtemplates": "PodTemplate", "deployments.apps": "Deployment", "statefulsets.apps": "StatefulSet",
		"daemonsets.apps": "DaemonSet", "jobs.batch": "Job", "cronjobs.batch": "CronJob",
	} {
		check.Equal(t, name, strings.Contains(string(designed(t, name, kind, "", nil).Sample()), "nodeSelector"), kind == "DaemonSet")
	}
}

func TestADefinitionIsNamedAfterItsGroup(t *testing.T) {
	spec := designed(t, definitions, "CustomResourceDefinition", `{"spec":{"group":"g$(object.index).test","names":{"plural":"widgets","shortNames":["w"]}}}`, nil)
	set, o := NewSet(spec, "id", []string{""}, shard.Whole), Object{N: 7, Pooled: true}
	check.Equal(t, "names", gjson.GetBytes(set.Manifest(o, Stamp{}), "[metadata.name,spec.group,spec.names]").Raw,
		`["cpload-id-0-p7.g7.test","g7.test",{"plural":"cpload-id-0-p7","kind":"cpload-id-0-p7"}]`)
	parsed, ours := set.Parse(set.NameOf(o))
	check.Equal(t, "parsed", parsed == o && ours, true)
}

func TestAPatchCannotUndoWhatMakesAnObjectHarmless(t *testing.T) {
	for _, c := range []struct {
		resource, kind, template string
		subresource              profiles.Subresource
		body                     profiles.Body
	}{
		{"deployments.apps", "Deployment", "", profiles.Scale, `{"spec":{"replicas":"$(write.number)"}}`},
		{"jobs.batch", "Job", "", "", `{"spec":{"suspend":false}}`},
		{"jobs.batch", "Job", "", "", `{"metadata":{"labels":{"kueue.x-k8s.io/queue-name":"q"}}}`},
		{"pods", "Pod", `{"spec":{"schedulingGates":[{"name":"theirs"}]}}`, "", `{"spec":{"schedulingGates":[{"name":"theirs"}]}}`},
		{"pods", "Pod", "", profiles.Status, `{"status":{"conditions":[{"type":"PodScheduled","reason":"Unschedulable"}]}}`},
		{"configmaps", "ConfigMap", "", "", `{"metadata":{"finalizers":["example.com/hold"]}}`},
	} {
		spec := designed(t, c.resource, c.kind, c.template, nil)
		forms, err := spec.Forms([]profiles.Request{{Verb: profiles.Patch, PatchType: profiles.MergePatch, Subresource: c.subresource, Body: c.body}})
		check.Must(t, err)
		if before, after := kube.Hazard(spec.Type, forms[0]), kube.Hazard(spec.Type, forms[len(forms)-1]); before != "" || after == "" {
			t.Errorf("%s %s: the hazard is %q before and %q after", c.resource, c.body, before, after)
		}
	}
}
