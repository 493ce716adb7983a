package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// use is one API verb that a group sends to a set, as a request, a watch or a behaviour. The
// checks against discovery, the rights that are asked about and those that are granted all follow from these.
type use struct {
	group             *profiles.Group
	verb, subresource string
	scope             profiles.Scope
	// request is nil unless the use is one.
	request *profiles.Request
}

func (p *Plan) listUses() {
	p.uses = map[*objects.Spec][]use{}
	add := func(name string, u use, verbs ...string) {
		for _, u.verb = range verbs {
			p.uses[p.Set(name)] = append(p.uses[p.Set(name)], u)
		}
	}
	for i := range p.Profile.Spec.Clients {
		group := &p.Profile.Spec.Clients[i]
		for _, r := range group.Requests {
			p.Set(r.Objects).Verbs[r.Verb] = true
			add(r.Objects, use{group: group, subresource: string(r.Subresource), scope: r.Scope, request: &r}, apiVerb(r))
		}
		for _, w := range group.Watches {
			p.Set(w.Objects).Watched = true
			add(w.Objects, use{group: group, scope: w.Scope}, "watch", "list")
		}
		for _, b := range actor.Of(*group) {
			for _, u := range b.Uses {
				for _, verb := range u.Verbs {
					scope := profiles.NamespaceScope
					if verb == "list" || verb == "watch" {
						scope = cmp.Or(u.Scope, profiles.ClusterScope)
					}
					add(u.Objects, use{group: group, subresource: u.Subresource, scope: scope}, verb)
				}
			}
		}
	}
}

// apiVerb is the name that discovery and RBAC have for a request's verb.
func apiVerb(r profiles.Request) string {
	switch {
	case r.Verb == profiles.Apply:
		return string(profiles.Patch)
	case r.Read == profiles.WatchList:
		return "watch"
	}
	return string(r.Verb)
}

// checkUses refuses what the server cannot do with a set, and notes what it does otherwise than the profile says.
func (p *Plan) checkUses(set *objects.Spec) error {
	r := set.Type
	for _, u := range p.uses[set] {
		if !r.Supports(u.verb) {
			return fmt.Errorf("the server cannot %s %s; it offers %s", u.verb, r, strings.Join(r.Verbs, ", "))
		}
		if u.group.ContentType == profiles.Protobuf && !r.BuiltIn() {
			p.note("json-only", "clients %q use JSON for %s, which have no protobuf form", u.group.Name, r)
		}
		if u.scope == profiles.ClusterScope && r.Namespaced && p.Namespace != "" && set.Namespace == "" {
			p.note("scope-narrowed", "scope: cluster on %q covers only the namespace %s, because of -n", set.Name, p.Namespace)
		}
		switch {
		case u.request == nil:
		case u.subresource != "" && !slices.Contains(r.Subresources, u.subresource):
			return fmt.Errorf("%s have no %s subresource; remove subresource from the request", r, u.subresource)
		case r.BuiltIn():
		case u.request.PatchType == profiles.StrategicPatch:
			return fmt.Errorf("%s take no strategic merge patch; use patchType: merge", r)
		case u.request.Subresource == profiles.Status && u.request.Verb != profiles.Get:
			p.note("custom-status", "writes to the status of %s change nothing, and so cost less, unless its schema keeps status.conditions", r)
		}
	}
	return nil
}

// shareOf is the part of a group's requests that go to a set with one of some verbs.
func shareOf(group profiles.Group, set string, counts func(profiles.Verb) bool) float64 {
	var part, sum float64
	for _, r := range group.Requests {
		if sum += r.Weight; r.Objects == set && counts(r.Verb) {
			part += r.Weight
		}
	}
	if part == 0 {
		return 0
	}
	return part / sum
}
