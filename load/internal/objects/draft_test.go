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
	const (
		plain  = `{"spec":{"nodeName":"worker","containers":[{"name":"c"}]}}`
		stored = `{"metadata":{"uid":"1"},`
	)
	awaited := func(s *Spec) { s.Await = []profiles.Await{{For: "condition=Ready"}} }
	held := func(s *Spec) { s.RolloutsHeld = true }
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
		{"pods", "Pod", plain, nil, "[spec.schedulingGates.#.name,spec.nodeName]", `[["cpload/never"]]`},
		{"pods", "Pod", plain, allowed, "[spec.schedulingGates,spec.nodeName]", `["worker"]`},
		{"pods", "Pod", plain, awaited, "spec.schedulingGates", ""},
		{"pods", "Pod", stored + `"spec":{"nodeName":"worker","priority":0,"ephemeralContainers":[{}]}}`, allowed, "spec", `{}`},
		{"pods", "Pod", `{"metadata":{"uid":"1","finalizers":["batch.kubernetes.io/job-tracking","example.com/hold"]}}`, nil,
			"metadata.finalizers", `["example.com/hold"]`},
		{"services", "Service", stored + `"spec":{"clusterIP":"10.0.0.7","clusterIPs":["10.0.0.7"],"healthCheckNodePort":30001,` +
			`"externalIPs":["192.0.2.1"],"ports":[{"port":80,"nodePort":30002}]}}`, allowed, "spec", `{"ports":[{"port":80}]}`},
		{"services", "Service", stored + `"spec":{"clusterIP":"None"}}`, nil, "spec", `{"clusterIP":"None"}`},
		{"services", "Service", `{"spec":{"ports":[{"nodePort":30002}]}}`, allowed, "spec.ports.0.nodePort", "30002"},
		{"persistentvolumeclaims", "PersistentVolumeClaim", stored + `"spec":{"volumeName":"pv-1"}}`, allowed, "spec", `{}`},
		{"persistentvolumes", "PersistentVolume", stored + `"spec":{"claimRef":{"name":"data","uid":"2"},"persistentVolumeReclaimPolicy":"Delete"}}`,
			allowed, "spec", `{"persistentVolumeReclaimPolicy":"Retain","claimRef":{"namespace":"cpload","name":"cpload"}}`},
		{"nodes", "Node", stored + `"spec":{"podCIDR":"10.1.0.0/24","providerID":"cloud://1"}}`, allowed, "spec", `{}`},
		{"configmaps", "ConfigMap", `{"metadata":{"lables":{"a":"b"},"generation":2}}`, nil, "metadata.[lables,generation]", `[{"a":"b"}]`},
		{"deployments.apps", "Deployment", "", held, "spec.paused", "true"},
		{"daemonsets.apps", "DaemonSet", "", held, "spec.revisionHistoryLimit", "0"},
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

func TestWhichWritesRollOut(t *testing.T) {
	const varying = `{"spec":{"template":{"metadata":{"annotations":{"rev":"r$(write.number)"}}}}}`
	patch := func(body profiles.Body) profiles.Request {
		return profiles.Request{Verb: profiles.Patch, PatchType: profiles.MergePatch, Body: body}
	}
	for name, c := range map[string]struct {
		template string
		request  profiles.Request
		want     bool
	}{
		"a patch of the pod template":     {"", patch(varying), true},
		"a patch of the stamp alone":      {"", patch(""), false},
		"a patch of something else":       {"", patch(`{"spec":{"minReadySeconds":"$(write.number)"}}`), false},
		"a dry run":                       {"", profiles.Request{Verb: profiles.Patch, Body: varying, DryRun: true}, false},
		"an apply of a fixed template":    {"", profiles.Request{Verb: profiles.Apply}, false},
		"an apply of one that varies":     {varying, profiles.Request{Verb: profiles.Apply}, true},
		"an update, which sends it again": {varying, profiles.Request{Verb: profiles.Update}, false},
	} {
		check.Equal(t, name, designed(t, "deployments.apps", "Deployment", c.template, nil).RollsOut([]profiles.Request{c.request}), c.want)
	}
}
