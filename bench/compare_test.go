package bench

import (
	"slices"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/load/result"
)

func TestWhatMayBeComparedAndPooled(t *testing.T) {
	for name, c := range map[string]struct {
		change                 func(*Result)
		pool, compare, warning string
	}{
		"a repetition":    {change: func(*Result) {}},
		"another host":    {change: func(r *Result) { r.Host.CPUs++ }, warning: "hosts-differ"},
		"an upgrade":      {change: func(r *Result) { r.Target.Version = "v9" }, pool: "v9"},
		"another QPS":     {change: func(r *Result) { r.Profile.Spec.Clients[0].QPS = 7 }, pool: "qps", warning: "profiles-differ"},
		"another rate":    {change: func(r *Result) { r.Profile.Spec.Clients[0].Rate++ }, pool: "rate", compare: "spec.clients.0.rate"},
		"another context": {change: func(r *Result) { r.Target.Context = "prod" }, pool: "prod"},
		"a cluster":       {change: func(r *Result) { r.Target.Kind = Cluster }, pool: "cluster", compare: "cluster"},
		"an interrupted":  {change: func(r *Result) { r.Runs[0].Status = result.Interrupted }, pool: "interrupted", compare: "interrupted"},
		"an invalid":      {change: func(r *Result) { fallingBehind(&r.Runs[0]) }, pool: "invalid", compare: "invalid"},
		"a copy":          {change: func(r *Result) { r.Runs[0].ID = sampleResult(t).Runs[0].ID }, pool: "twice", warning: "shared-runs"},
	} {
		a, b := Side{"a.json", sampleResult(t)}, Side{"b.json", sampleResult(t)}
		b.Result.Runs[0].ID = "other"
		c.change(b.Result)
		expect := func(err error, mention string) bool {
			if (err == nil) != (mention == "") || err != nil && !strings.Contains(err.Error(), mention) {
				t.Errorf("%s: got %v, want a mention of %q", name, err, mention)
			}
			return err == nil
		}
		if pooled, err := Pool("both", a, b); expect(err, c.pool) && len(pooled.Result.Runs) != 2 {
			t.Errorf("%s: pooled %d runs", name, len(pooled.Result.Runs))
		}
		if comparison, err := Compare(a, b, DefaultRule()); expect(err, c.compare) {
			var codes []string
			for _, w := range comparison.Warnings {
				codes = append(codes, w.Code)
			}
			if !slices.Equal(codes, strings.Fields(c.warning)) {
				t.Errorf("%s: got the warnings %v", name, codes)
			}
		}
	}
}
