package objects

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
)

// draft is a template that is being made into the run's own. After an error, changes do nothing.
type draft struct {
	json []byte
	err  error
}

func (d *draft) get(path string) gjson.Result { return gjson.GetBytes(d.json, path) }

func (d *draft) put(path, value string) { d.putJSON(path, string(quote(value))) }

func (d *draft) putJSON(path, value string) {
	if d.err == nil {
		d.json, d.err = sjson.SetRawBytes(d.json, path, []byte(value))
	}
}

func (d *draft) remove(paths ...string) {
	for _, path := range paths {
		if d.err == nil {
			d.json, d.err = sjson.DeleteBytes(d.json, path)
		}
	}
}

// index returns the path of a list's item.
func index(list string, i int) string { return strings.TrimPrefix(list+"."+strconv.Itoa(i), ".") }

var metadataFields = []string{
	"name", "generateName", "namespace", "selfLink", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "labels", "annotations", "ownerReferences", "finalizers", "managedFields",
}

// draft returns the template, made harmless where it can be, with the run's own marks as variables.
func (s *Spec) draft() (template []byte, renamed renames, copied bool, err error) {
	d := &draft{json: []byte(cmp.Or(string(s.Template), defaultTemplate(s.Type)))}
	if s.Shape != "" {
		s.fillOut(d)
	}
	s.referToKin(d)
	var pasted metav1.ObjectMeta
	if err := json.Unmarshal([]byte(cmp.Or(d.get("metadata").Raw, "{}")), &pasted); err != nil {
		return nil, nil, false, fmt.Errorf("metadata: %w", err)
	}
	// A copy of a stored object brings that object's identity.
	copied = pasted.UID != "" || pasted.ResourceVersion != "" || !pasted.CreationTimestamp.IsZero() || len(pasted.OwnerReferences) > 0
	meta, _ := json.Marshal(metav1.ObjectMeta{Labels: pasted.Labels, Annotations: pasted.Annotations, Finalizers: pasted.Finalizers})
	written := d.get("metadata")
	if !s.KeepStatus || s.hasStatusPath() { // otherwise it is a field like any other
		d.remove("status")
	}
	d.putJSON("metadata", string(meta))
	written.ForEach(func(key, value gjson.Result) bool {
		if key.Str != "" && !slices.Contains(metadataFields, key.Str) { // it stays, for the server to refuse
			d.putJSON("metadata."+gjson.Escape(key.Str), value.Raw)
		}
		return true
	})
	if copied {
		s.dropAllocated(d)
	}
	renamed = s.rename(d, copied)
	s.mark(d)
	s.fitKind(d, copied)
	return d.json, renamed, copied, d.err
}

func (s *Spec) mark(d *draft) {
	d.put("apiVersion", s.Type.GVK().GroupVersion().String())
	d.put("kind", s.Type.Kind)
	if s.Type.Namespaced {
		d.put("metadata.namespace", variable(ownNamespace))
	}
	if s.Type.IsReview() { // which may have no other metadata
		return
	}
	d.put("metadata.name", variable(ownName))
	d.put("metadata.labels."+kube.RunIDLabel, variable(ownRun))
	d.put("metadata.labels."+setLabel, variable(ownSet))
	d.put("metadata.labels."+bucketLabel, variable(ownBucket))
	d.put(stampPath, variable(ownStamp))
	if s.Verbs[profiles.DeleteCollection] {
		d.put("metadata.labels."+numberLabel, variable(ownNumber))
	}
	if s.Size > 0 {
		d.put(s.payloadPath(), variable(ownPayload))
	}
}

