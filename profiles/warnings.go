package profiles

import (
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/variables"
)

// Warnings names what is legal in a valid profile, but probably not meant.
func (p *Profile) Warnings() []string {
	var warnings []string
	used := map[string]bool{}
	for _, g := range p.Spec.Clients {
		peak, allowed := 0.0, float64(g.Count)*float64(g.QPS)
		sends := p.Spec.sentForEach(g)
		for _, stage := range p.Spec.stages() {
			if g.SendsIn(stage.Name) {
				peak = max(peak, float64(g.Rate)*stage.peakScale()*sends)
			}
		}
		// The margin keeps a rounding error, as in 0.1 x 3, from counting as excess.
		if g.QPS > 0 && peak > allowed*(1+1e-9) {
			warnings = append(warnings, fmt.Sprintf(
				"group %q offers up to %.7g requests a second, but count x qps (%d x %.7g) lets only %.7g through, "+
					"so the rest will wait in the clients; to load the server instead, raise count or qps, or set qps to -1",
				g.Name, peak, g.Count, float64(g.QPS), allowed))
		}
		if rate := g.StartRate(); rate > 0 && float64(g.Count-1) >= float64(rate)*p.Spec.length().Seconds() {
			warnings = append(warnings, fmt.Sprintf(
				"group %q takes %.0f s to start at its startRate, so the load ends before all have, and a limit on sync will fail; run for longer",
				g.Name, float64(g.Count)/float64(rate)))
		}
		for _, r := range g.Requests {
			used[r.Objects] = true
			warnings = append(warnings, goTemplating(fmt.Sprintf("a body of group %q", g.Name), string(r.Body))...)
		}
		for _, w := range g.Watches {
			used[w.Objects] = true
		}
		for _, name := range g.behaviourSets() {
			used[*name] = true
		}
	}
	for _, set := range p.Spec.Objects {
		warnings = append(warnings, goTemplating(fmt.Sprintf("the template of the set %q", set.Name), string(set.Template))...)
		for _, variable := range variablesOf(string(set.Template)) {
			name, _ := variables.SetOf(variable)
			used[name] = true
		}
	}
	for i, t := range p.Spec.Thresholds {
		if why := p.Spec.whyNoSample(t); why != "" {
			warnings = append(warnings, fmt.Sprintf("threshold %d %s can match no sample, and will fail: %s", i+1, describe(t), why))
		}
	}
	for _, set := range p.Spec.Objects {
		if !used[set.Name] && set.PartOf == "" {
			warnings = append(warnings, fmt.Sprintf("no request or watch uses the set %q", set.Name))
		}
	}
	return warnings
}

func describe(t Threshold) []byte {
	text, _ := schema.JSON(t) // the limits of a valid profile always encode
	return text
}

func (s *Spec) whyNoSample(t Threshold) string {
	loaded := func(stage Stage) bool {
		return (t.Stage == "" || t.Stage == stage.Name) && stage.Measure && stage.peakScale() > 0
	}
	watched := map[string]bool{}
	for _, g := range s.Clients {
		for _, w := range g.Watches {
			if t.selectsGroup(g) {
				watched[w.Objects] = true
			}
		}
	}
	writesWatched := func(g Group) bool {
		return slices.ContainsFunc(g.Requests, func(r Request) bool { return r.Verb.Class() == ClassMutating && watched[r.Objects] })
	}
	switch {
	case t.Sets(OfRequests) && len(s.sentVerbs(t)) == 0:
		return "no selected group sends such requests"
	case t.Sets(OfRequests) && !slices.ContainsFunc(s.stages(), loaded):
		return "no selected stage is measured and has a scale above 0"
	case t.Sets(OfServer) && !slices.ContainsFunc(s.stages(), func(stage Stage) bool { return stage.Measure && (t.Stage == "" || t.Stage == stage.Name) }):
		return "no selected stage is measured"
	case t.Sets(OfWatches) && len(watched) == 0:
		return "no selected group has watches"
	case t.WatchLagP99 != nil && !slices.ContainsFunc(s.Clients, writesWatched):
		return "lag is timed from this run's writes, and none goes to a watched set"
	}
	return ""
}
