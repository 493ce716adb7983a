package load

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/cpload/kubectl-cpload/profiles"
)

// Grant is rights in one namespace or, without one, cluster-wide.
type Grant struct {
	Namespace string
	Rules     []rbacv1.PolicyRule
}

// Namespaces returns those that the session makes, whether or not it has yet.
func (s *Session) Namespaces() []string {
	names := make([]string, s.plan.Namespaces)
	for n := range names {
		names[n] = s.name(strconv.Itoa(n))
	}
	return names
}

// ShardRights returns all that a hosted shard needs, beyond the discovery that every user has.
func (s *Session) ShardRights() []Grant {
	p := s.plan
	g := grants{}
	allow := func(set *setPlan, scope profiles.Scope, subresource string, verbs ...string) {
		namespaces := []string{p.fixedNamespace(set)}
		if namespaces[0] == "" && set.resource.Namespaced && !set.Existing && scope != profiles.ClusterScope {
			namespaces = s.Namespaces()
		}
		for _, verb := range verbs {
			key := grantKey{group: set.resource.Group, resource: strings.TrimSuffix(set.resource.Name+"/"+subresource, "/")}
			if verb == "get" {
				key.names = strings.Join(set.spec.Names, "/")
			}
			for _, namespace := range namespaces {
				g.add(namespace, key, verb)
			}
		}
	}
	for _, set := range p.sets {
		if len(set.spec.Names) == 0 || set.watched {
			allow(set, "", "", "list")
		}
		if !set.Existing && (set.watched || set.verbs[profiles.Update] || set.Pool > 0) {
			allow(set, "", "", "get")
		}
		if set.Pool > 0 {
			allow(set, "", "", "create", "delete")
		}
		if set.spec.Nodes > 0 { // to replace the pods that a cluster collects
			allow(set, "", "", "create")
		}
	}
	for _, group := range p.profile.Spec.Clients {
		if group.As != nil {
			for n := range group.Count {
				config := p.clientConfig(group, n)
				g.impersonate("users", config.Impersonate.UserName)
				for _, name := range config.Impersonate.Groups {
					g.impersonate("groups", name)
				}
			}
			continue
		}
		for _, r := range group.Requests {
			allow(p.set(r.Objects), r.Scope, string(r.Subresource), apiVerb(r))
		}
		for _, w := range group.Watches {
			allow(p.set(w.Objects), w.Scope, "", "list", "watch")
		}
		for _, set := range p.sets {
			for _, use := range usesOf(group, set.Name) {
				for _, verb := range use.Verbs {
					scope := profiles.NamespaceScope
					if verb == "list" || verb == "watch" {
						scope = cmp.Or(use.Scope, profiles.ClusterScope)
					}
					allow(set, scope, use.Subresource, verb)
				}
			}
		}
	}
	return g.sorted()
}

// grants holds, for each namespace, the verbs on each resource, or the names that may be impersonated.
type grants map[string]map[grantKey]map[string]bool

type grantKey struct {
	group, resource string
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

func (g grants) sorted() []Grant {
	var all []Grant
	for _, namespace := range slices.Sorted(maps.Keys(g)) {
		grant := Grant{Namespace: namespace}
		for key, words := range g[namespace] {
			rule := rbacv1.PolicyRule{APIGroups: []string{key.group}, Resources: []string{key.resource}, Verbs: slices.Sorted(maps.Keys(words))}
			if key.names != "" {
				rule.ResourceNames = strings.Split(key.names, "/")
			}
			if key.impersonation {
				rule.Verbs, rule.ResourceNames = []string{"impersonate"}, rule.Verbs
			}
			grant.Rules = append(grant.Rules, rule)
		}
		slices.SortFunc(grant.Rules, func(a, b rbacv1.PolicyRule) int { return strings.Compare(a.String(), b.String()) })
		all = append(all, grant)
	}
	return all
}
