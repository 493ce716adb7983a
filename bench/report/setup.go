package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

func (p *page) field(label string, value cell) {
	if value.text != "" {
		p.item(cell{fmt.Sprintf("%-11s", label), faint}, value)
	}
}

// setup says what was run, and where. It claims of all the results only what is true of each.
func (p *page) setup(results ...*bench.Result) {
	if len(results) == 0 {
		return
	}
	field := func(label string, t tone, read func(*bench.Result) string) {
		var values []string
		for _, r := range results {
			if value := read(r); !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		text := join("; ", values...)
		if len(values) > 1 {
			text += " (not the same in every run)"
		}
		p.field(label, cell{text, t})
	}
	field("Profile", strong, func(r *bench.Result) string { return r.Profile.Metadata.Name })
	field("Target", plain, func(r *bench.Result) string {
		if r.Target.Kind == bench.Core {
			return "the bundled core (these figures describe it, not Kubernetes)"
		}
		return join(" at ", r.Target.Context, r.Target.Server)
	})
	field("Version", plain, func(r *bench.Result) string {
		// The version that the core reports is that of its libraries, and would read as a claim about Kubernetes.
		if r.Target.Kind == bench.Core {
			return ""
		}
		return r.Target.Version
	})
	field("Timing", caution, func(r *bench.Result) string {
		if r.Target.Modelled {
			return "modelled: the core slept a set time in place of real work"
		}
		return ""
	})
	field("User", plain, func(r *bench.Result) string { return r.Target.User })
	field("Namespace", plain, func(r *bench.Result) string { return r.Target.Namespace })

	var shared []string
	for _, name := range slices.Sorted(maps.Keys(results[0].Overrides)) {
		value := results[0].Overrides[name]
		if !slices.ContainsFunc(results, func(r *bench.Result) bool { return r.Overrides[name] != value }) {
			shared = append(shared, name+"="+value)
		}
	}
	p.field("Overrides", cell{text: join(", ", shared...)})
}

// warningsAcross keeps the first warning of each code, and says which part of a document raised it.
func warningsAcross(parts ...bench.Side) []result.Warning {
	var all []result.Warning
	for _, part := range parts {
		for _, run := range part.Result.Runs {
			for _, w := range run.Warnings {
				all = append(all, result.Warning{Code: w.Code, Message: part.Label + ": " + w.Message})
			}
		}
	}
	var firsts []result.Warning
	for _, same := range groupBy(all, func(w result.Warning) string { return w.Code }) {
		if len(same) > 1 {
			same[0].Message += fmt.Sprintf(" (and %d more like it)", len(same)-1)
		}
		firsts = append(firsts, same[0])
	}
	return firsts
}
