package result

import (
	"slices"

	"github.com/cpload/kubectl-cpload/profiles"
)

// IsLostRace reports whether a failure is one that the group sends such requests for: a conditional
// update that another one beat, or a conflict that a behaviour meets and deals with.
func (c Cause) IsLostRace(g *profiles.Group, verb profiles.Verb, objects string) bool {
	conflict := c == CauseConflict || c == CauseFieldConflict
	switch {
	case g.Election != nil && (c == CauseNotFound || c == CauseAlreadyExists): // all candidates find no Lease, and try to make it
		return true
	case g.Election != nil || g.Controller != nil || g.Fight != nil:
		return conflict
	}
	return conflict && verb == profiles.Update &&
		slices.ContainsFunc(g.Requests, func(r profiles.Request) bool { return r.Conditional && r.Objects == objects })
}
