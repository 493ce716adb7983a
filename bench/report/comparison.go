package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

func comparisonPage(c *bench.Comparison) *page.Page {
	sides := []bench.Side{{Label: "base", Result: c.Base.Result}, {Label: "candidate", Result: c.Candidate.Result}}
	p := newPage("comparison", comparisonVerdict(c), sides...)
	describe := func(s bench.Side) cell {
		return plain.Of(cmp.Or(s.Name, s.Label) + " (" + join(", ", when(s.Name != "" && s.Name != s.Label, s.Label), figure.Counted(len(s.Result.Runs), "run")) + ")")
	}
	p.Field("Base", describe(c.Base))
	p.Field("Candidate", describe(c.Candidate))
	p.Subtitle = "base: " + describe(c.Base).Raw + " · candidate: " + describe(c.Candidate).Raw
	tables := gateSections(c.Gates, [2]string{"base", "candidate"})
	p.Field("Pairs", plain.Of(describePairs(c)))
	p.Add(againstTolerance(c.Gates), tables[0], tables[1], singleRuns(c.Gates), spectraOfRuns(sides))
	for _, side := range sides {
		all := result.Pool(side.Result.Runs...)
		findings := diagnosis(side.Result.Runs)
		findings.Title, findings.Rank = findings.Title+" of the "+side.Label, page.Detail
		p.Add(violations("in the "+side.Label, all), rejections("of the "+side.Label, all), findings)
		if side.Result == c.Candidate.Result && c.Outcome() == bench.Passed {
			p.Verdict = qualified(p.Verdict, "in the candidate", side.Result, all)
		}
	}
	p.Add(footprints(sides...))
	p.Add(warnings(slices.Concat(c.Warnings, warningsAcross(sides...))), tables[2], eachRun(cmp.Or(when(len(c.Gates) > 0, page.Appendix), page.Detail), sides...))
	return p
}

func describePairs(c *bench.Comparison) string {
	if c.Pairing == nil {
		return ""
	}
	made := min(len(c.Base.Result.Runs), len(c.Candidate.Result.Runs))
	return fmt.Sprint(made) + when(c.Pairing.Most > made, fmt.Sprintf(" of at most %d", c.Pairing.Most)) + ", in " + roughly(c.Pairing.Seconds) +
		when(c.Pairing.InTurns > 0, fmt.Sprintf("; the sides took short turns in %d", c.Pairing.InTurns))
}

func spectra(aside string, parts []bench.Side) page.Section {
	return page.Section{Title: "Spectra", Aside: aside, Charts: func() []chart.Drawing {
		var latencies, lags []curve
		for _, part := range parts {
			all := result.Pool(part.Result.Runs...)
			latencies, lags = append(latencies, curve{part.Label, all.Totals.Latency.Total}), append(lags, curve{part.Label, result.MergeWatches(all.Watches...).Lag})
		}
		return append(spectrum("Requests", "latency", latencies), spectrum("Watches", "lag", lags)...)
	}}
}

// onlyIn names the gates if they were chosen with --gate, which leaves every part of a run unjudged.
func onlyIn(gates []bench.Gate) string {
	if slices.ContainsFunc(gates, func(g bench.Gate) bool { return g.Subject != bench.Subject{} }) {
		return ""
	}
	judged := slices.DeleteFunc(slices.Clone(gates), func(g bench.Gate) bool { return g.Verdict != bench.WithinTolerance })
	return when(len(judged) > 0, " in "+figure.Some(fold.Map(judged, gateName), len(judged))+"; nothing else was judged")
}

// comparisonVerdict says what changed. The sides go by what sets them apart, if anything does.
func comparisonVerdict(c *bench.Comparison) page.Verdict {
	named := func(role string, s bench.Side) string { return role + when(s.Name != "", " ("+s.Name+")") }
	candidate, base := named("The candidate", c.Candidate), named("the base", c.Base)
	v := page.Verdict{Word: caution.Of("NO VERDICT"), Text: "The differences are only shown: judging them takes several runs a side."}
	leaning := listGates(c.Gates, func(g bench.Gate) bool { return g.Leans })
	switch c.Verdict {
	case bench.Regressed:
		v = page.Verdict{Word: bad.Of("REGRESSED"), Text: candidate + " is worse than " + base + " in " + listGates(c.Gates, regressed) + "."}
	case bench.WithinTolerance:
		unsure := listDoubts(c.Gates)
		v = page.Verdict{Word: good.Of("WITHIN TOLERANCE"), Text: candidate + " is no worse than " + base + " by more than is allowed" +
			cmp.Or(when(unsure != "", " in its totals; too noisy to tell were "+unsure), onlyIn(c.Gates)) + "."}
	case bench.Inconclusive:
		v.Word.Raw, v.Text = "INCONCLUSIVE", candidate+" is not shown to be worse than "+base+". "+whatWasShown(c)
		if leaning != "" {
			v.Text = candidate + " looks far worse than " + base + " in " + leaning + ", which is a failure, though the runs vary too much to prove it."
		}
		v.Text = join(" ", v.Text, standsApart(c.Gates), whatItWouldTake(c))
	}
	v.Text = join(" ", v.Text, otherNews(c.Gates))
	switch c.Outcome() {
	case bench.Regression:
		return v
	case bench.Unproven:
		return page.Verdict{Word: bad.Of(v.Word.Raw), Text: v.Text + when(leaning == "", " With --strict, that is a failure.")}
	}
	return verdictOf(c, v)
}
