package plan

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/profiles"
)

// NamespaceAdvice is the way out when a namespace is refused.
const NamespaceAdvice = "give it what a policy asks for with namespaceLabels, or use an existing one with -n"

// NamespaceManifest returns one of those that a run makes.
func (p *Plan) NamespaceManifest(name, runID string) []byte {
	return objects.Bare(kube.Namespaces, metav1.ObjectMeta{Name: name, Labels: p.Profile.Spec.NamespaceLabels, Annotations: p.Profile.Spec.NamespaceAnnotations}, runID)
}

// atStart is how many of a set's objects set-up makes.
func (p *Plan) atStart(set *objects.Spec) int {
	if p.Reuse != "" {
		return set.PoolSeed()
	}
	return set.Count + set.PoolSeed()
}

// trySetUp has the server admit one object of each set, and a namespace, in dry runs.
func (p *Plan) trySetUp(ctx context.Context, c *kube.Client) error {
	if p.Hosted() || p.isGuest() {
		return nil
	}
	id := kube.NewRunID()
	if p.Namespaces > 0 && p.Reuse == "" && p.onCluster() {
		_, err := c.Try(ctx, kube.Namespaces.In(""), p.NamespaceManifest(kube.Name(id, "0"), id))
		if errors.Is(err, kube.ErrUntried) {
			p.note("untried", "making a namespace: %v", err)
		} else if err != nil {
			return fmt.Errorf("the server would refuse the run's namespaces: %w; %s", err, NamespaceAdvice)
		}
	}
	var hazards []string
	p.admitted = map[*objects.Spec][]byte{}
	for _, set := range p.Sets {
		if set.Existing || set.Template == "" && !set.Type.IsReview() && (p.atStart(set)+set.Pool == 0 || !p.onCluster()) {
			continue
		}
		// The run's own namespaces do not exist yet, so another stands in for them.
		trial := objects.NewSet(set, id, []string{metav1.NamespaceDefault}, shard.Whole)
		stored, err := c.Try(ctx, trial.PlaceOf(objects.Object{}), trial.Manifest(objects.Object{}, objects.Stamp{}))
		if err == nil {
			p.admitted[set], hazards = stored, append(hazards, checkAdmitted(set, stored)...)
		} else if err := p.judgeRefusal(set, err); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return p.allow(hazards)
}

// judgeRefusal returns an error only if the template is malformed, or set-up is sure to meet the same refusal.
func (p *Plan) judgeRefusal(set *objects.Spec, refusal error) error {
	advice := ""
	if p.atStart(set) == 0 {
		advice = "; to time refusals, name their cause in the request, as in expect: policy-denied"
	}
	standIn, malformed := set.Type.Namespaced && set.Namespace == "", isMalformed(refusal)
	switch {
	case !p.onCluster() && !malformed: // the core refuses what its settings tell it to
	case p.onlyRefused(set):
	case errors.Is(refusal, kube.ErrUntried):
		p.note("untried", "%s: %v", about(set), refusal)
	case standIn && !malformed && (apierrors.IsNotFound(refusal) || kube.IsAboutNamespace(refusal)):
	case standIn && !malformed:
		p.note("may-be-refused", "%s were refused in a dry run in the namespace default, and may be in the run's own: %v%s", about(set), refusal, advice)
	case !malformed && (p.atStart(set) == 0 || set.NamesOthers() || len(set.Parts) > 0), // refusals may be what is measured, or the others may mend it
		p.Reuse != "" && set.Count > 0 && malformed: // the objects are there, so the server once took the template
		p.note("may-be-refused", "%s were refused in a dry run: %v%s", about(set), refusal, advice)
	case set.Template == "" && malformed:
		return fmt.Errorf("the server would refuse %s: %w; give the set a template", about(set), refusal)
	case len(set.RenamedKeys()) > 0:
		return fmt.Errorf("the server would refuse %s: %w; if it wants a label or an annotation that was renamed, list that under keepKeys", about(set), refusal)
	default:
		return fmt.Errorf("the server would refuse %s: %w", about(set), refusal)
	}
	return nil
}

// isMalformed reports whether the server's own validation refused an object, as it would in any namespace.
func isMalformed(err error) bool {
	return (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) && !kube.Says(err, "denied ")
}

// checkExisting makes sure that there is something to get.
func (p *Plan) checkExisting(ctx context.Context, c *kube.Client) error {
	for _, set := range p.Sets {
		if !set.Existing || len(set.Names) > 0 || !set.Verbs[profiles.Get] || !p.onCluster() {
			continue
		}
		if n, err := c.Count(ctx, set.Type.In(set.Namespace)); err == nil && n == 0 {
			return fmt.Errorf("%s: %w", about(set), ErrNoneToGet)
		}
	}
	return nil
}

// ErrNoneToGet is the error of an existing set that is empty.
var ErrNoneToGet = errors.New("there are none to get; name a namespace that has some, or remove existing: true to have them made")
