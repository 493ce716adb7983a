package objects

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
)

// patchRounds is how often the patches are applied on top of each other, since one that removes a list's item does so each time.
const patchRounds = 8

// ErrUnjudged marks a patch whose effect cannot be worked out before the run.
var ErrUnjudged = errors.New("a patch's body cannot be applied to the template, so its effect is unknown")

// Forms returns objects that stand for all that the set's can become: as they are made, at
// the first index and at another, and after each of the patches among the requests.
func (s *Spec) Forms(requests []profiles.Request) (forms [][]byte, err error) {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r profiles.Request) bool { return r.Body == "" })
	for _, r := range requests {
		if err := s.checkReferences(s.patchOf(r)); err != nil {
			return nil, err
		}
	}
	for _, n := range []int{0, max(s.Count-1, 1)} {
		made := s.blueprint.make(sampleOf(n))
		forms = append(forms, made)
		cumulative := made
		for round := range patchRounds {
			for _, r := range requests {
				patch := s.blueprint.fill(s.patchOf(r), sampleOf(n))
				if round == 0 { // each may also come first
					alone, failed := s.apply(made, r.PatchType, patch)
					if failed != nil {
						err = fmt.Errorf("%w (%w)", ErrUnjudged, failed)
						continue
					}
					forms = append(forms, alone)
				}
				if next, failed := s.apply(cumulative, r.PatchType, patch); failed == nil {
					cumulative = next
				}
			}
			if len(requests) > 0 {
				forms = append(forms, cumulative)
			}
		}
	}
	for _, form := range forms {
		if path := changedMark(forms[0], form); path != "" {
			return nil, fmt.Errorf("a patch changes %s, by which the run knows its own objects and keeps them to itself; remove that from the body", path)
		}
	}
	return forms, err
}

func (s *Spec) apply(object []byte, kind profiles.PatchType, patch []byte) ([]byte, error) {
	switch kind {
	case profiles.JSONPatch:
		operations, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return operations.Apply(object)
	case profiles.StrategicPatch:
		schema, err := typed(s.Type, []byte("{}"))
		if err != nil {
			return nil, err
		}
		return strategicpatch.StrategicMergePatch(object, patch, schema)
	}
	return jsonpatch.MergePatch(object, patch)
}

// changedMark returns the path of something that no patch may change, and that differs between the two.
func changedMark(made, patched []byte) string {
	for _, path := range []string{
		"metadata.name", "metadata.namespace", "metadata.ownerReferences.#.uid", "metadata.labels." + kube.RunIDLabel, "metadata.labels." + setLabel,
		"spec.selector." + kube.OwnerLabel, "spec.selector.matchLabels." + kube.OwnerLabel,
	} {
		if gjson.GetBytes(made, path).Raw != gjson.GetBytes(patched, path).Raw {
			return path
		}
	}
	return ""
}
