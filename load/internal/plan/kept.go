package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// KeptAnnotation is where the object called kube.KeptName describes what a run has kept.
const KeptAnnotation = "cpload/kept"

// kept is stored in clusters, so later versions must go on reading it.
type kept struct {
	Namespaces int       `json:"namespaces"`
	Sets       []keptSet `json:"sets"`
}

type keptSet struct {
	Name     string `json:"name"`
	Index    int    `json:"index"`
	Resource string `json:"resource"`
	Count    int    `json:"count"`
	Size     int64  `json:"size"`
	Template string `json:"template"`
	// RolloutsHeld is how the objects were made, which no later run can choose.
	RolloutsHeld bool `json:"rolloutsHeld,omitempty"`
}

func describeSet(set *objects.Spec) keptSet {
	return keptSet{set.Name, set.Index, set.Type.String(), set.Count, int64(set.Size), set.Fingerprint(), set.RolloutsHeld}
}

// Kept returns the value of KeptAnnotation.
func (p *Plan) Kept() string {
	all := kept{Namespaces: p.Namespaces}
	for _, set := range p.Sets {
		if set.Generated() {
			all.Sets = append(all.Sets, describeSet(set))
		}
	}
	text, _ := json.Marshal(all) // it has only strings and numbers
	return string(text)
}

// KeptAt returns where the objects that are reused are described, or nil without any.
func (p *Plan) KeptAt() *kube.Place { return p.keptAt }

func (o Options) checkKeeping() error {
	switch {
	case o.Reuse != "" && !kube.IsRunID(o.Reuse):
		return fmt.Errorf("%w: %.40q is not a run's ID; `kubectl cpload cleanup --dry-run` lists those that have kept objects", profiles.ErrUnfit, o.Reuse)
	case o.Keep && o.Shard != nil && !o.Hosted():
		return fmt.Errorf("%w: shards cannot keep objects; keep them with a run of its own, and give the shards --reuse", profiles.ErrUnfit)
	}
	return nil
}

// fitKept gives each set the index of the kept one of its name, and refuses a profile that would have made other objects.
func (p *Plan) fitKept(ctx context.Context, c *kube.Client) error {
	made := p.generated()
	switch {
	case !p.Keep && p.Reuse == "":
		return nil
	case len(made) == 0:
		return fmt.Errorf("%w: the profile makes no objects, so there is nothing to keep or reuse", profiles.ErrUnfit)
	case slices.ContainsFunc(made, func(set *objects.Spec) bool { return set.Nodes > 0 || set.AsNodes }):
		return fmt.Errorf("%w: node agents' pods cannot be kept, since a cluster deletes pods whose nodes do not exist", profiles.ErrUnfit)
	case p.Reuse == "":
		return nil
	}
	there, err := p.findKept(ctx, c, made)
	if err != nil {
		return err
	}
	unused := slices.MaxFunc(there.Sets, func(a, b keptSet) int { return a.Index - b.Index }).Index + 1
	namesakes := make([]*keptSet, len(made))
	for n, set := range made { // all of them first: a template may name another set's objects
		if i := slices.IndexFunc(there.Sets, func(k keptSet) bool { return k.Name == set.Name }); i >= 0 {
			set.Index, namesakes[n] = there.Sets[i].Index, &there.Sets[i]
			set.RolloutsHeld = there.Sets[i].RolloutsHeld
		} else {
			set.Index = unused + n
		}
	}
	var differences []string
	if p.Namespaces > 0 && p.Namespaces != there.Namespaces {
		differences = append(differences, fmt.Sprintf("namespaces is %d, and was %d", p.Namespaces, there.Namespaces))
	}
	for n, set := range made {
		if difference := there.difference(describeSet(set), namesakes[n]); difference != "" {
			differences = append(differences, fmt.Sprintf("objects %q: %s", set.Name, difference))
		}
	}
	if len(differences) > 0 {
		return fmt.Errorf("%w: it differs from what run %s kept:\n  %s\nchange the profile, or keep new objects with --keep", profiles.ErrUnfit, p.Reuse, strings.Join(differences, "\n  "))
	}
	return nil
}

func (k kept) difference(is keptSet, was *keptSet) string {
	switch {
	case was == nil && is.Count == 0: // it has only a pool
		return ""
	case was == nil:
		return "no set of that name was kept, only " + strings.Join(fold.Map(k.Sets, func(set keptSet) string { return strconv.Quote(set.Name) }), ", ")
	case is.Resource != was.Resource:
		return fmt.Sprintf("the resource is %s, and was %s", is.Resource, was.Resource)
	case is.Count != was.Count:
		return fmt.Sprintf("the count is %d, and was %d", is.Count, was.Count)
	case is.Size != was.Size:
		return fmt.Sprintf("the size is %d bytes, and was %d", is.Size, was.Size)
	case is.Template != was.Template:
		return "the shape or the template, or a parameter in it, has changed"
	}
	return ""
}

// findKept looks wherever a run puts its markers.
func (p *Plan) findKept(ctx context.Context, c *kube.Client, made []*objects.Spec) (there kept, err error) {
	home := cmp.Or(p.Namespace, kube.Name(p.Reuse, "0"))
	markers := []kube.Object{{Place: new(kube.Leases.In(home)), Name: kube.KeptName(p.Reuse)}}
	for _, set := range made {
		markers = append(markers, kube.Object{Place: new(set.Type.In(home)), Name: set.FullName(kube.KeptName(p.Reuse))})
	}
	for _, m := range markers {
		marker, err := c.Lookup(ctx, *m.Place, m.Name)
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return there, fmt.Errorf("looking for what run %s kept: %w", p.Reuse, err)
		}
		if marker != nil && json.Unmarshal([]byte(marker.Annotations[KeptAnnotation]), &there) == nil && len(there.Sets) > 0 {
			p.keptAt = m.Place
			return there, nil
		}
	}
	return there, fmt.Errorf("%w: run %s has kept nothing here; if it used -n, pass the same. `kubectl cpload cleanup --dry-run` lists what is kept", profiles.ErrUnfit, p.Reuse)
}
