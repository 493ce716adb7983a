package profiles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/filekind"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

const kind = "LoadProfile"

// Defaults that depend on another field, or that a zero also asks for. The
// others are tags on the fields.
const (
	defaultQPS           = 5
	defaultBurst         = 10
	defaultExistingCount = 1000
	defaultBatch         = 10
)

// Parse reads a profile in YAML or JSON, fills in its defaults, expands its
// shorthands and validates it. The error has one line for each problem, like
// "SOURCE:12: spec.clients[0].rate: ...".
func Parse(source string, data []byte) (*Profile, error) {
	return (&Source{Name: source, Text: data}).Parse(nil)
}

// Parse is [Parse] with new values for some of the profile's parameters.
func (s *Source) Parse(params map[string]string) (*Profile, error) {
	source, data := s.Name, s.Text
	doc, err := strictyaml.Load(source, data)
	if err == nil {
		err = doc.Expect(APIVersion, kind)
	}
	if err != nil {
		return nil, filekind.Explain(offerVariables(err), source, data, filekind.Profile)
	}
	// A first reading finds what the variables are. Whatever is wrong in it, the second reports.
	draft, p := new(Profile), new(Profile)
	schema.Decode(doc.Draft(), draft)
	if err := draft.Spec.set(params); err != nil {
		return nil, err
	}
	known := draft.Spec.scope()
	if err := doc.Use(known); err != nil {
		return nil, err
	}
	schema.Decode(doc, p)
	p.Spec.Params = draft.Spec.Params
	if err := s.readTemplates(doc, p, known); err != nil {
		return nil, err
	}
	p.fillDefaults(doc)
	p.Spec.resolveNames()
	// Shorthands are checked before they are expanded, while paths still match the file.
	if err := doc.Err(p.check()); err != nil {
		return nil, err
	}
	p.Spec.Stages, p.Spec.Duration = p.Spec.stages(), 0
	p.Spec.Thresholds = p.Spec.expandPresets(p.Spec.Thresholds)
	if err := doc.Err(p.check()); err != nil { // presets may have made too many thresholds
		return nil, err
	}
	return p, nil
}

func (p *Profile) fillDefaults(doc *strictyaml.Document) {
	p.APIVersion, p.Kind = APIVersion, kind
	p.Metadata.Name = cmp.Or(p.Metadata.Name, "unnamed")
	for i := range p.Spec.Objects {
		set := &p.Spec.Objects[i]
		set.Resource = strings.ToLower(strings.TrimSpace(set.Resource))
		for j := range set.Await {
			set.Await[j].Name = cmp.Or(set.Await[j].Name, set.Await[j].usualName())
		}
		if set.Existing && !doc.Has(item("spec.objects", i)+".count") {
			set.Count = defaultExistingCount
		}
	}
	for i := range p.Spec.Stages {
		stage := &p.Spec.Stages[i]
		stage.Name = cmp.Or(stage.Name, fmt.Sprintf("stage-%d", i+1))
		if i > 0 && stage.RampTo != nil && !doc.Has(item("spec.stages", i)+".scale") {
			stage.Scale = p.Spec.Stages[i-1].endScale()
		}
	}
	for i := range p.Spec.Clients {
		if doc.Blank(item("spec.clients", i) + ".as.user") { // so that a parameter can offer an identity, and default to none
			p.Spec.Clients[i].As = nil
		} else if as := p.Spec.Clients[i].As; as != nil {
			as.Groups = slices.DeleteFunc(as.Groups, func(group string) bool { return group == "" })
		}
		p.Spec.Clients[i].fillDefaults()
	}
}

func (g *Group) fillDefaults() {
	g.QPS = cmp.Or(g.QPS, defaultQPS)
	g.Burst = cmp.Or(g.Burst, defaultBurst)
	for i := range g.Requests {
		r := &g.Requests[i]
		if r.Verb == DeleteCollection {
			r.Limit = cmp.Or(r.Limit, defaultBatch)
		}
		if r.Verb.Class() == ClassRead && r.Path == "" {
			r.Read = cmp.Or(r.Read, Consistent)
		}
		if r.Verb == List {
			r.Scope = cmp.Or(r.Scope, NamespaceScope)
		}
		if r.Verb == Patch {
			r.PatchType = cmp.Or(r.PatchType, MergePatch)
		}
	}
	for i := range g.Watches {
		g.Watches[i].Scope = cmp.Or(g.Watches[i].Scope, NamespaceScope)
	}
	if g.Informers != nil {
		g.Informers.Scope = cmp.Or(g.Informers.Scope, ClusterScope)
	}
}

// resolveNames spells each reference to a set, a group or a stage as its definition does.
func (s *Spec) resolveNames() {
	c := newChecker(s)
	sets, groups, stages := resolver(c.setNames), resolver(c.groupNames), resolver(c.stageNames)
	for _, g := range s.Clients {
		for i := range g.Requests {
			sets(&g.Requests[i].Objects)
		}
		for i := range g.Watches {
			sets(&g.Watches[i].Objects)
		}
		for _, name := range g.behaviourSets() {
			sets(name)
		}
		for i := range g.Stages {
			stages(&g.Stages[i])
		}
	}
	for i := range s.Thresholds {
		groups(&s.Thresholds[i].Clients)
		stages(&s.Thresholds[i].Stage)
		sets(&s.Thresholds[i].Objects)
	}
}

// resolver forgives letter case and surrounding spaces where only one name fits.
func resolver(names []string) func(reference *string) {
	fold := func(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
	fits := map[string][]string{}
	for _, name := range names {
		fits[fold(name)] = append(fits[fold(name)], name)
	}
	return func(reference *string) {
		if fit := fits[fold(*reference)]; len(fit) == 1 {
			*reference = fit[0]
		}
	}
}

func item(path string, i int) string {
	return fmt.Sprintf("%s[%d]", path, i)
}
