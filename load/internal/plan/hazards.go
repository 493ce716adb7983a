package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
)

// allow refuses hazards or, with --allow-unsafe, puts them in the plan.
func (p *Plan) allow(hazards []string) error {
	if len(hazards) > 0 && !p.AllowUnsafe {
		return fmt.Errorf("this profile could harm the cluster:\n  %s\nchange it, or pass --allow-unsafe if you mean it", strings.Join(hazards, "\n  "))
	}
	for _, hazard := range hazards {
		if p.onCluster() {
			what, _, _ := strings.Cut(hazard, "; ") // the rest is advice on how to avoid it
			p.note("unsafe", "--allow-unsafe permits %s", what)
		}
	}
	return nil
}

// onCluster reports whether it falls to this plan to look at what else is on the server.
// The core in this process has nothing, and a hosted shard's host has looked.
func (p *Plan) onCluster() bool { return !p.SharedProcess && !p.Hosted() }

func about(set *objects.Spec) string { return fmt.Sprintf("objects %q (%s)", set.Name, set.Type) }

// checkHazards judges the profile by itself.
func (p *Plan) checkHazards(context.Context, *kube.Client) error {
	var hazards []string
	for _, set := range p.generated() {
		forms, err := p.formsOf(set)
		var reason string
		if errors.Is(err, objects.ErrUnjudged) {
			reason = err.Error()
		} else if err != nil {
			return unfitSet(set, err)
		}
		if set.States = forms; set.AsNodes || set.Nodes > 0 { // node agents' objects are our own design
			continue
		}
		reason = cmp.Or(reason, set.StatusHazard())
		for i, form := range forms {
			if reason == "" {
				if reason = hazardOf(set, form); reason != "" && i > 0 {
					reason = "once it has been filled in and patched, " + reason
				}
			}
		}
		if reason != "" {
			hazards = append(hazards, about(set)+": "+reason)
		}
	}
	for _, get := range p.pathGets() {
		if reason := get.hazard(); reason != "" {
			hazards = append(hazards, fmt.Sprintf("a get of %s: %s", get.path, reason))
		}
	}
	p.noteRenames()
	return p.allow(hazards)
}

func hazardOf(set *objects.Spec, form []byte) string {
	if reason := kube.Hazard(set.Type, form); reason != "" || set.Namespace == "" {
		return reason
	}
	return kube.NeighbourHazard(set.Type, form)
}

func (p *Plan) noteRenames() {
	var sets, keys []string
	for _, set := range p.generated() {
		if renamed := set.RenamedKeys(); len(renamed) > 0 {
			sets, keys = append(sets, strconv.Quote(set.Name)), append(keys, renamed...)
		}
	}
	if keys = slices.Compact(slices.Sorted(slices.Values(keys))); len(keys) > 0 {
		p.note("keys-renamed", "so that nothing of yours selects the objects %s, these labels and annotations are renamed: %s. For one, %s becomes %s; list a key under keepKeys to keep it",
			few(sets), few(keys), keys[0], objects.Renamed(keys[0]))
	}
}

// checkAdmitted judges an object as the server would store it, since a webhook may undo what made it harmless.
// Finalizers and the inside of a custom resource are left out: a controller that adds those knows why.
func checkAdmitted(set *objects.Spec, stored []byte) (hazards []string) {
	if !set.Type.BuiltIn() || set.Nodes > 0 || kube.Hazard(set.Type, set.Sample()) != "" {
		return nil
	}
	stored, err := sjson.DeleteBytes(stored, "metadata.finalizers")
	if reason := kube.Hazard(set.Type, stored); err == nil && reason != "" {
		what, _, _ := strings.Cut(reason, "; ")
		return []string{about(set) + ": once the cluster's admission has changed it, " + what}
	}
	return nil
}

func few(names []string) string { return figure.Some(names, 5) }
