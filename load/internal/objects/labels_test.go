package objects

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
)

func inShop(s *Spec) { s.Namespace = "shop" }

func TestWhichKeysAreRenamed(t *testing.T) {
	const (
		written = `{"metadata":{"labels":{"app":"web","a.b/c":"d"},"annotations":{"note":"x"}}}`
		copied  = `{"metadata":{"uid":"1","labels":{"app":"web","a.b/c":"d","cpload/bucket":"3"},"annotations":{"note":"x"}}}`
		queued  = `{"metadata":{"labels":{"app":"web","kueue.x-k8s.io/queue-name":"q"}}}`
		pods    = `{"metadata":{"labels":{"tier":"a"}},"spec":{"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}}}}}`
	)
	for _, c := range []struct {
		what, resource, kind, template string
		change                         func(*Spec)
		want                           string
	}{
		{"a written template, in the run's namespaces", "pods", "Pod", written, nil, ""},
		{"a written pod, in the user's", "pods", "Pod", written, inShop, "a.b/c app"},
		{"a written revision, in the user's", "controllerrevisions.apps", "ControllerRevision", written, inShop, "a.b/c app"},
		{"a written ConfigMap, in the user's", "configmaps", "ConfigMap", written, inShop, ""},
		{"a written workload's pods, in the user's", "deployments.apps", "Deployment", pods, inShop, "app"},
		{"a copy of any kind, anywhere", "widgets.example.com", "Widget", copied, nil, "a.b/c app note"},
		{"a copy with a key to keep", "secrets", "Secret", copied, func(s *Spec) { s.KeepKeys = []string{"app", "note"} }, "a.b/c"},
		{"a queue", "jobs.batch", "Job", queued, nil, kube.QueueKey},
		{"a queue that is allowed", "jobs.batch", "Job", queued, func(s *Spec) { s.AllowUnsafe = true }, ""},
	} {
		spec := designed(t, c.resource, c.kind, c.template, c.change)
		check.Equal(t, c.what, strings.Join(spec.RenamedKeys(), " "), c.want)
		for _, key := range spec.RenamedKeys() {
			if sample := string(spec.Sample()); strings.Contains(sample, `"`+key+`"`) || !strings.Contains(sample, `"`+Renamed(key)+`"`) {
				t.Errorf("%s: %s is not renamed throughout %s", c.what, key, sample)
			}
		}
	}
}

func TestAProfilesSelectorsAndPatchesFollowRenamedKeys(t *testing.T) {
	spec := designed(t, "pods", "Pod", `{"metadata":{"labels":{"app":"web","a.b/c":"d"}}}`, inShop)
	check.Equal(t, "selector", spec.blueprint.renames.inSelector("app in (app),!a.b/c,other=app"), "!a.b.renamed.cpload/c,renamed.cpload/app in (app),other=app")
	for kind, body := range map[profiles.PatchType]profiles.Body{
		profiles.MergePatch: `{"metadata":{"labels":{"a.b/c":"new","added":"x"}}}`,
		profiles.JSONPatch:  `[{"op":"replace","path":"/metadata/labels/a.b~1c","value":"new"},{"op":"add","path":"/metadata/labels/added","value":"x"}]`,
	} {
		forms, err := spec.Forms([]profiles.Request{{Verb: profiles.Patch, PatchType: kind, Body: body}})
		check.Must(t, err)
		patched := gjson.GetBytes(forms[1], "metadata.labels").Map()
		check.Equal(t, string(kind), [3]string{patched["a.b/c"].Str, patched["a.b.renamed.cpload/c"].Str, patched["added"].Str}, [3]string{"", "new", "x"})
	}
}
