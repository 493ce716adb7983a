package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

// newPage says what was run, and where. What differs between the parts is shown with the labels of those that it is true of.
func newPage(kind string, verdict page.Verdict, parts ...bench.Side) *page.Page {
	p := &page.Page{Kind: kind, Title: kind, Verdict: verdict}
	if len(parts) == 0 {
		return p
	}
	results := fold.Map(parts, func(part bench.Side) *bench.Result { return part.Result })
	describe := func(read func(*bench.Result) string) string {
		groups := fold.By(parts, func(part bench.Side) string { return read(part.Result) })
		return join("; ", fold.Map(groups, func(same []bench.Side) string {
			value, labels := read(same[0].Result), fold.Map(same, func(part bench.Side) string { return part.Label })
			return value + when(len(groups) > 1 && value != "", " ("+figure.Some(labels, 1)+")")
		})...)
	}
	p.Title, p.Subtitle = results[0].Profile.Metadata.Name, describe(target)
	p.Field("Profile", strong.Of(describe(func(r *bench.Result) string { return r.Profile.Metadata.Name })))
	p.Field("Target", plain.Of(p.Subtitle))
	p.Field("Scope", faint.Of(when(!slices.ContainsFunc(results, func(r *bench.Result) bool { return r.Target.Kind != bench.Core }), coreScope(results))))
	p.Field("Timing", caution.Of(describe(func(r *bench.Result) string {
		return when(r.Target.Modelled, "modelled: the core slept a set time in place of real work")
	})))
	p.Field("Labels", plain.Of(sharedPairs(fold.Map(results, func(r *bench.Result) map[string]string { return r.Labels }))))
	p.Field("Overrides", plain.Of(sharedPairs(fold.Map(results, func(r *bench.Result) map[string]string { return r.Overrides }))))
	p.Setup = append(p.Setup,
		page.Field{Label: "Host", Minor: true, Value: plain.Of(describe(func(r *bench.Result) string {
			return join(", ", r.Host.Name, join("/", r.Host.OS, r.Host.Arch), when(r.Host.CPUs > 0, figure.Counted(r.Host.CPUs, "CPU")))
		}))},
		page.Field{Label: "Tool", Minor: true, Value: plain.Of(describe(func(r *bench.Result) string { return join(" ", r.Tool.Name, r.Tool.Version) }))})
	return p
}

func target(r *bench.Result) string {
	t := r.Target
	// The version that the core reports is that of its libraries, and would read as a claim about Kubernetes.
	where := cmp.Or(when(t.Kind == bench.Core, "the bundled core, not Kubernetes"), join(", ", join(" at ", t.Context, t.Server), t.Version))
	return join(", ", where, join(" in ", when(t.User != "", "as "+t.User), when(t.Namespace != "", "namespace "+t.Namespace)))
}

// coreScope says what a result on the core tells of a cluster. Only Priority and Fairness is the same code in both.
func coreScope(results []*bench.Result) string {
	for _, r := range results {
		if mode := gjson.GetBytes(r.Target.Core, "spec.flowControl.mode").Str; mode != "apf" && mode != "" {
			return "with the flow control mode " + mode + ", these figures do not carry over to a cluster"
		}
	}
	return "matching, seats and refusals carry over to a cluster; latency and CPU contention do not"
}

// sharedPairs lists the entries that all of the maps have.
func sharedPairs(all []map[string]string) string {
	shared := fold.Shared(all)
	return join(", ", fold.Map(slices.Sorted(maps.Keys(shared)), func(name string) string { return name + "=" + shared[name] })...)
}
