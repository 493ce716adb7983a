package actor

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/profiles"
)

// reach is how much of a resource one of a node's watches covers.
type reach int

const (
	everything reach = iota
	ownNode
	ownPods
	// mounted is one object, by name. The run makes these, so that no agent reads a Secret of the cluster's.
	mounted
)

// nodeWatch is the watches that a node holds on one resource.
type nodeWatch struct {
	// name is that of the set, after the group's and a slash.
	name, resource string
	count          int
	reach          reach
}

// nodeWatches is what a kubelet and kube-proxy watch beside the kubelet's own pods.
var nodeWatches = []nodeWatch{
	{"configmaps", "configmaps", 4, mounted},
	{"secrets", "secrets", 2, mounted},
	{"pods", "pods", 1, ownPods},
	{"node", "nodes", 2, ownNode},
	{"services", "services", 2, everything},
	{"namespaces", "namespaces", 1, everything},
	{"endpoints", "endpoints", 1, everything},
	{"endpointslices", "endpointslices.discovery.k8s.io", 1, everything},
	{"csidrivers", "csidrivers.storage.k8s.io", 1, everything},
	{"runtimeclasses", "runtimeclasses.node.k8s.io", 1, everything},
	{"networkpolicies", "networkpolicies.networking.k8s.io", 1, everything},
}

func addNodeWatches(b *Behaviour, g profiles.Group) {
	for _, w := range nodeWatches {
		b.Watches += g.Count * w.count
		set := profiles.ObjectSet{Name: g.Name + "/" + w.name, Resource: w.resource, Count: w.count, Existing: w.reach != mounted}
		use := Use{Objects: set.Name, Verbs: []string{"list", "watch"}}
		if w.reach == mounted {
			use.Scope = profiles.NamespaceScope
		}
		if w.reach != ownNode { // which is one object or none, that nothing changes
			only := map[reach]int{ownPods: g.NodeAgent.Pods, mounted: 1}[w.reach]
			b.Caches = append(b.Caches, Caches{Objects: set.Name, Only: only, PerClient: w.count, StartRate: g.NodeAgent.StartRate})
		}
		if w.reach != ownPods {
			b.Makes, b.Uses = append(b.Makes, Implied{ObjectSet: set}), append(b.Uses, use)
		}
	}
}

// informers returns the agent's. Only the first, on its pods, decodes anything.
func (a *agent) informers(group string) []*informer {
	all := []*informer{{source: a.source(group, nodeWatch{name: "pods", reach: ownPods}, 0), keeper: a}}
	if a.AllWatches {
		for _, w := range nodeWatches {
			for i := range w.count {
				all = append(all, &informer{source: a.source(group, w, i)})
			}
		}
	}
	return all
}

// source returns that of the ith watch on a resource.
func (a *agent) source(group string, w nodeWatch, i int) source {
	name := group + "/" + w.name
	s := source{config: a.env.Clients[a.n].Config(name), set: a.env.Sets[name], watchList: a.Sync == profiles.SyncWatchList}
	if w.reach == mounted {
		namespace, object := s.set.Object(i)
		s.namespace, s.selectors = namespace, metav1.ListOptions{FieldSelector: "metadata.name=" + object}
		return s
	}
	selection := profiles.Selection{Scope: profiles.ClusterScope}
	if field := map[reach]string{ownNode: "metadata.name=", ownPods: "spec.nodeName="}[w.reach]; field != "" {
		selection.FieldSelector = field + a.env.NodeName(a.n)
	}
	s.namespace, s.selectors = s.set.Select(selection, a.n)
	return s
}
