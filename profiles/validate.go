package profiles

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// Limits, well above real use, past which a run would exhaust the generator.
const (
	maxNameLength  = 63
	maxWait        = time.Hour // a timeout or the drain
	maxStageLength = 30 * 24 * time.Hour
	maxScale       = 1_000_000
	maxRate        = 1_000_000
	maxClients     = 100_000
	maxConcurrency = 100_000
	maxWatches     = 200_000
	maxObjects     = 1_000_000
	maxNamespaces  = 10_000
	maxSize        = 3 << 20
	maxSeries      = 2_000
	maxItems       = 2_000 // in the list of sets, of stages, of groups or of thresholds
	maxRetries     = 1_000
	maxWeight      = 1e12
)

// MaxEndpoints is the most replicas that a run can be given.
const MaxEndpoints = 64

// Validate reports every problem of a profile whose defaults are filled in and
// whose shorthands are expanded, as Parse leaves them.
func (p *Profile) Validate() error {
	problems := p.check()
	if p.Spec.Duration != 0 {
		problems.Addf("spec.duration", "is a shorthand that only Parse expands; set stages")
	}
	for i, set := range p.Spec.Objects {
		if set.TemplateFile != "" {
			problems.Addf(item("spec.objects", i)+".templateFile", "is a shorthand that only Parse expands; set template")
		}
	}
	for i, t := range p.Spec.Thresholds {
		if t.Preset != "" {
			problems.Addf(item("spec.thresholds", i)+".preset", "is a shorthand that only Parse and With expand")
		}
	}
	return problems.In("")
}

func newChecker(s *Spec) *checker {
	c := &checker{spec: s, sets: map[string]ObjectSet{}}
	for _, set := range s.Objects {
		c.sets[set.Name] = set
		c.setNames = append(c.setNames, set.Name)
	}
	for _, g := range s.Clients {
		c.groupNames = append(c.groupNames, g.Name)
	}
	for _, stage := range s.stages() {
		c.stageNames = append(c.stageNames, stage.Name)
	}
	return c
}

// check allows the shorthands.
func (p *Profile) check() strictyaml.Problems {
	s := &p.Spec
	c := newChecker(s)
	c.total("spec.objects", "sets", float64(len(s.Objects)), maxItems)
	c.total("spec.stages", "stages", float64(len(s.Stages)), maxItems)
	c.total("spec.clients", "groups", float64(len(s.Clients)), maxItems)
	c.total("spec.thresholds", "thresholds", float64(len(s.Thresholds)), maxItems)
	if len(c.Problems) > 0 {
		return c.Problems // the checks below compare every name with every other
	}
	c.require(p.APIVersion == APIVersion, "apiVersion", "must be %s", APIVersion)
	c.require(p.Kind == kind, "kind", "must be %s", kind)
	c.name("metadata.name", p.Metadata.Name, nil)
	c.text("metadata.description", strings.NewReplacer("\n", " ", "\t", " ").Replace(p.Metadata.Description))
	if from := p.Metadata.Source; from != nil {
		figures := []float64{float64(from.Objects), from.RequestsPerSecond, from.ListBytesPerSecond, from.EventsPerSecond, from.CPUs, float64(from.MemoryBytes)}
		c.require(slices.Min(figures) >= 0 && slices.Max(figures) < 1e18, "metadata.source", "its figures must be numbers from 0 to 1e18")
	}
	between(c, "spec.namespaces", s.Namespaces, 1, maxNamespaces)
	between(c, "spec.drain", s.Drain, 0, maxWait)
	c.params()
	c.namespaceMetadata()
	for i, set := range s.Objects {
		c.name(item("spec.objects", i)+".name", set.Name, c.setNames[:i])
		c.require(!strings.Contains(set.Name, "/"), item("spec.objects", i)+".name", "may not hold a slash, which marks the sets that behaviours make")
		c.objectSet(item("spec.objects", i), set)
	}
	c.parts()
	c.stages()
	c.conditionalUpdates()
	c.require(len(s.Clients) > 0, "spec.clients", "is required: give at least one group of clients")
	for i, g := range s.Clients {
		c.name(item("spec.clients", i)+".name", g.Name, c.groupNames[:i])
		c.group(item("spec.clients", i), g)
	}
	for i, t := range s.Thresholds {
		c.threshold(item("spec.thresholds", i), t)
	}
	if len(c.Problems) == 0 {
		c.totals(p)
	}
	return c.Problems
}

