package objects

import (
	"slices"

	"github.com/tidwall/gjson"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/cpload/kubectl-cpload/profiles"
)

// RollsOut reports whether any of the requests can change the pod template of a workload whose controller records each one.
// It takes requests that [Spec.Forms] has seen.
func (s *Spec) RollsOut(requests []profiles.Request) bool {
	if _, records := s.Type.Revisions(); !records {
		return false
	}
	podTemplate := func(object []byte) []byte { return []byte("[" + gjson.GetBytes(object, "spec.template").Raw + "]") }
	made, later := s.Sample(), sampleOf(0)
	later.stamp.ID++
	return slices.ContainsFunc(requests, func(r profiles.Request) bool {
		var written []byte
		var err error
		switch {
		case !r.Stores() || r.Subresource != "":
			return false
		case r.Verb == profiles.Apply:
			written = s.blueprint.make(later)
		case r.Verb == profiles.Patch:
			written, err = s.apply(made, r.PatchType, s.blueprint.fill(s.patchOf(r), later))
		default:
			return false
		}
		return err != nil || !jsonpatch.Equal(podTemplate(made), podTemplate(written))
	})
}

// holdRollouts keeps a workload's revisions from piling up. A limit on its history will not do for
// a Deployment, whose controller prunes only once it has caught up, and so never under steady patches.
func (s *Spec) holdRollouts(d *draft) {
	if s.Type.String() == "deployments.apps" {
		d.putJSON("spec.paused", "true")
	} else {
		d.putJSON("spec.revisionHistoryLimit", "0")
	}
}
