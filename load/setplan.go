package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	minPool, maxPool = 100, 10_000
	// serverAdditions estimates what the server adds to an object: UID, times and managedFields.
	serverAdditions = 600
)

// setPlan is a profile's set of objects, resolved against the server.
type setPlan struct {
	PlannedSet
	spec      setSpec
	index     int
	resource  resource
	blueprint *blueprint // nil for an existing set
	verbs     map[profiles.Verb]bool
	watched   bool
}

// poolSeed is how many objects the pool starts with.
func (s *setPlan) poolSeed() int {
	if s.verbs[profiles.Delete] {
		return (s.Pool + 1) / 2
	}
	return 0
}

// exclusive reports whether updates must carry a version, so that each object can take only one write at a time.
func (s *setPlan) exclusive() bool {
	return s.verbs[profiles.Update] && !s.resource.unconditionalUpdate()
}

func (p *Plan) set(name string) *setPlan {
	return p.sets[slices.IndexFunc(p.sets, func(s *setPlan) bool { return s.Name == name })]
}

// fixedNamespace is the one namespace that a set keeps to, if any.
func (p *Plan) fixedNamespace(set *setPlan) string {
	switch {
	case !set.resource.Namespaced:
		return ""
	case set.spec.Namespace != "":
		return set.spec.Namespace
	}
	return p.options.Namespace
}

func (p *Plan) planSets(ctx context.Context, a *admin) error {
	known, silent, err := discover(ctx, a)
	if err != nil {
		return err
	}
	var hazards []string
	for i, spec := range p.setSpecs() {
		set, err := p.planSet(i, spec, known)
		if err != nil {
			if len(silent) > 0 {
				err = fmt.Errorf("%w (discovery got no answer from %s)", err, strings.Join(silent, ", "))
			}
			return fmt.Errorf("%w: objects %q: %w", ErrProfile, spec.Name, err)
		}
		p.sets = append(p.sets, set)
		if spec.Existing {
			continue
		}
		if set.resource.Namespaced && p.options.Namespace == "" {
			p.Namespaces = p.profile.Spec.Namespaces
		}
		if reason := hazard(set.resource, set.blueprint.template); reason != "" && !spec.AsNodes {
			hazards = append(hazards, fmt.Sprintf("objects %q (%s): %s", spec.Name, set.resource, reason))
		} else if !set.resource.builtIn() {
			p.note("custom-resource", "a controller of %s may act on the objects that this run makes", set.resource)
		}
	}
	if len(hazards) > 0 && !p.options.AllowUnsafe {
		return fmt.Errorf("this profile could harm the cluster:\n  %s\nchange it, or pass --allow-unsafe if you mean it",
			strings.Join(hazards, "\n  "))
	}
	return nil
}

func (p *Plan) planSet(index int, spec setSpec, known catalog) (*setPlan, error) {
	r, err := resolveSet(spec.ObjectSet, known)
	if err != nil {
		return nil, err
	}
	set := &setPlan{
		PlannedSet: PlannedSet{Name: spec.Name, Resource: r.String(), Existing: spec.Existing, ClusterScoped: !r.Namespaced},
		spec:       spec, index: index, resource: r, verbs: map[profiles.Verb]bool{},
	}
	churn, err := p.noteUses(set)
	if err != nil {
		return nil, err
	}
	if len(spec.Names) > 0 && r.Namespaced && p.fixedNamespace(set) == "" {
		return nil, fmt.Errorf("%s are in namespaces, so names needs one; give the set a namespace", r)
	}
	if spec.Existing {
		return set, nil
	}
	if !r.supports("create", "list", "delete") {
		return nil, fmt.Errorf("%s cannot be created, listed and deleted, so a run cannot make them; set existing: true to read them", r)
	}
	if set.blueprint, err = newBlueprint(spec.ObjectSet, r, p.seed("objects/"+spec.Name)); err != nil {
		return nil, err
	}
	if spec.Nodes > 0 {
		set.blueprint.nodeOf = func(runID string, n int) string { return nodeName(runID, spec.group, n%spec.Nodes) }
	}
	sample, _ := set.blueprint.make("cpload", "default", "sample", index, 0) // newBlueprint has tried it
	set.Count, set.Bytes = spec.Count, int64(len(sample.json()))+serverAdditions
	if set.verbs[profiles.Create] || set.verbs[profiles.Delete] {
		if set.Pool = spec.Pool; set.Pool == 0 {
			set.Pool = int(min(max(math.Ceil(churn), minPool), maxPool))
		}
	}
	return set, nil
}