func (c *checker) objectSet(path string, set ObjectSet) {
	c.text(path+".resource", set.Resource)
	between(c, path+".count", set.Count, 0, maxObjects)
	between(c, path+".size", set.Size, 0, maxSize)
	between(c, path+".pool", set.Pool, 0, maxObjects)
	if set.Existing {
		const message = "applies only to generated objects; remove it, or remove existing: true"
		c.require(set.Size == 0, path+".size", message)
		c.require(set.Template == "", path+".template", message)
		c.require(set.Shape == "", path+".shape", message)
		c.require(!set.KeepStatus, path+".keepStatus", message)
		c.require(set.Pool == 0, path+".pool", message)
		c.require(len(set.KeepKeys) == 0, path+".keepKeys", message)
		c.require(len(set.Await) == 0, path+".await", message)
		c.require(set.Resource != "", path+".resource", "is required, such as configmaps")
		c.require(set.Namespace == "" || len(validation.IsDNS1123Label(set.Namespace)) == 0, path+".namespace",
			"%s is not a namespace's name: use at most 63 lower-case letters, digits and dashes", strictyaml.Quote(set.Namespace))
		for i, name := range set.Names {
			c.text(item(path+".names", i), name)
			c.require(name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/%"), item(path+".names", i),
				"%s is not an object's name", strictyaml.Quote(name))
		}
		return
	}
	c.require(len(set.Names) == 0, path+".names", "applies only with existing: true; generated objects are named after their run")
	c.require(set.Namespace == "", path+".namespace",
		"applies only with existing: true; to generate objects in a namespace of yours, run with -n")
	if set.Shape != "" {
		oneOf(c, path+".shape", set.Shape, shapes)
		c.require(set.Template == "", path+".shape", "excludes a template; keep one or the other")
	}
	c.require(!set.KeepStatus || set.Template != "", path+".keepStatus", "needs a template with a status")
	for i, key := range set.KeepKeys {
		c.require(len(validation.IsQualifiedName(key)) == 0, item(path+".keepKeys", i), "%s is not the key of a label or an annotation, such as team", strictyaml.Quote(key))
	}
	var head struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
	}
	if set.Template != "" && json.Unmarshal([]byte(set.Template), &head) != nil {
		c.Addf(path+".template", "must be an object whose apiVersion and kind are text")
		return
	}
	c.variablesIn(path+".template", string(set.Template))
	c.require(!strings.Contains(head.APIVersion+head.Kind, "$("), path+".template", "its apiVersion and kind may not be variables; use one in resource")
	c.awaits(path+".await", set)
	c.require(set.Resource != "" || head.APIVersion != "" && head.Kind != "", path,
		"needs a resource, such as configmaps, or a template with apiVersion and kind")
}

func (c *checker) namespaceMetadata() {
	for _, field := range []struct {
		path    string
		entries map[string]string
	}{{"spec.namespaceLabels", c.spec.NamespaceLabels}, {"spec.namespaceAnnotations", c.spec.NamespaceAnnotations}} {
		c.total(field.path, "entries", float64(len(field.entries)), maxItems)
		for _, key := range slices.Sorted(maps.Keys(field.entries)) {
			problems := validation.IsQualifiedName(key)
			if field.path == "spec.namespaceLabels" {
				problems = append(problems, validation.IsValidLabelValue(field.entries[key])...)
			}
			if strings.HasPrefix(key, "cpload/") {
				problems = append(problems, "the prefix cpload/ marks a run's own; choose another")
			}
			if len(problems) > 0 {
				c.Addf(field.path, "%s: %s", strictyaml.Quote(key), problems[0])
			}
		}
	}
}

func (c *checker) stages() {
	s := c.spec
	if len(s.Stages) == 0 {
		if s.Duration == 0 {
			c.Addf("spec.duration", "give a duration above zero, such as 30s, or stages")
			return
		}
		between(c, "spec.duration", s.Duration, time.Millisecond, maxStageLength)
		return
	}
	c.require(s.Duration == 0, "spec.duration", "excludes stages, which have their own durations; keep one")
	c.require(slices.ContainsFunc(s.Stages, func(s Stage) bool { return s.Measure }), "spec.stages",
		"none is measured; remove measure: false from at least one")
	for i, stage := range s.Stages {
		path := item("spec.stages", i)
		c.name(path+".name", stage.Name, c.stageNames[:i])
		between(c, path+".duration", stage.Duration, time.Millisecond, maxStageLength)
		between(c, path+".scale", stage.Scale, 0, maxScale)
		if stage.RampTo != nil {
			between(c, path+".rampTo", *stage.RampTo, 0, maxScale)
		}
	}
}

