package result

import (
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestASubjectsFaultsAreToldFromItsUsualWork(t *testing.T) {
	call := func(verb, resource string, code int, count int64) SubjectCall {
		return SubjectCall{Phase: PhaseLoad, SubjectRequest: SubjectRequest{Verb: verb, Resource: resource}, Code: code, Count: count}
	}
	with := func(c SubjectCall, phase SubjectPhase, unchanged, rewrites int64) SubjectCall {
		c.Phase, c.Unchanged, c.Rewrites = phase, unchanged, rewrites
		return c
	}
	status := call("update", "dbs/status", 200, 300)
	for name, c := range map[string]struct {
		calls []SubjectCall
		want  string
	}{
		"a few needless calls":       {[]SubjectCall{call("update", "dbs/status", 409, 120), with(status, PhaseLoad, 40, 0), call("list", "pods", 200, 12)}, ""},
		"gets of what is not cached": {[]SubjectCall{call("get", "secrets", 200, 500)}, ""},
		"gets after conflicts":       {[]SubjectCall{call("get", "dbs", 200, 150), call("update", "dbs/status", 409, 150), status}, ""},
		"late steps":                 {[]SubjectCall{with(status, PhaseIdle, 0, 0)}, ""},
		"leader election":            {[]SubjectCall{with(call("update", "leases.coordination.k8s.io", 200, 99), PhaseIdle, 0, 99)}, ""},
		"gets of what is cached":     {[]SubjectCall{call("get", "dbs", 200, 150)}, "uncached-reads"},
		"conflicts":                  {[]SubjectCall{call("update", "dbs/status", 409, 400), status}, "conflict-loop"},
		"needless writes":            {[]SubjectCall{with(status, PhaseLoad, 200, 0)}, "unchanged-writes"},
		"a loop with its conflicts":  {[]SubjectCall{with(status, PhaseIdle, 0, 300), call("update", "dbs/status", 409, 400)}, "hot-loop"},
	} {
		run := New()
		run.Subject = &Subject{Objects: 100, IdleSeconds: 3, Calls: c.calls, Watches: []SubjectWatch{
			{SubjectRequest: SubjectRequest{Resource: "dbs", AllNamespaces: true}},
			{SubjectRequest: SubjectRequest{Resource: "secrets", AllNamespaces: true, MetadataOnly: true}},
		}}
		codes := fold.Map(Diagnose(new(profiles.Profile), run), func(f Finding) string { return f.Code })
		check.Equal(t, name, strings.Join(codes, " "), c.want)
	}
}