// noteUses records what the groups do with a set, and returns the creates and
// deletes that may be under way within two seconds.
func (p *Plan) noteUses(set *setPlan) (churn float64, err error) {
	r, peak := set.resource, p.profile.PeakScale()
	used := func(group profiles.Group, verb string, selection profiles.Selection) {
		if !r.supports(verb) {
			err = fmt.Errorf("the server cannot %s %s; it offers %s", verb, r, strings.Join(r.Verbs, ", "))
		}
		if group.ContentType == profiles.Protobuf && !r.builtIn() {
			p.note("json-only", "clients %q use JSON for %s, which have no protobuf form", group.Name, r)
		}
		if selection.Scope == profiles.ClusterScope && r.Namespaced && p.options.Namespace != "" && set.spec.Namespace == "" {
			p.note("scope-narrowed", "scope: cluster on %q covers only the namespace %s, because of -n", set.Name, p.options.Namespace)
		}
	}
	for _, group := range p.profile.Spec.Clients {
		for _, request := range group.Requests {
			if request.Objects != set.Name {
				continue
			}
			set.verbs[request.Verb] = true
			used(group, apiVerb(request), request.Selection)
			if request.Subresource != "" && !r.hasStatus {
				err = fmt.Errorf("%s have no status subresource; remove subresource from the request", r)
			}
			if request.Subresource != "" && request.Verb != profiles.Get && !r.builtIn() {
				p.note("custom-status", "writes to the status of %s change nothing, and so cost less, unless its schema keeps status.conditions", r)
			}
			if request.PatchType == profiles.StrategicPatch && !r.builtIn() {
				err = fmt.Errorf("%s take no strategic merge patch; use patchType: merge", r)
			}
			if request.Verb == profiles.Create || request.Verb == profiles.Delete {
				churn += (2*float64(group.Rate) + 4*float64(group.Concurrency)) * peak * share(group, request)
			}
		}
		for _, use := range usesOf(group, set.Name) {
			for _, verb := range use.Verbs {
				used(group, verb, profiles.Selection{})
			}
		}
		for _, watch := range group.Watches {
			if watch.Objects == set.Name {
				set.watched = true
				used(group, "watch", watch.Selection)
			}
		}
	}
	return churn, err
}

// apiVerb is the name that discovery and RBAC have for a request's verb.
func apiVerb(r profiles.Request) string {
	switch {
	case r.Verb == profiles.Apply:
		return string(profiles.Patch)
	case r.Read == profiles.WatchList:
		return "watch"
	}
	return string(r.Verb)
}

// resolveSet finds a set's resource, in its template's version if it has one.
func resolveSet(spec profiles.ObjectSet, known catalog) (resource, error) {
	template := gjson.Parse(string(spec.Template))
	apiVersion, kind := template.Get("apiVersion").Str, template.Get("kind").Str
	if spec.Resource == "" {
		want := schema.FromAPIVersionAndKind(apiVersion, kind)
		if r, ok := known.find(func(r resource) bool { return r.gvk() == want }); ok {
			return r, nil
		}
		return resource{}, fmt.Errorf("the server has no kind %s in %s; `kubectl api-resources` lists what it has", kind, apiVersion)
	}
	if apiVersion != "" {
		inVersion := slices.DeleteFunc(slices.Clone(known), func(r resource) bool {
			return r.gvk().GroupVersion().String() != apiVersion
		})
		if _, ok := inVersion.resolve(spec.Resource); ok {
			known = inVersion
		} else if _, ok := known.resolve(spec.Resource); ok {
			return resource{}, fmt.Errorf("the server has no %s in %s, the template's apiVersion", spec.Resource, apiVersion)
		}
	}
	r, ok := known.resolve(spec.Resource)
	if !ok {
		advice := "`kubectl api-resources` lists what it has"
		if near, ok := known.nearest(spec.Resource); ok {
			advice = fmt.Sprintf("did you mean %q?", near)
		}
		return r, errors.New("the server has no resource " + string(quote(spec.Resource)) + "; " + advice)
	}
	if kind != "" && !strings.EqualFold(kind, r.Kind) {
		return r, fmt.Errorf("its template is a %s, but %s hold the kind %s", kind, r, r.Kind)
	}
	return r, nil
}
