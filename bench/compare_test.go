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
		a, b := Side{Label: "a.json", Result: sampleResult(t)}, Side{Label: "b.json", Result: sampleResult(t)}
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

func TestSidesAreNamedByWhatDiffers(t *testing.T) {
	cluster := func(version, context string, labels, overrides map[string]string) *Result {
		return &Result{Target: Target{Kind: Cluster, Version: version, Context: context}, Labels: labels, Overrides: overrides}
	}
	core := func(spec string) *Result {
		return &Result{Target: Target{Kind: Core, Version: spec, Core: []byte(`{"spec":` + spec + `}`)}}
	}
	type pairs = map[string]string
	for want, sides := range map[string][2]*Result{
		"build=1 | build=2":           {cluster("v1", "a", pairs{"build": "1", "team": "x"}, nil), cluster("v2", "b", pairs{"build": "2", "team": "x"}, nil)},
		"v1.32.3 | v1.34.3":           {cluster("v1.32.3", "a", nil, nil), cluster("v1.34.3", "b", nil, nil)},
		"qps=5 | qps=50":              {cluster("v1", "a", nil, pairs{"qps": "5"}), cluster("v1", "a", nil, pairs{"qps": "50"})},
		"context=a | context=b":       {cluster("v1", "a", nil, nil), cluster("v1", "b", nil, nil)},
		"cache.ttl=1h | cache.ttl=1s": {core(`{"cache":{"on":true,"ttl":"1h"}}`), core(`{"cache":{"on":true,"ttl":"1s"}}`)},
		"core | v1":                   {core(`{"cache":{"on":true}}`), cluster("v1", "a", nil, nil)},
		" | ":                         {cluster("v1", "a", nil, nil), cluster("v1", "a", nil, nil)},
	} {
		if a, b := distinguish(sides[0], sides[1]); a+" | "+b != want {
			t.Errorf("got %q and %q, want %s", a, b, want)
		}
	}
}

func TestMemoryThatDifferedBeforeTheLoadIsSaid(t *testing.T) {
	side := func(startMiB, peakMiB int64) Side {
		return Side{Result: fiveRuns(func() result.Run {
			run := runWith(10, 40, 0)
			peakMiB++
			run.Stages = []result.StageSpan{{Measured: true}}
			run.Server = []result.ServerStage{{StartMemoryBytes: new(startMiB << 20), PeakMemoryBytes: new(peakMiB << 20)}}
			return run
		})}
	}
	for _, c := range []struct {
		startMiB, peakMiB int64
		warns             bool
	}{{600, 700, true}, {310, 700, false}, {100, 200, true}, {300, 320, false}, {390, 400, false}} {
		comparison, err := Compare(side(300, 400), side(c.startMiB, c.peakMiB), DefaultRule())
		if err != nil || slices.ContainsFunc(comparison.Warnings, func(w result.Warning) bool { return w.Code == "memory-differed" }) != c.warns {
			t.Errorf("%+v: got %v, %v", c, comparison, err)
		}
	}
}
