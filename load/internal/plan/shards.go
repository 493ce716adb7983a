package plan

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Hosted reports whether this process is a shard for which a host has made the objects and granted the rights.
func (o Options) Hosted() bool { return o.Shard != nil && o.Shard.RunID != "" }

// Part returns this process's.
func (o Options) Part() shard.Part {
	if o.Shard == nil {
		return shard.Whole
	}
	return shard.Part{Index: o.Shard.Index, Count: o.Shard.Count}
}

func checkPart(p shard.Part) error {
	if p.Empty() || p.Count > result.MaxShards {
		return fmt.Errorf("there is no shard %d of %d: they count from 0, and a run has at most %d", p.Index, p.Count, result.MaxShards)
	}
	return nil
}

func (o Options) checkShard() error {
	if s := o.Shard; s != nil && (o.Hosted() != s.StartAt.IsZero() || o.Hosted() && !kube.IsRunID(s.RunID)) {
		return errors.New("a shard needs either its host's run ID or a time to start at")
	}
	return checkPart(o.Part())
}

// CheckDivision returns what to know before count processes share the plan, or why they cannot.
func (p *Plan) CheckDivision(count int) (notes []result.Warning, err error) {
	all := shard.Part{Count: count}
	if err := checkPart(all); err != nil {
		return nil, err
	}
	for _, set := range p.Sets {
		if writers := all.OfWriters(p.Profile, set.Name, false).Count; set.Exclusive() && set.Count < writers {
			return nil, fmt.Errorf("%w: objects %q: %d processes would update them, and each needs one of its own; raise the count", profiles.ErrUnfit, set.Name, writers)
		}
	}
	if slices.ContainsFunc(p.Profile.Spec.Clients, func(g profiles.Group) bool { return g.Total > 0 }) {
		notes = append(notes, result.Warning{Code: "total-divided", Message: "a shared run does not end when its totals are sent, so its overall rates are over the whole duration"})
	}
	var narrow []string
	for _, g := range p.Profile.Spec.Clients {
		if shards := all.OfGroup(g).Count; shards < count {
			narrow = append(narrow, fmt.Sprintf("%q in %d", g.Name, shards))
		}
	}
	if len(narrow) > 0 {
		notes = append(notes, result.Warning{Code: "uneven-division", Message: fmt.Sprintf(
			"a client stays in one process, as does a slot, an election or a fight, so these groups are in fewer than all %d: %s", count, strings.Join(narrow, ", "))})
	}
	return notes, nil
}

// ShardRules returns, by namespace, all the rights that a hosted shard needs. own are the namespaces that the run makes.
func (p *Plan) ShardRules(own []string) map[string][]rbacv1.PolicyRule {
	g := grants{}
	for _, set := range p.Sets {
		if len(set.Least) > 0 { // to make the same pods as its host
			g.add(set.Namespace, grantKey{resource: kube.LimitRanges.Name}, "list")
		}
		for _, u := range p.ownUses(set, true) {
			namespaces := []string{set.Namespace}
			if set.Namespace == "" && set.Type.Namespaced && !set.Existing && u.scope != profiles.ClusterScope {
				namespaces = own
			}
			key := grantKey{group: set.Type.Group, resource: path.Join(set.Type.Name, u.subresource)}
			if u.verb == "get" {
				key.names = strings.Join(set.Names, "/")
			}
			for _, namespace := range namespaces {
				g.add(namespace, key, u.verb)
			}
		}
	}
	if at := p.keptAt; at != nil {
		namespace := at.Namespace
		if !at.Resource.Namespaced {
			namespace = ""
		}
		g.add(namespace, grantKey{group: at.Resource.Group, resource: at.Resource.Name}, "list")
	}
	for _, get := range p.pathGets() {
		switch {
		case get.group.As != nil:
		case get.Resource == "":
			g.add("", grantKey{path: get.route}, "get")
		case get.Name == "":
			g.add(get.Namespace, grantKey{group: get.Group, resource: get.Resource}, "list")
		default:
			g.add(get.Namespace, grantKey{group: get.Group, resource: path.Join(get.Resource, get.Subresource), names: get.Name}, "get")
		}
	}
	for _, group := range p.Profile.Spec.Clients {
		for n := 0; group.As != nil && n < group.Count; n++ {
			as := p.ClientConfig(group, n).Impersonate
			g.impersonate("users", as.UserName)
			for _, name := range as.Groups {
				g.impersonate("groups", name)
			}
		}
	}
	return g.rules()
}

// grants holds, for each namespace, the verbs on each resource, or the names that may be impersonated.
type grants map[string]map[grantKey]map[string]bool

type grantKey struct {
	group, resource string
	// path takes the place of those two for what is not a resource.
	path string
	// names are the only objects meant, with slashes between; empty means all.
	names         string
	impersonation bool
}

func (g grants) add(namespace string, key grantKey, word string) {
	if g[namespace] == nil {
		g[namespace] = map[grantKey]map[string]bool{}
	}
	if g[namespace][key] == nil {
		g[namespace][key] = map[string]bool{}
	}
	g[namespace][key][word] = true
}

// impersonate follows the server, which takes a service account's user name for that account.
func (g grants) impersonate(resource, name string) {
	namespace := ""
	if parts := strings.Split(name, ":"); resource == "users" && len(parts) == 4 && parts[0] == "system" && parts[1] == "serviceaccount" {
		resource, namespace, name = "serviceaccounts", parts[2], parts[3]
	}
	g.add(namespace, grantKey{resource: resource, impersonation: true}, name)
}

func (g grants) rules() map[string][]rbacv1.PolicyRule {
	all := map[string][]rbacv1.PolicyRule{}
	for namespace := range g {
		for key, words := range g[namespace] {
			rule := rbacv1.PolicyRule{APIGroups: []string{key.group}, Resources: []string{key.resource}, Verbs: slices.Sorted(maps.Keys(words))}
			if key.names != "" {
				rule.ResourceNames = strings.Split(key.names, "/")
			}
			if key.path != "" {
				rule = rbacv1.PolicyRule{NonResourceURLs: []string{key.path}, Verbs: rule.Verbs}
			}
			if key.impersonation {
				rule.Verbs, rule.ResourceNames = []string{"impersonate"}, rule.Verbs
			}
			all[namespace] = append(all[namespace], rule)
		}
		slices.SortFunc(all[namespace], func(a, b rbacv1.PolicyRule) int { return strings.Compare(a.String(), b.String()) })
	}
	return all
}
