// Package recorded makes a profile of what a run's subject sent, so that one agent can be run as many.
package recorded

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

var selectivity = map[result.Selects]traffic.Selectivity{result.SelectsSome: traffic.Some, result.SelectsOne: traffic.Single}

// A profile's numbers cannot hold a variable, so each that stands for the copies is written as 2, and found again in the text.
var copiesInText = regexp.MustCompile(`(?m)^( +count: | +- \{name: steady, .*scale: )2\b`)

// Import returns the profile, and lines that say what it stands for.
func Import(s *result.Subject) (text []byte, summary []string, err error) {
	if s.LoadSeconds <= 0 {
		return nil, nil, errors.New("its subject was not followed to the end of the load; use a complete run")
	}
	table, who := traffic.NewTable(), traffic.Who{Agent: s.Program}
	table.Cover(time.Unix(0, 0), time.Unix(0, 0).Add(time.Duration(min(s.LoadSeconds, 1e9)*float64(time.Second))))
	for _, c := range s.Calls {
		if c.Phase == result.PhaseLoad && c.Verb != "watch" {
			table.Add(traffic.Key{Who: who, Form: formOf(c.SubjectRequest), Code: c.Code}, traffic.Cost{Count: c.Count, Bytes: c.Bytes})
		}
	}
	for _, w := range s.Watches {
		if row := table.Add(traffic.Key{Who: who, Form: formOf(w.SubjectRequest)}, traffic.Cost{Count: w.Opened}); row != nil {
			row.Open += float64(w.MostOpen)
		}
	}
	draft, err := table.Draft(traffic.Options{Command: "subject", Source: "recording", Top: 1, Anonymize: true})
	if err != nil {
		return nil, draft.Summary, err
	}
	spec := &draft.Profile.Spec
	spec.Params = map[string]profiles.Param{"copies": "1"}
	spec.Stages, spec.Duration = []profiles.Stage{{Name: "steady", Duration: spec.Duration, Measure: true, Scale: 2}}, 0
	for i := range spec.Clients {
		spec.Clients[i].Count = 2
	}
	draft.Comments.Addf("spec.params", "Each copy has its own connection and watches, and sends what the subject did under load. "+
		"Its start-up is left out. The copies share the objects, so raise the counts for many that write.")
	if text, err = draft.Text(); err != nil {
		return nil, draft.Summary, err
	}
	return copiesInText.ReplaceAll(text, []byte(`${1}"$$(params.copies)"`)), draft.Summary, nil
}

func formOf(r result.SubjectRequest) traffic.Form {
	f := traffic.Form{
		Verb: profiles.Verb(r.Verb), Read: r.Read, Limit: r.Limit, Selectivity: selectivity[r.Selects],
		LaterPage: r.LaterPage, DryRun: r.DryRun, AllNamespaces: r.AllNamespaces,
	}
	if r.Apply {
		f.Verb = profiles.Apply
	}
	if resource, subresource, _ := strings.Cut(r.Resource, "/"); resource == "" {
		f.Path = r.Resource
	} else {
		f.Resource, f.Subresource = resource, profiles.Subresource(subresource)
	}
	return f
}