func (c *checker) group(path string, g Group) {
	c.require(g.Name != "setup", path+".name", `"setup" marks unmeasured requests in the User-Agent; choose another name`)
	between(c, path+".count", g.Count, 1, maxClients)
	c.require(math.Abs(float64(g.QPS)) > 0 && !math.IsInf(float64(g.QPS), 0), path+".qps", "must be above 0, or -1 for no limit")
	between(c, path+".burst", g.Burst, 1, math.MaxInt32)
	between(c, path+".rate", g.Rate, 0, maxRate)
	between(c, path+".concurrency", g.Concurrency, 0, maxConcurrency)
	between(c, path+".total", g.Total, 0, math.MaxInt32)
	c.require(g.Total == 0 || len(g.Requests) > 0, path+".total", "counts requests, and the group has none; remove it")
	between(c, path+".retries", g.Retries, 0, maxRetries)
	between(c, path+".timeout", g.Timeout, time.Millisecond, maxWait)
	oneOf(c, path+".arrivals", g.Arrivals, arrivals)
	oneOf(c, path+".contentType", g.ContentType, contentTypes)
	c.identity(path, g)
	if g.Endpoint != nil {
		between(c, path+".endpoint", *g.Endpoint, 0, MaxEndpoints-1)
	}
	paced := g.Rate != 0 || g.Concurrency != 0
	switch {
	case len(g.Requests) == 0 && len(g.Watches) == 0 && !g.behaves():
		c.Addf(path, "does nothing; give it requests, watches, or a behaviour such as informers")
	case len(g.Requests) == 0 && paced:
		c.Addf(path, "has a rate or a concurrency but no requests; watches and behaviours need neither")
	case len(g.Requests) > 0 && !paced:
		c.Addf(path, "needs a rate (requests a second) or a concurrency (requests in flight) above 0")
	case g.Rate != 0 && g.Concurrency != 0:
		c.Addf(path+".concurrency", "excludes rate; keep rate for an open loop, or concurrency for a closed one")
	}
	for i, r := range g.Requests {
		c.request(item(path+".requests", i), r)
	}
	for i, w := range g.Watches {
		at := item(path+".watches", i)
		c.refers(at+".objects", "set", w.Objects, c.setNames)
		between(c, at+".count", w.Count, 1, maxWatches)
		between(c, at+".timeout", w.Timeout, 0, maxWait)
		c.require(w.Timeout%time.Second == 0, at+".timeout", "must be whole seconds, which is all that the API takes")
		c.selection(at, w.Selection)
	}
	c.require(len(g.Stages) == 0 || len(g.Requests) > 0, path+".stages", "applies only to requests; watches and behaviours last the whole load")
	for i, name := range g.Stages {
		c.refers(item(path+".stages", i), "stage", name, c.stageNames)
	}
	c.behaviours(path, g)
}

func (c *checker) identity(path string, g Group) {
	c.text(path+".context", g.Context)
	if g.As == nil {
		return
	}
	c.require(g.Context == "", path+".context", "excludes as; keep one")
	c.require(strings.TrimSpace(g.As.User) != "", path+".as.user", "is required: Kubernetes impersonates groups only with a user")
	c.text(path+".as.user", g.As.User)
	for i, group := range g.As.Groups {
		c.require(strings.TrimSpace(group) != "", item(path+".as.groups", i), "is empty; name a group or remove it")
		c.text(item(path+".as.groups", i), group)
	}
}

// totals holds the limits that no single field can break.
func (c *checker) totals(p *Profile) {
	type seriesKey struct {
		group, set string
		verb       Verb
	}
	var objects, clients, watches float64
	series := map[seriesKey]bool{}
	for _, set := range c.spec.Objects {
		if !set.Existing {
			objects += float64(set.Count + set.Pool + c.sets[set.PartOf].Pool)
		}
	}
	for _, g := range c.spec.Clients {
		clients += float64(g.Count)
		watches += float64(g.Count) * g.standingWatches()
		if g.NodeAgent != nil {
			objects += float64(g.Count) * float64(g.NodeAgent.Pods+2)
		}
		if g.behaves() {
			for _, verb := range g.sentVerbs() {
				series[seriesKey{g.Name, "", verb}] = true
			}
		}
		for _, r := range g.Requests {
			series[seriesKey{g.Name, r.Subject(), r.Verb}] = true
		}
	}
	c.total("spec.objects", "objects", objects, maxObjects)
	c.total("spec.clients", "clients", clients, maxClients)
	c.total("spec.clients", "requests a second at the peak", p.PeakRate(), maxRate)
	c.total("spec.clients", "requests in flight at the peak", p.PeakConcurrency(), maxConcurrency)
	c.total("spec.clients", "watches", watches, maxWatches)
	c.total("spec.clients", "series (stages x distinct group, verb and set)", float64(len(series)*len(c.stageNames)), maxSeries)
}
