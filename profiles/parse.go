package profiles

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

const kind = "LoadProfile"

// Defaults that depend on another field, or that a zero also asks for. The
// others are tags on the fields.
const (
	defaultQPS           = 5
	defaultBurst         = 10
	defaultExistingCount = 1000
)

var otherKinds = map[string]string{
	"coreconfig": "pass it with --core-config",
	"result":     "it is the output of a run, whose profile field holds what ran",
}

// Parse reads a profile in YAML or JSON, fills in its defaults, expands its
// shorthands and validates it. The error has one line for each problem, like
// "SOURCE:12: spec.clients[0].rate: ...".
func Parse(source string, data []byte) (*Profile, error) {
	doc, err := strictyaml.Load(source, data)
	if err != nil {
		return nil, err
	}
	if err := doc.Expect(APIVersion, kind); err != nil {
		got, _ := doc.Top("kind")
		if hint, ok := otherKinds[strings.ToLower(got)]; ok {
			return nil, fmt.Errorf("%w; %s", err, hint)
		}
		return nil, err
	}
	p := new(Profile)
	schema.Decode(doc, p)
	p.fillDefaults(doc)
	// Shorthands are checked before they are expanded, while paths still match the file.
	if err := doc.Err(p.check()); err != nil {
		return nil, err
	}
	p.Spec.Stages, p.Spec.Duration = p.Spec.stages(), 0
	p.Spec.Thresholds = p.Spec.expandPresets(p.Spec.Thresholds)
	return p, nil
}

func (p *Profile) fillDefaults(doc *strictyaml.Document) {
	p.APIVersion, p.Kind = APIVersion, kind
	p.Metadata.Name = cmp.Or(p.Metadata.Name, "unnamed")
	for i := range p.Spec.Objects {
		set := &p.Spec.Objects[i]
		set.Resource = strings.ToLower(strings.TrimSpace(set.Resource))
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
		p.Spec.Clients[i].fillDefaults()
	}
}

func (g *Group) fillDefaults() {
	g.QPS = cmp.Or(g.QPS, defaultQPS)
	g.Burst = cmp.Or(g.Burst, defaultBurst)
	for i := range g.Requests {
		r := &g.Requests[i]
		if r.Verb.Class() == ClassRead {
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
}

func item(path string, i int) string {
	return fmt.Sprintf("%s[%d]", path, i)
}