// fitKind keeps the objects of each kind to themselves.
func (s *Spec) fitKind(d *draft, copied bool) {
	switch s.Type.String() {
	case "deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps":
		// With a selector of its own, a workload can never adopt and delete someone's pods.
		d.put("spec.selector.matchLabels."+kube.OwnerLabel, variable(ownName))
		d.put("spec.template.metadata.labels."+kube.OwnerLabel, variable(ownName))
	case "replicationcontrollers":
		d.put("spec.selector."+kube.OwnerLabel, variable(ownName))
		d.put("spec.template.metadata.labels."+kube.OwnerLabel, variable(ownName))
	case "jobs.batch":
		s.fitJob(d, "spec")
	case "cronjobs.batch":
		s.fitJob(d, "spec.jobTemplate.spec")
	case "pods":
		s.fitPod(d)
	case "events":
		fitEvent(d, "involvedObject", copied)
	case "events.events.k8s.io":
		fitEvent(d, "regarding", copied)
	case definitions:
		// Two definitions in a group may share no name, and a short name or a category would answer to the user's kubectl.
		stem := string(quote(variable(ownStem)))
		d.putJSON("spec.names", `{"plural":`+stem+`,"kind":`+stem+`}`)
	}
	if s.RolloutsHeld {
		s.holdRollouts(d)
	}
	if pod, holdsPod := podPaths[s.Type.String()]; holdsPod && s.Template == "" {
		s.stateRequests(d, pod+"spec")
	}
}

func (s *Spec) fitJob(d *draft, spec string) {
	if !d.get(spec + ".manualSelector").Bool() {
		d.remove(spec + ".selector") // the server makes one for each Job
	}
	if !s.AllowUnsafe { // a queueing system may resume any suspended Job
		d.putJSON(spec+".parallelism", "0")
	}
}

func (s *Spec) fitPod(d *draft) {
	switch {
	case s.Nodes > 0: // a node that does not exist takes the place of the gate
		d.put("spec.nodeName", variable(ownNode))
		d.putJSON("spec.schedulingGates", "[]")
	case s.AllowUnsafe:
	case !d.get("spec.schedulingGates.0").Exists() && s.awaitsState(): // it is meant to run, and with a gate could only time out
	case !d.get("spec.schedulingGates.0").Exists() && d.get("spec.schedulerName").Str == kube.NoScheduler:
		d.remove("spec.nodeName")
	default:
		d.remove("spec.nodeName")
		if !d.get("spec.schedulingGates").IsArray() {
			d.putJSON("spec.schedulingGates", "[]")
		}
		if !d.get(`spec.schedulingGates.#(name=="` + kube.Never + `")`).Exists() {
			d.putJSON("spec.schedulingGates.-1", `{"name":"`+kube.Never+`"}`)
		}
		s.stateRequests(d, "spec")
	}
}

// awaitsState reports whether the objects are timed until they reach a state, as opposed to until they are gone.
func (s *Spec) awaitsState() bool {
	return slices.ContainsFunc(s.Await, func(await profiles.Await) bool {
		goal, _ := await.Goal() // the profile is valid
		return !goal.Deleted()
	})
}

func fitEvent(d *draft, subject string, copied bool) {
	d.put(subject+".namespace", variable(ownNamespace))
	if copied { // or it would show among the events of the user's object
		d.put(subject+".name", variable(ownName))
		d.remove(subject + ".uid")
	}
}

// stateRequests has containers that never run ask for next to nothing, where they ask for nothing. A quota
// counts even a gated pod, refuses one that does not say, and charges it any limit range's defaults.
func (s *Spec) stateRequests(d *draft, pod string) {
	least := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("1Mi")}
	maps.Copy(least, s.Least)
	for _, list := range []string{pod + ".containers", pod + ".initContainers"} {
		for i, container := range d.get(list).Array() {
			for _, name := range slices.Sorted(maps.Keys(least)) {
				key, amount := gjson.Escape(string(name)), least[name]
				if !container.Get("resources.requests."+key).Exists() && !container.Get("resources.limits."+key).Exists() {
					d.put(index(list, i)+".resources.requests."+key, amount.String())
					d.put(index(list, i)+".resources.limits."+key, amount.String())
				}
			}
		}
	}
}
