package objects

import (
	"context"
	"errors"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/variables"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/profiles"
)

// A create stores no status and has one field manager, so a standing object may need further writes.

const (
	networkManager = kube.FieldManager + "-network"
	statusManager  = kube.FieldManager + "-status"
	// UnchangedManager sends the applies that change nothing. It never owns the stamp, which other writes change.
	UnchangedManager = kube.FieldManager + "-unchanged"
)

// finish is one of those writes.
type finish struct {
	kube.Patch
	body *variables.Template
}

// podsOwn is what of a pod's status belongs to that pod alone. A copy with its addresses could get its traffic, and
// one that has ended counts towards the number past which a cluster deletes everyone's ended pods.
var podsOwn = []string{
	"podIP", "podIPs", "hostIP", "hostIPs", "nominatedNodeName", "qosClass", "phase", "observedGeneration",
	"resourceClaimStatuses", "ephemeralContainerStatuses",
}

// keptStatus returns the template's status as a patch.
func (s *Spec) keptStatus() (string, error) {
	d := &draft{json: []byte(gjson.Get(string(s.Template), "status").Raw)}
	if !gjson.ParseBytes(d.json).IsObject() {
		return "", errors.New("it has keepStatus, but its template has no status; add one, or remove keepStatus")
	}
	if s.Type.Is(kube.Pods) {
		d.remove(podsOwn...)
		for i, condition := range slices.Backward(d.get("conditions").Array()) {
			if condition.Get("type").Str == "PodScheduled" { // an autoscaler acts on it
				d.remove(index("conditions", i))
			}
		}
	}
	return `{"status":` + string(d.json) + `}`, d.err
}

func (s *Spec) hasStatusPath() bool {
	return slices.Contains(s.Type.Subresources, string(profiles.Status))
}

// designFinishes works out the writes that follow a create of draft.
func (s *Spec) designFinishes(draft []byte) (err error) {
	b := s.blueprint
	network, status := s.laterParts()
	if s.KeepStatus {
		if status, err = s.keptStatus(); err != nil {
			return err
		}
	}
	kind := types.MergePatchType
	if s.Type.BuiltIn() { // which adds to the conditions that the server has set
		kind = types.StrategicMergePatchType
	}
	if network != "" {
		b.finishes = append(b.finishes, finish{kube.Patch{Type: kind, Subresource: string(profiles.Status), Manager: networkManager}, compile([]byte(network))})
	}
	if status != "" && s.hasStatusPath() {
		b.status = compile([]byte(status))
		b.finishes = append(b.finishes, finish{kube.Patch{Type: kind, Subresource: string(profiles.Status), Manager: statusManager}, b.status})
		err = s.checkReferences(b.status)
	}
	if s.Reapplied { // a manager's first apply is stored, since it adds to managedFields
		unstamped, _ := sjson.DeleteBytes(draft, stampPath) // the path is plain
		if len(gjson.GetBytes(unstamped, annotationsPath).Map()) == 0 {
			unstamped, _ = sjson.DeleteBytes(unstamped, annotationsPath)
		}
		b.unchanged = compile(unstamped)
		b.finishes = append(b.finishes, finish{kube.Patch{Type: types.ApplyYAMLPatchType, Manager: UnchangedManager}, b.unchanged})
	}
	return err
}

// Finishes returns the subresource of each patch that a standing object gets once it has been created, or "" for the object itself.
func (s *Spec) Finishes() (subresources []string) {
	if s.Existing || s.Count == 0 {
		return nil
	}
	for _, f := range s.blueprint.finishes {
		subresources = append(subresources, f.Subresource)
	}
	return subresources
}

// Make creates an object and, unless it is the pool's, finishes it. It returns what the server has stored.
func (s *Set) Make(ctx context.Context, c *kube.Client, o Object, stamp Stamp) (stored []byte, err error) {
	if stored, err = c.Create(ctx, s.PlaceOf(o), s.NameOf(o), s.Manifest(o, stamp)); err != nil {
		return nil, err
	}
	if !o.Pooled {
		return s.Finish(ctx, c, o, stored)
	}
	if s.Stocked != nil {
		s.Stocked(o, wire.ReadMeta(stored).UID)
	}
	return stored, nil
}

// Finish makes the writes that follow the create of a standing object. It returns the last answer, which without any is created.
func (s *Set) Finish(ctx context.Context, c *kube.Client, o Object, created []byte) (stored []byte, err error) {
	stored = created
	for _, f := range s.blueprint.finishes {
		if stored, err = s.send(ctx, c, o, f); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// Reapply prepares a standing object that an earlier run has made for applies that change nothing.
func (s *Set) Reapply(ctx context.Context, c *kube.Client, o Object) error {
	_, err := s.send(ctx, c, o, s.blueprint.finishes[len(s.blueprint.finishes)-1])
	return err
}

func (s *Set) send(ctx context.Context, c *kube.Client, o Object, f finish) ([]byte, error) {
	return c.Patch(ctx, s.PathOf(o), f.Patch, s.blueprint.fill(f.body, s.particulars(o, Stamp{})))
}

// Finished reports whether another process has made its last write to a standing object, as far as that shows.
func (s *Spec) Finished(object *metav1.ObjectMeta) bool {
	finishes := s.blueprint.finishes
	if len(finishes) == 0 || s.KeepStatus && !s.Reapplied { // a server may drop the whole of a template's status
		return true
	}
	return slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == finishes[len(finishes)-1].Manager
	})
}

// StatusHazard says how the status that a template keeps could do harm, or returns "".
func (s *Spec) StatusHazard() string {
	if !s.KeepStatus || s.Type.Is(kube.Pods) || !s.blueprint.copied {
		return ""
	}
	return "the status of a copy may name what belongs to the original, for a controller to change or delete; " +
		"remove keepStatus, or write the template by hand"
}

// withKeptStatus puts the conditions of a status that would replace an object's own into that.
func (s *Set) withKeptStatus(o Object, status string) string {
	if s.blueprint.status == nil {
		return status
	}
	d := &draft{json: []byte(gjson.GetBytes(s.blueprint.fill(s.blueprint.status, s.particulars(o, Stamp{})), "status").Raw)}
	gjson.Parse(status).ForEach(func(key, value gjson.Result) bool {
		if key.Str == "conditions" && d.get(key.Str).IsArray() {
			d.putJSON("conditions.-1", value.Get("0").Raw)
		} else {
			d.putJSON(key.Str, value.Raw)
		}
		return true
	})
	return string(d.json)
}
