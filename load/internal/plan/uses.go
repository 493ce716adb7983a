package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/result"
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

func (u use) leavesNoStamp() bool {
	return (u.verb == "update" || u.verb == "patch") && (u.subresource != "" || u.request == nil)
}

// needsRight is false where being refused is the point.
func (u use) needsRight() bool {
	return u.request == nil || result.Cause(u.request.Expect) != result.CauseForbidden
}

func (p *Plan) listUses() {
	p.uses = map[*objects.Spec][]use{}
	add := func(name string, u use, verbs ...string) {
		for _, u.verb = range verbs {
			set := p.Set(name)
			p.uses[set] = append(p.uses[set], u)
			set.Unstamped = set.Unstamped || u.leavesNoStamp()
		}
	}
	for i := range p.Profile.Spec.Clients {
		group := &p.Profile.Spec.Clients[i]
		for _, r := range group.Requests {
			if r.Path != "" {
				continue
			}
			set := p.Set(r.Objects)
			if changesCount := r.Verb == profiles.Create || r.Verb == profiles.Delete; r.Stores() || !changesCount && !r.Unchanged {
				set.Verbs[r.Verb] = true
			}
			set.Reapplied = set.Reapplied || r.Unchanged
			set.Contended = set.Contended || r.Conditional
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
		case u.request.Subresource == profiles.Scale && u.request.Verb == profiles.Patch && u.request.Body == "":
			p.note("scale-unchanged", "a patch of the scale of %s with no body changes nothing, and so costs less than one that changes the replicas", r)
		case r.BuiltIn():
		case u.request.PatchType == profiles.StrategicPatch:
			return fmt.Errorf("%s take no strategic merge patch; use patchType: merge", r)
		case u.request.Subresource == profiles.Status && u.request.Verb != profiles.Get:
			p.note("custom-status", "writes to the status of %s change nothing, and so cost less, unless its schema keeps status.conditions", r)
		}
	}
	return nil
}

// weigh says how many objects a request counts for in some reckoning.
type weigh func(profiles.Request) float64

// stored weighs the requests with one of some verbs by the objects that each changes.
func stored(verbs ...profiles.Verb) weigh {
	return func(r profiles.Request) float64 {
		if !r.Stores() || !slices.Contains(verbs, r.Verb) {
			return 0
		}
		return float64(max(r.Limit, 1))
	}
}

var (
	creates = stored(profiles.Create)
	deletes = stored(profiles.Delete, profiles.DeleteCollection)
	changes = stored(profiles.Update, profiles.Patch, profiles.Apply)
)

// successful leaves out the requests that are expected to be refused. A bound must not, since they may be accepted.
func successful(of weigh) weigh {
	return func(r profiles.Request) float64 {
		if r.Expect != "" {
			return 0
		}
		return of(r)
	}
}

// shareOf is how many of a set's objects a group's average request counts for.
func shareOf(group profiles.Group, set string, objects weigh) float64 {
	return group.Average(func(r profiles.Request) float64 {
		if r.Objects != set {
			return 0
		}
		return objects(r)
	})
}

// onlyRefused reports whether the profile expects every create of a set's objects to be refused.
func (p *Plan) onlyRefused(set *objects.Spec) bool {
	creates := slices.DeleteFunc(p.requestsTo(set), func(r profiles.Request) bool { return r.Verb != profiles.Create })
	return p.atStart(set) == 0 && len(creates) > 0 && !slices.ContainsFunc(creates, func(r profiles.Request) bool { return r.Expect == "" })
}

// requestsTo returns those that go to a set.
func (p *Plan) requestsTo(set *objects.Spec) (requests []profiles.Request) {
	for _, u := range p.uses[set] {
		if u.request != nil {
			requests = append(requests, *u.request)
		}
	}
	return requests
}
