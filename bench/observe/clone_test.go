package observe

import (
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestAClonesListsAndWatchesGetWhatTheSourcesGot(t *testing.T) {
	list := traffic.Form{Verb: profiles.List}
	for name, c := range map[string]struct {
		load load
		want traffic.Form
	}{
		"whole":       {load{clusterLists: 10, listed: 10_000, cached: 10_000}, traffic.Form{Verb: profiles.List, Read: profiles.Cached}},
		"a namespace": {load{namespaceLists: 10, listed: 2500}, list},
		"a part":      {load{clusterLists: 10, listed: 500}, traffic.Form{Verb: profiles.List, Limit: 50}},
		"unknown":     {load{clusterLists: 10}, list},
		"nothing":     {load{clusterLists: 10, listBytes: 1000}, traffic.Form{Verb: profiles.List, Read: profiles.Cached, Selectivity: traffic.Single}},
	} {
		check.Equal(t, name, c.load.fitList(list, 1000, 4), c.want)
	}
	s := stock{objects: map[string]float64{"pods": 1000, "namespaces": 30}}
	check.Equal(t, "namespaces", namespacesFor(map[string]*load{"pods": {namespaceLists: 10, listed: 2500}}, s), 4)

	// Of 500 watchers, most follow one node's pods: each write makes only three events.
	var whole, all float64
	for form, n := range (&load{clusterWatches: 500, writes: 100, events: 300}).fitWatches("pods", 4) {
		all += n
		if form.Selectivity == traffic.Everything {
			whole += n
		}
	}
	check.Equal(t, "watchers of everything, and in all", [2]float64{whole, all}, [2]float64{3, 500})
}
