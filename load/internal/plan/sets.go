package plan

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/lifecycle"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// maxPool bounds a pool that is sized from the rates.
const maxPool = 10_000

// Set returns one of the plan's by its name, or nil for one that this target goes without.
func (p *Plan) Set(name string) *objects.Spec { return p.byName[name] }

// generated returns the sets that the run makes.
func (p *Plan) generated() []*objects.Spec {
	return slices.DeleteFunc(slices.Clone(p.Sets), func(set *objects.Spec) bool { return !set.Generated() })
}

// unresolvedSets returns the profile's sets, and then those that its behaviours imply.
func (p *Plan) unresolvedSets() (sets []*objects.Spec) {
	for _, parts := range []bool{true, false} { // set-up makes an object's parts before the object
		for _, set := range p.Profile.Spec.Objects {
			if (set.PartOf != "") == parts {
				sets = append(sets, &objects.Spec{ObjectSet: set})
			}
		}
	}
	for i, group := range p.Profile.Spec.Clients {
		for _, b := range actor.Of(group) {
			for _, set := range b.Makes {
				if !set.AsNodes || p.NoScheduler {
					sets = append(sets, &objects.Spec{ObjectSet: set.ObjectSet, Group: i, Nodes: set.Nodes, AsNodes: set.AsNodes})
				}
			}
		}
	}
	return sets
}

func (p *Plan) planSets(ctx context.Context, c *kube.Client) error {
	known, silent, err := c.Discover(ctx)
	if err != nil {
		return err
	}
	p.catalog, p.silent = known, silent
	p.Sets, p.byName = p.unresolvedSets(), map[string]*objects.Spec{}
	for i, set := range p.Sets {
		set.Index, set.Verbs, p.byName[set.Name] = i, map[profiles.Verb]bool{}, set
		set.Params, set.Others, set.AllowUnsafe = p.Profile.Spec.Params, p.byName, p.AllowUnsafe
	}
	p.listUses()
	p.joinParts()
	for _, set := range p.Sets {
		if err := p.resolve(set, known); err != nil {
			if len(silent) > 0 {
				err = fmt.Errorf("%w (discovery got no answer from %s)", err, strings.Join(silent, ", "))
			}
			return unfitSet(set, err)
		}
	}
	p.fitLimits(ctx, c)
	for _, set := range p.Sets { // once all are resolved, since a template may name another set's objects
		if err := p.design(set); err != nil {
			return unfitSet(set, err)
		}
	}
	return nil
}

func unfitSet(set *objects.Spec, err error) error {
	return fmt.Errorf("%w: objects %q: %w", profiles.ErrUnfit, set.Name, err)
}

func (p *Plan) resolve(set *objects.Spec, known kube.Catalog) (err error) {
	if set.Type, err = resolveSet(set.ObjectSet, known); err != nil {
		return err
	}
	r := set.Type
	if err := p.checkUses(set); err != nil {
		return err
	}
	if set.Namespace = cmp.Or(set.Namespace, p.Namespace); !r.Namespaced {
		set.Namespace = ""
	}
	set.Spread = 1
	switch {
	case len(set.Names) > 0 && r.Namespaced && set.Namespace == "":
		return fmt.Errorf("%s are in namespaces, so names needs one; give the set a namespace", r)
	case set.Existing:
		return nil
	case r.IsReview() && (set.Whole != nil || len(set.Parts) > 0):
		return fmt.Errorf("%s are answered and never stored, so they cannot be among several documents; give them a set of their own", r)
	case r.IsReview() && (set.Size > 0 || len(set.Await) > 0):
		return fmt.Errorf("%s are answered and never stored; remove size and await", r)
	case r.IsReview():
		if set.Count = 0; r.Namespaced {
			set.Namespace = cmp.Or(set.Namespace, metav1.NamespaceDefault)
		}
	case !r.Supports("create", "list", "delete"):
		return fmt.Errorf("%s cannot be created, listed and deleted, so a run cannot make them; set existing: true to read them", r)
	case r.Namespaced && p.Namespace == "":
		p.Namespaces, set.Spread = p.Profile.Spec.Namespaces, p.Profile.Spec.Namespaces
	}
	return nil
}

// design sizes a generated set's pool, and works out how its objects are made.
func (p *Plan) design(set *objects.Spec) error {
	if set.Existing {
		return nil
	}
	for _, await := range set.Await {
		if err := lifecycle.Check(await); err != nil {
			return err
		}
	}
	set.Pool = p.poolOf(cmp.Or(set.Whole, set))
	return set.Design(p.Seed("objects/" + set.Name))
}

func (p *Plan) poolOf(set *objects.Spec) int {
	if !set.Generated() || !slices.ContainsFunc(p.requestsTo(set), profiles.Request.UsesPool) {
		return 0
	}
	// It holds the creates and deletes that may be under way within two seconds.
	churn := p.Profile.Peak(func(g profiles.Group, scale float64) float64 {
		return (2*float64(g.Rate) + 4*float64(g.Concurrency)) * scale * (shareOf(g, set.Name, creates) + shareOf(g, set.Name, deletes))
	})
	return cmp.Or(set.Pool, int(min(max(math.Ceil(churn), objects.MinPool), maxPool)))
}

// joinParts gives each part the creates and deletes of its whole.
func (p *Plan) joinParts() {
	for _, set := range p.Sets {
		if set.PartOf == "" {
			continue
		}
		set.Join(p.Set(set.PartOf))
		for _, u := range p.uses[set.Whole] {
			if u.request != nil && u.request.ReachesParts() {
				p.uses[set] = append(p.uses[set], use{group: u.group, verb: u.verb})
			}
		}
	}
}

// resolveSet finds a set's resource, in its template's version if it has one.
func resolveSet(spec profiles.ObjectSet, known kube.Catalog) (kube.Resource, error) {
	template := gjson.Parse(string(spec.Template))
	apiVersion, kind := template.Get("apiVersion").Str, template.Get("kind").Str
	if spec.Resource == "" {
		want := schema.FromAPIVersionAndKind(apiVersion, kind)
		if r, ok := known.Find(func(r kube.Resource) bool { return r.GVK() == want }); ok {
			return r, nil
		}
		return kube.Resource{}, fmt.Errorf("the server has no kind %s in %s; `kubectl api-resources` lists what it has", kind, apiVersion)
	}
	if apiVersion != "" {
		inVersion := slices.DeleteFunc(slices.Clone(known), func(r kube.Resource) bool {
			return r.GVK().GroupVersion().String() != apiVersion
		})
		if _, ok := inVersion.Resolve(spec.Resource); ok {
			known = inVersion
		} else if _, ok := known.Resolve(spec.Resource); ok {
			return kube.Resource{}, fmt.Errorf("the server has no %s in %s, the template's apiVersion", spec.Resource, apiVersion)
		}
	}
	r, ok := known.Resolve(spec.Resource)
	if !ok {
		advice := "`kubectl api-resources` lists what it has"
		if near, ok := known.Nearest(spec.Resource); ok {
			advice = fmt.Sprintf("did you mean %q?", near)
		}
		return r, fmt.Errorf("the server has no resource %q; %s", spec.Resource, advice)
	}
	if kind != "" && !strings.EqualFold(kind, r.Kind) {
		return r, fmt.Errorf("its template is a %s, but %s hold the kind %s", kind, r, r.Kind)
	}
	return r, nil
}
