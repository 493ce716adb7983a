package actor

import (
	"context"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientdiscovery "k8s.io/client-go/discovery"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/profiles"
)

// A legacy round adds a request for each group and version. A plan is made
// without that number, so it takes what a cluster with no extensions has, roughly.
const discoveryRoots, usualGroupVersions = 2, 22

func discovery(g profiles.Group) Behaviour {
	spec := *g.Discovery
	requests := discoveryRoots
	if spec.Mode == profiles.LegacyDiscovery {
		requests += usualGroupVersions
	}
	return Behaviour{
		Kind: "discovery", Drains: true, Rate: float64(g.Count*requests) / spec.Interval.Seconds(),
		Run: func(ctx context.Context, env *Env) error { return runDiscovery(ctx, env, spec) },
	}
}

func runDiscovery(ctx context.Context, env *Env, spec profiles.Discovery) error {
	for _, name := range []string{"rounds", "failedRounds", "skipped"} {
		env.Count(name, 0)
	}
	env.Peak("resources", 0)
	clients := map[int]*clientdiscovery.DiscoveryClient{}
	for n, c := range env.Clients {
		var err error
		if clients[n], err = clientdiscovery.NewDiscoveryClientForConfig(c.Config("discovery")); err != nil {
			return err
		}
		clients[n].UseLegacyDiscovery = spec.Mode == profiles.LegacyDiscovery
	}
	var all sync.WaitGroup
	for n, client := range clients {
		all.Go(func() {
			everyTick(ctx, env, "round", firstTick(env, n, spec.Interval), spec.Interval, func(measured bool) bool {
				_, lists, err := client.ServerGroupsAndResourcesWithContext(env.Draining)
				if !measured || ctx.Err() != nil || cutShort(err) {
					return err == nil
				}
				env.Count("rounds", 1)
				env.Peak("resources", countResources(lists))
				if err != nil {
					env.Count("failedRounds", 1)
					env.Warn("discovery-failed", "a round of discovery failed: "+credentials.Sample(err.Error()))
				}
				return err == nil
			})
		})
	}
	all.Wait()
	return nil
}

// countResources counts a resource once in each of its versions, and leaves out subresources.
func countResources(lists []*metav1.APIResourceList) (n int64) {
	for _, list := range lists {
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				n++
			}
		}
	}
	return n
}
