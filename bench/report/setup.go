package report

import (
	"maps"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

// newPage says what was run, and where. It claims of all the results only what is true of each.
func newPage(kind string, verdict page.Verdict, results ...*bench.Result) *page.Page {
	p := &page.Page{Kind: kind, Title: kind, Verdict: verdict}
	if len(results) == 0 {
		return p
	}
	describe := func(read func(*bench.Result) string) string {
		values := fold.Map(fold.By(results, read), func(same []*bench.Result) string { return read(same[0]) })
		return join("; ", values...) + when(len(values) > 1, " (not the same in every run)")
	}
	p.Title, p.Subtitle = results[0].Profile.Metadata.Name, describe(target)
	p.Field("Profile", strong.Of(describe(func(r *bench.Result) string { return r.Profile.Metadata.Name })))
	p.Field("Target", plain.Of(p.Subtitle))
	p.Field("Timing", caution.Of(describe(func(r *bench.Result) string {
		return when(r.Target.Modelled, "modelled: the core slept a set time in place of real work")
	})))
	p.Field("User", plain.Of(describe(func(r *bench.Result) string { return r.Target.User })))
	p.Field("Namespace", plain.Of(describe(func(r *bench.Result) string { return r.Target.Namespace })))
	p.Field("Overrides", plain.Of(sharedPairs(fold.Map(results, func(r *bench.Result) map[string]string { return r.Overrides }))))
	p.Setup = append(p.Setup,
		page.Field{Label: "Host", Minor: true, Value: plain.Of(describe(func(r *bench.Result) string {
			return join(", ", r.Host.Name, join("/", r.Host.OS, r.Host.Arch), when(r.Host.CPUs > 0, figure.Counted(r.Host.CPUs, "CPU")))
		}))},
		page.Field{Label: "Tool", Minor: true, Value: plain.Of(describe(func(r *bench.Result) string { return join(" ", r.Tool.Name, r.Tool.Version) }))})
	return p
}

func target(r *bench.Result) string {
	// The version that the core reports is that of its libraries, and would read as a claim about Kubernetes.
	if r.Target.Kind == bench.Core {
		return "the bundled core (these figures describe it, not Kubernetes)"
	}
	return join(", ", join(" at ", r.Target.Context, r.Target.Server), r.Target.Version)
}

// sharedPairs lists the entries that all of the maps have.
func sharedPairs(all []map[string]string) string {
	var shared []string
	for _, name := range slices.Sorted(maps.Keys(all[0])) {
		if !slices.ContainsFunc(all, func(other map[string]string) bool { return other[name] != all[0][name] }) {
			shared = append(shared, name+"="+all[0][name])
		}
	}
	return join(", ", shared...)
}
