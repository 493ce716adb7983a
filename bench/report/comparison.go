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
	p := newPage("comparison", comparisonVerdict(c), c.Base.Result, c.Candidate.Result)
	describe := func(s bench.Side) cell {
		return plain.Of(s.Label + " (" + figure.Counted(len(s.Result.Runs), "run") + ")")
	}
	p.Field("Base", describe(c.Base))
	p.Field("Candidate", describe(c.Candidate))
	p.Subtitle = "base: " + describe(c.Base).Raw + " · candidate: " + describe(c.Candidate).Raw
	sides := []bench.Side{{Label: "base", Result: c.Base.Result}, {Label: "candidate", Result: c.Candidate.Result}}
	p.Add(gates(c.Gates), spectra("each side's runs, pooled", sides), eachRun(page.Detail, sides...), warnings(slices.Concat(c.Warnings, warningsAcross(sides...))))
	for _, side := range sides {
		p.Add(rejections("of the "+side.Label, result.Pool(side.Result.Runs...)))
	}
	return p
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

func gates(all []bench.Gate) page.Section {
	t := page.NewTable(page.Names("gate"), page.Figures("base", "candidate", "change", "90% interval", "allowed", "detectable"), page.Names("verdict"))
	for _, g := range all {
		row := t.Add(cells(g.Metric, gateMedianText(g, g.Base, g.BaseRuns), gateMedianText(g, g.Candidate, g.CandidateRuns)),
			[]cell{when(g.Verdict == bench.Regressed, bad).Of(gateChangeText(g, g.Change))},
			cells(gateIntervalText(g), gateChangeText(g, &g.Tolerated), gateChangeText(g, g.Detectable)), []cell{gateVerdict(g)})
		row.Notes, row.Estimate = []string{g.Note}, estimate(g)
	}
	return page.Section{Title: "Gates", Aside: "the median of each side's runs", Table: t, Notes: when(len(all) > 0, []cell{
		faint.Of("The change is the median over all pairs of runs. Detectable is the smallest change that runs this noisy could have shown to be a regression."),
	})}
}

func estimate(g bench.Gate) *chart.Estimate {
	if g.Change == nil {
		return nil
	}
	same := when(g.Unit != bench.Percent, 1.0) // as a ratio
	return new(chart.NewEstimate(*g.Change-same, *cmp.Or(g.Low, g.Change)-same, *cmp.Or(g.High, g.Change)-same, g.Tolerated-same, g.Unit != bench.PerSecond))
}

func gateVerdict(g bench.Gate) cell {
	switch g.Verdict {
	case bench.Regressed:
		return bad.Of("REGRESSED")
	case bench.WithinTolerance:
		return good.Of("within tolerance")
	case bench.Inconclusive:
		return caution.Of("inconclusive")
	}
	return faint.Of("not judged")
}

// latencyIsMissing reports whether a side's median is of runs that had no sample, and so read zero.
func latencyIsMissing(g bench.Gate, runs []float64) bool {
	return g.Unit == bench.Milliseconds && slices.Contains(runs, 0)
}

func gateMedianText(g bench.Gate, median float64, runs []float64) string {
	switch {
	case latencyIsMissing(g, runs):
		return unmeasured
	case g.Unit == bench.Percent:
		return figure.Percent(median)
	case g.Unit == bench.PerSecond:
		return figure.Rate(median)
	}
	return figure.Millis(median)
}

// gateChangeText prints a ratio as a signed percentage, and a change in a share as points.
func gateChangeText(g bench.Gate, change *float64) string {
	if change == nil {
		return unmeasured
	}
	v, unit := (*change-1)*100, "%"
	if g.Unit == bench.Percent {
		v, unit = *change, "pt"
	} else if *change >= 10 {
		return figure.ThreeDigits(*change) + "×"
	}
	if v == 0 {
		return "0" + unit
	}
	return fmt.Sprintf("%+.1f%s", v, unit)
}

func gateIntervalText(g bench.Gate) string {
	if g.Low == nil || g.High == nil {
		return unmeasured
	}
	return gateChangeText(g, g.Low) + " to " + gateChangeText(g, g.High)
}

func comparisonVerdict(c *bench.Comparison) page.Verdict {
	gatesThatAre := func(v bench.Verdict) string {
		return join(", ", fold.Map(c.Gates, func(g bench.Gate) string { return when(g.Verdict == v, g.Metric+" ("+gateChangeText(g, g.Change)+")") })...)
	}
	v := page.Verdict{Word: caution.Of("NO VERDICT"), Text: "The differences are only shown: judging them takes several runs a side."}
	switch c.Verdict {
	case bench.Regressed:
		v = page.Verdict{Word: bad.Of("REGRESSED"), Text: "The candidate is worse than is allowed in " + gatesThatAre(bench.Regressed) + "."}
	case bench.WithinTolerance:
		v = page.Verdict{Word: good.Of("WITHIN TOLERANCE"), Text: "The candidate is no worse than is allowed in " + gatesThatAre(bench.WithinTolerance) + "."}
	case bench.Inconclusive:
		v.Word.Raw, v.Text = "INCONCLUSIVE", "These runs neither show nor rule out a regression in "+gatesThatAre(bench.Inconclusive)+"; more or longer runs would narrow it."
		if gatesThatAre(bench.Inconclusive) == "" {
			v.Text = "The candidate is no worse than is allowed in " + gatesThatAre(bench.WithinTolerance) + ", but another gate could not be judged."
		}
	}
	switch c.Outcome() {
	case bench.Regression:
		return v
	case bench.Unproven:
		return page.Verdict{Word: bad.Of(v.Word.Raw), Text: v.Text + " With --strict, that is a failure."}
	}
	return verdictOf(c, v)
}
