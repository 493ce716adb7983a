package report

import (
	"fmt"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/load/result"
)

type htmlGate struct {
	Metric, Values, Change, Interval, Limit string
	Verdict, Class, Note                    string
	Estimate                                *chart.Estimate
}

func (p *htmlPage) comparison(c *bench.Comparison) {
	base, candidate := pool(c.Base.Result.Runs), pool(c.Candidate.Result.Runs)
	p.Kind, p.Title = "comparison", c.Candidate.Result.Profile.Metadata.Name
	p.Subtitle = fmt.Sprintf("base: %s (%s) · candidate: %s (%s)",
		c.Base.Label, counted(int64(len(c.Base.Result.Runs)), "run"), c.Candidate.Label, counted(int64(len(c.Candidate.Result.Runs)), "run"))
	p.Verdict = htmlRuling(comparisonRuling(c))
	p.warn(c.Warnings)
	p.warn(warningsAcross(bench.Side{Label: "base", Result: c.Base.Result}, bench.Side{Label: "candidate", Result: c.Candidate.Result}))

	gates := htmlSection{Title: "Gates", Aside: "the median of each side's runs, base → candidate", Notes: []string{
		"The dot is the median change over all pairs of runs, and the bar its 90% interval. The shaded side is worse than is tolerated.",
	}}
	for _, g := range c.Gates {
		gates.Gates = append(gates.Gates, htmlGateOf(g))
	}
	p.add(gates)
	p.add(htmlSection{Title: "Spectra", Aside: "each side's runs, pooled", Charts: append(
		htmlSpectrum("Requests", "latency", []htmlCurve{{"base", base.totals.Latency.Total}, {"candidate", candidate.totals.Latency.Total}}),
		htmlSpectrum("Watches", "lag", []htmlCurve{{"base", result.MergeWatches(base.watches...).Lag}, {"candidate", result.MergeWatches(candidate.watches...).Lag}})...)})
	p.runs("Runs of the base", c.Base.Result.Runs)
	p.runs("Runs of the candidate", c.Candidate.Result.Runs)
	p.rejections("Rejections of the base", base)
	p.rejections("Rejections of the candidate", candidate)
	p.setups([]string{"base", "candidate"}, c.Base.Result, c.Candidate.Result)
}

func htmlGateOf(g bench.Gate) htmlGate {
	verdict := gateVerdictCell(g.Verdict)
	out := htmlGate{
		Metric: g.Metric, Values: gateMedianText(g, g.Base, g.BaseRuns) + " → " + gateMedianText(g, g.Candidate, g.CandidateRuns),
		Change: gateChangeText(g, g.Change), Limit: gateChangeText(g, &g.Tolerated),
		Verdict: verdict.text, Class: htmlTones[verdict.tone], Note: g.Note,
	}
	if g.P != nil {
		out.Note = fmt.Sprintf("p = %.2g", *g.P)
	}
	if g.Detectable != nil && g.Verdict != bench.Regressed {
		out.Note = join("; ", out.Note, "could detect "+gateChangeText(g, g.Detectable))
	}
	if g.Change == nil {
		return out
	}
	low, high := *g.Change, *g.Change
	if g.Low != nil && g.High != nil {
		low, high, out.Interval = *g.Low, *g.High, gateIntervalText(g)
	}
	same := 1.0 // as a ratio
	if g.Unit == bench.Percent {
		same = 0
	}
	out.Estimate = new(chart.NewEstimate(*g.Change-same, low-same, high-same, g.Tolerated-same, g.Unit != bench.PerSecond))
	return out
}
