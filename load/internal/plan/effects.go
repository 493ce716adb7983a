package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// manyOthers is how many objects of other people's make a list cost noticeably more. An empty cluster has a few.
const manyOthers = 25

// noteEffects says what the load sets off beyond its own requests.
func (p *Plan) noteEffects(ctx context.Context, c *kube.Client) error {
	makesNamespaces := p.Namespaces > 0 && p.Reuse == ""
	var answered []string
	for _, set := range p.generated() {
		if set.Type.Custom() {
			p.note("custom-resource", "an operator of %s will take the objects that this run makes for real ones, and may run pods, provision resources or change other objects for each", set.Type)
		}
		if set.Pool > 0 && set.NamesOthers() {
			p.note("shared-counterparts", "the objects of %q that are made under load get no new counterpart: $(sets.NAME.name) names one that set-up made, "+
				"so several may share it; raise that set's count to spread them", set.Name)
		}
		if !p.onCluster() {
			continue
		}
		if set.Type.Answered() && !slices.Contains(answered, set.Type.String()) {
			answered = append(answered, set.Type.String())
		}
		makesNamespaces = makesNamespaces || set.Type.Is(kube.Namespaces)
		p.noteRollouts(set)
		p.noteScans(ctx, c, set)
	}
	if len(answered) > 0 {
		p.note("controllers-answer", "a cluster's controllers answer writes to %s with requests of their own, such as status updates, which add to the load and are in no count here", strings.Join(answered, ", "))
	}
	if makesNamespaces && len(p.silent) > 0 {
		p.note("namespaces-stay", "%s does not answer discovery, and until it does no deleted namespace goes away, so the run's will stay Terminating; pass -n to use an existing one", few(p.silent))
	}
	return ctx.Err()
}

// markControlled finds the sets whose objects a scheduler, a kubelet or an operator may change.
func (p *Plan) markControlled(ctx context.Context, c *kube.Client) error {
	hasControllers := true
	if p.SharedProcess { // only stand-in nodes can act on such a core's objects
		nodes, err := c.Count(ctx, kube.Nodes.In(""))
		hasControllers = err != nil || nodes > 0
	}
	for _, set := range p.generated() {
		set.Controlled = hasControllers && (p.AllowUnsafe || set.Type.Custom())
	}
	return ctx.Err()
}

// noteUncounted names the watches of which nobody can tell which events they should get.
func (p *Plan) noteUncounted() {
	for _, group := range p.Profile.Spec.Clients {
		for _, w := range group.Watches {
			set := p.Set(w.Objects)
			if set.Existing {
				continue
			}
			if key := set.VaryingKey(w.Selection); key != "" {
				p.note("missed-uncounted", "a watch of clients %q selects by %s, which differs between the objects %q or may be changed by a patch or a controller, "+
					"so the events that it misses are not counted, and a limit on them or on its lag fails; select by cpload/bucket to have them counted", group.Name, key, set.Name)
			}
		}
	}
}

// noteScans counts the objects that the server goes through to find a set's by their labels.
func (p *Plan) noteScans(ctx context.Context, c *kube.Client, set *objects.Spec) {
	shared := set.Namespace != "" || !set.Type.Namespaced
	if !slices.ContainsFunc(p.uses[set], func(u use) bool {
		lists := u.verb == "list" || u.verb == string(profiles.DeleteCollection) || u.request != nil && u.request.Verb == profiles.List
		return lists && (shared || u.scope == profiles.ClusterScope)
	}) {
		return
	}
	others, err := c.Count(ctx, set.Type.In(set.Namespace))
	if p.Reuse != "" {
		others -= set.Count
	}
	if err == nil && others >= manyOthers {
		p.note("scans-others", "to list %s the server also goes through %d other %s, which are not the run's", about(set), others, set.Type)
	}
}
