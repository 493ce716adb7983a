package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
)

const budgets = "poddisruptionbudgets.policy"

// selectedBy has, for each resource that Kubernetes itself finds by label, those whose spec.selector finds it.
var selectedBy = map[string][]string{
	kube.Pods.String():                {"replicasets.apps", "replicationcontrollers", "daemonsets.apps", "jobs.batch", "services", budgets},
	kube.ReplicaSets.String():         {"deployments.apps"},
	kube.ControllerRevisions.String(): {"statefulsets.apps", "daemonsets.apps"},
}

// selecting is an object with a selector.
type selecting struct {
	Metadata struct{ Name string }
	Spec     struct{ Selector json.RawMessage }
}

// selects reads the selector as its kind does. Those of the core group are plain maps, and select nothing when they are empty.
func (s selecting) selects(r kube.Resource, set labels.Set) bool {
	if r.Group == "" {
		var wanted labels.Set
		return json.Unmarshal(s.Spec.Selector, &wanted) == nil && len(wanted) > 0 && wanted.AsSelector().Matches(set)
	}
	var written *metav1.LabelSelector
	if json.Unmarshal(s.Spec.Selector, &written) != nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	return err == nil && selector.Matches(set)
}

// checkSelectors looks in the user's namespace for what would select the run's objects in spite of their renamed
// labels: by a label that was kept or that a patch adds, or by one that they lack.
func (p *Plan) checkSelectors(ctx context.Context, c *kube.Client) error {
	var hazards []string
	for _, set := range p.generated() {
		if set.Namespace == "" || !p.onCluster() {
			continue
		}
		var unread []string
		states := p.labelsOf(set)
		for _, name := range selectedBy[set.Type.String()] {
			r, served := p.catalog.Find(func(r kube.Resource) bool { return r.String() == name })
			if !served {
				continue
			}
			all, err := kube.Items[selecting](ctx, c, r.In(set.Namespace), "")
			if err != nil && !apierrors.IsNotFound(err) {
				unread = append(unread, name)
			}
			for _, s := range all {
				switch {
				case !slices.ContainsFunc(states, func(state labels.Set) bool { return s.selects(r, state) }):
				case name == budgets && s.selects(r, nil): // no label could avoid it, and a pod that never was ready allows no disruption
					p.note("selected", "the disruption budget %s selects every new pod, and so will count %s among its own", s.Metadata.Name, about(set))
				default:
					hazards = append(hazards, fmt.Sprintf("%s: the %s %s would select them as its own; change their labels, or leave out -n", about(set), r.Kind, s.Metadata.Name))
				}
			}
		}
		if keys := foreignKeys(states); len(unread) > 0 && len(keys) > 0 {
			hazards = append(hazards, fmt.Sprintf("%s: %s could not be listed, and one may select them by %s; remove those labels from keepKeys and from patches", about(set), few(unread), few(keys)))
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return p.allow(hazards)
}

// labelsOf returns each set of labels that the objects can have.
func (p *Plan) labelsOf(set *objects.Spec) (states []labels.Set) {
	for _, form := range append([][]byte{p.admitted[set]}, set.States...) {
		var state labels.Set
		if json.Unmarshal([]byte(gjson.GetBytes(form, "metadata.labels").Raw), &state) == nil {
			states = append(states, state)
		}
	}
	return states
}

func foreignKeys(states []labels.Set) (keys []string) {
	for _, state := range states {
		keys = slices.AppendSeq(keys, maps.Keys(state))
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return strings.Contains(key, "cpload/") })
}
