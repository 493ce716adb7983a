package result

import (
	"cmp"
	"slices"

	"github.com/cpload/kubectl-cpload/profiles"
)

// ServerRequests is how many requests a server counted. The Verb is as in an audit log, and the Resource includes its subresources.
type ServerRequests struct {
	Verb     string `json:"verb"`
	Resource string `json:"resource"`
	Count    int64  `json:"count"`
}

// OthersRequests is what the server counted in the measured stages beyond the run's own requests, commonest first.
// It is everyone's, and close rather than exact: the scrapes lie a little outside the stages, and a run renews a sign of life.
func (r *Run) OthersRequests() []ServerRequests {
	counts, scraped := map[ServerRequests]int64{}, map[string]bool{}
	for _, server := range r.Server {
		for _, counted := range server.RequestsByVerb {
			counts[ServerRequests{Verb: counted.Verb, Resource: counted.Resource}] += counted.Count
			scraped[server.Stage] = true
		}
	}
	for _, s := range r.Series {
		verb := s.Verb
		if verb == profiles.Apply {
			verb = profiles.Patch
		}
		if scraped[s.Stage] {
			resources := []string{s.Resource}
			if i := slices.IndexFunc(r.Pools, func(pool PoolStats) bool { return pool.Objects == s.Objects }); i >= 0 && (verb == profiles.Create || verb == profiles.Delete) {
				resources = append(resources, r.Pools[i].Parts...)
			}
			for _, resource := range resources {
				counts[ServerRequests{Verb: string(verb), Resource: resource}] -= s.Attempts / int64(len(resources))
			}
		}
	}
	for _, pool := range r.Pools {
		if i := slices.IndexFunc(r.Series, func(s Series) bool { return s.Objects == pool.Objects }); i >= 0 {
			for _, resource := range append([]string{r.Series[i].Resource}, pool.Parts...) {
				counts[ServerRequests{Verb: "create", Resource: resource}] -= pool.Created
				counts[ServerRequests{Verb: "delete", Resource: resource}] -= pool.Deleted
			}
		}
	}
	var others []ServerRequests
	for requests, n := range counts {
		if requests.Count = n; n > 0 {
			others = append(others, requests)
		}
	}
	slices.SortFunc(others, CommonestFirst)
	return others
}

// CommonestFirst orders counts of requests.
func CommonestFirst(a, b ServerRequests) int {
	return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb))
}
