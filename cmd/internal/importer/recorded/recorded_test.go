package recorded

import (
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestCopiesMultiplyTheRateAndTheWatches(t *testing.T) {
	call := func(phase result.SubjectPhase, verb, resource string, count int64) result.SubjectCall {
		return result.SubjectCall{Phase: phase, SubjectRequest: result.SubjectRequest{Verb: verb, Resource: resource}, Code: 200, Count: count}
	}
	text, _, err := Import(&result.Subject{
		Program: "agent", LoadSeconds: 20,
		Calls: []result.SubjectCall{
			call(result.PhaseStartUp, "list", "pods", 500), call(result.PhaseLoad, "get", "secrets", 6),
			call(result.PhaseLoad, "update", "dbs.example.com/status", 4),
		},
		Watches: []result.SubjectWatch{{SubjectRequest: result.SubjectRequest{Verb: "watch", Resource: "secrets"}, Opened: 9, MostOpen: 2}},
	})
	check.Must(t, err)
	t.Log(string(text))
	p, err := (&profiles.Source{Name: "imported", Text: text}).Parse(map[string]string{"copies": "2000"})
	check.Must(t, err)
	check.Equal(t, "requests a second", p.PeakRate(), 1000)
	check.Equal(t, "seconds", p.Duration().Seconds(), 20)
	check.Equal(t, "clients", p.Spec.Clients[0].Count, 2000)
	check.Equal(t, "watches of each", p.Spec.Clients[0].Watches[0].Count, 2)
}
