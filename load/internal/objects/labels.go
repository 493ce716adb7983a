package objects

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Controllers, Services and disruption budgets find their objects by label, and many operators by
// annotation. So the keys of a template that could belong to something of the user's are renamed.
// The profile's own selectors and patches are renamed alike, and so go on working as written.

// renamedDomain ends the prefix of a renamed key.
const renamedDomain = "renamed.cpload"

const (
	labelsPath      = "metadata.labels"
	annotationsPath = "metadata.annotations"
)

// requiredKeys are those without which the server refuses some objects.
var requiredKeys = []string{"kubernetes.io/service-account.name", "api-approved.kubernetes.io"}

// podLabelPaths has the maps in a kind whose keys are labels of pods, or of what controllers adopt as they do pods.
var podLabelPaths = map[string][]string{
	"pods":                     {labelsPath},
	"controllerrevisions.apps": {labelsPath},
	"replicasets.apps":         {labelsPath, "spec.template.metadata.labels", "spec.selector.matchLabels"},
	"replicationcontrollers":   {labelsPath, "spec.template.metadata.labels", "spec.selector"},
	"deployments.apps":         {"spec.template.metadata.labels", "spec.selector.matchLabels"},
	"statefulsets.apps":        {"spec.template.metadata.labels", "spec.selector.matchLabels"},
	"daemonsets.apps":          {"spec.template.metadata.labels", "spec.selector.matchLabels"},
	"jobs.batch":               {"spec.template.metadata.labels", "spec.selector.matchLabels"},
	"cronjobs.batch":           {"spec.jobTemplate.spec.template.metadata.labels"},
	"services":                 {"spec.selector"},
}

// Renamed returns what a key is called once it has been renamed.
func Renamed(key string) string {
	if prefix, name, has := strings.Cut(key, "/"); has {
		return prefix + "." + renamedDomain + "/" + name
	}
	return renamedDomain + "/" + key
}

// renames holds the keys that have been renamed, by the path of their map.
type renames map[string][]string

// RenamedKeys returns, sorted, the keys of the template that its objects have under another name.
func (s *Spec) RenamedKeys() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(s.blueprint.renames))...))))
}

// rename acts on all the labels and annotations of a copy, since whatever selects the original would select it.
// In a namespace that others use, it also acts on the labels of pods.
func (s *Spec) rename(d *draft, copied bool) renames {
	var paths []string
	if copied || s.Namespace != "" {
		paths = podLabelPaths[s.Type.String()]
	}
	if copied {
		paths = append([]string{labelsPath, annotationsPath}, paths...)
	}
	foreign := func(key string) bool {
		ours := strings.HasPrefix(key, "cpload/") || strings.Contains(key, ".cpload/")
		return !ours && !slices.Contains(s.KeepKeys, key) && !slices.Contains(requiredKeys, key)
	}
	done := renames{}
	for _, path := range paths {
		done[path] = append(done[path], d.renameKeys(path, foreign)...)
		if selector, is := strings.CutSuffix(path, ".matchLabels"); is {
			for i, expression := range d.get(selector + ".matchExpressions").Array() {
				if key := expression.Get("key").Str; foreign(key) {
					d.put(index(selector+".matchExpressions", i)+".key", Renamed(key))
				}
			}
		}
	}
	if !s.AllowUnsafe {
		for _, path := range []string{labelsPath, annotationsPath} {
			done[path] = append(done[path], d.renameKeys(path, func(key string) bool { return key == kube.QueueKey && foreign(key) })...)
		}
	}
	return done
}

// renameKeys returns those that it has renamed in the map at a path.
func (d *draft) renameKeys(path string, chosen func(key string) bool) (keys []string) {
	var entries []string
	d.get(path).ForEach(func(key, value gjson.Result) bool {
		name := key.Str
		if key.Type == gjson.String && chosen(name) {
			keys, name = append(keys, name), Renamed(name)
		}
		entries = append(entries, string(quote(name))+":"+value.Raw)
		return true
	})
	if len(keys) > 0 {
		d.putJSON(path, "{"+strings.Join(entries, ",")+"}")
	}
	return keys
}

// inSelector renames the keys of a valid label selector as the objects' were.
func (r renames) inSelector(selector string) string {
	requirements, err := labels.ParseToRequirements(selector)
	if err != nil || len(r[labelsPath]) == 0 {
		return selector
	}
	terms := make([]string, len(requirements))
	for i, requirement := range requirements {
		if terms[i] = requirement.String(); slices.Contains(r[labelsPath], requirement.Key()) {
			terms[i] = strings.Replace(terms[i], requirement.Key(), Renamed(requirement.Key()), 1) // the key comes first
		}
	}
	return strings.Join(terms, ",")
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// inPatch renames the keys that a patch's body writes as the objects' were.
func (r renames) inPatch(body string, kind profiles.PatchType) string {
	d := &draft{json: []byte(body)}
	for path, keys := range r {
		if kind != profiles.JSONPatch {
			d.renameKeys(path, func(key string) bool { return slices.Contains(keys, key) })
			continue
		}
		pointer := "/" + strings.ReplaceAll(path, ".", "/")
		for i, operation := range gjson.Parse(body).Array() {
			if operation.Get("path").Str == pointer {
				d.renameKeys(index("", i)+".value", func(key string) bool { return slices.Contains(keys, key) })
			}
			for _, key := range keys {
				for _, field := range []string{"path", "from"} {
					if operation.Get(field).Str == pointer+"/"+pointerEscapes.Replace(key) {
						d.put(index("", i)+"."+field, pointer+"/"+pointerEscapes.Replace(Renamed(key)))
					}
				}
			}
		}
	}
	return string(d.json)
}
