package measure

import (
	"cmp"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// upstreamCalls divides series as Kubernetes' objective does: by resource and verb, and lists by scope. The objective
// leaves out what is not built in, so that is kept only if there is nothing else, and the limit would otherwise judge nothing.
func upstreamCalls(profile *profiles.Profile, series []result.Series) [][]result.Series {
	series = slices.DeleteFunc(series, func(s result.Series) bool { return s.Offered == 0 })
	if slices.ContainsFunc(series, func(s result.Series) bool { return s.BuiltIn }) {
		series = slices.DeleteFunc(series, func(s result.Series) bool { return !s.BuiltIn })
	}
	type call struct {
		resource    string
		verb        profiles.Verb
		subresource profiles.Subresource
		scope       profiles.Scope
	}
	return fold.By(series, func(s result.Series) call {
		c := call{resource: resourceOf(s), verb: s.Verb}
		// A series can be told apart no further than by the first request that it holds.
		for _, g := range profile.Spec.Clients {
			i := slices.IndexFunc(g.Requests, func(r profiles.Request) bool { return r.Verb == s.Verb && r.Subject() == s.Objects })
			if g.Name == s.Clients && i >= 0 {
				c.subresource, c.scope = g.Requests[i].Subresource, g.Requests[i].Scope
			}
		}
		return c
	})
}

func resourceOf(s result.Series) string { return cmp.Or(s.Resource, s.Objects) }
