package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

// shortened returns the gates without the stages and sets that do not tell any two apart.
func shortened(gates []bench.Gate) []bench.Gate {
	stages, sets := map[string]bool{}, map[[2]string]map[string]bool{}
	group := func(g bench.Gate) [2]string { return [2]string{g.Clients, string(g.Verb)} }
	for _, g := range gates {
		if g.Verb != "" {
			if stages[g.Stage] = true; sets[group(g)] == nil {
				sets[group(g)] = map[string]bool{}
			}
			sets[group(g)][g.Objects] = true
		}
	}
	return fold.Map(gates, func(g bench.Gate) bench.Gate {
		if g.Verb != "" {
			g.Stage, g.Objects = when(len(stages) > 1, g.Stage), when(len(sets[group(g)]) > 1, g.Objects)
		}
		return g
	})
}

// worsening is a gate's change on a scale on which ten points of a share weigh as much as a doubling.
func worsening(g bench.Gate) float64 {
	switch {
	case g.Change == nil:
		return 0
	case g.Unit == bench.Percent:
		return *g.Change / 10
	case metricOf(g).HigherIsBetter:
		return -math.Log2(*g.Change)
	}
	return math.Log2(*g.Change)
}

func worstFirst(a, b bench.Gate) int {
	order := []bench.Verdict{bench.Regressed, bench.Inconclusive, bench.WithinTolerance, bench.NoVerdict}
	return cmp.Or(slices.Index(order, a.Verdict)-slices.Index(order, b.Verdict), when(b.Leans, 1)-when(a.Leans, 1), cmp.Compare(worsening(b), worsening(a)))
}

func metricOf(g bench.Gate) measure.Metric { return measure.Find(g.Metric) }

func gateName(g bench.Gate) string {
	switch m := metricOf(g); {
	case g.Threshold != "":
		return "threshold " + g.Threshold
	case !ofWholeRun(g):
		return m.Label + " of " + g.Words()
	case m.Percentile > 0 && m.TimeOf == "":
		return "overall " + m.Label
	default:
		return m.Label
	}
}

// percentileOf returns "p99" of the gates p99 and watchLagP99, and "" of one that is no percentile.
func percentileOf(g bench.Gate) string {
	if p := metricOf(g).Percentile; p > 0 {
		return p.String()
	}
	return ""
}

// timesOf names the times that a percentile is of, as in "writers patch".
func timesOf(g bench.Gate) string {
	return cmp.Or(join(" ", g.Words(), metricOf(g).TimeOf), "all requests")
}

// gateSections has a row for each group and verb, and then for each other figure. sides names the two columns.
func gateSections(gates []bench.Gate, sides [2]string) []page.Section {
	gates = slices.SortedStableFunc(slices.Values(shortened(gates)), worstFirst)
	times := slices.DeleteFunc(slices.Clone(gates), func(g bench.Gate) bool { return percentileOf(g) == "" })
	// A share of a part that is zero on both sides, and a threshold that still holds, are no news.
	others := slices.DeleteFunc(slices.Clone(gates), func(g bench.Gate) bool {
		quiet := g.Threshold != "" && g.Verdict == bench.WithinTolerance || g.Subject != bench.Subject{} && g.Base == 0 && g.Candidate == 0
		return percentileOf(g) != "" || quiet && !g.Improved && g.Verdict != bench.Regressed
	})
	sections := []page.Section{timeGates(times, sides), otherGates(others, sides)}
	if len(gates) > 0 && gates[0].Verdict == bench.Regressed && percentileOf(gates[0]) == "" {
		slices.Reverse(sections)
	}
	return append(sections, statistics(gates, sides))
}

func timeGates(gates []bench.Gate, sides [2]string) page.Section {
	t := page.NewTable(page.Names("time of"), page.Figures("p50", "change", "tail", "change"), page.Names("verdict"))
	// A p99 that is judged beside its p90 has few samples, and its doubt must not seem to be that of the figures that decide.
	hasP90 := slices.ContainsFunc(gates, func(g bench.Gate) bool {
		return ofWholeRun(g) && percentileOf(g) == "p90" && g.Verdict != bench.NoVerdict
	})
	rowOf := func(g bench.Gate) string {
		return when(hasP90 && ofWholeRun(g) && metricOf(g).Percentile > measure.P90 && g.Verdict != bench.NoVerdict, "slowest of ") + timesOf(g)
	}
	for _, same := range fold.By(gates, rowOf) {
		figures := func(median bool) []cell {
			i := slices.IndexFunc(same, func(g bench.Gate) bool { return (percentileOf(g) == "p50") == median })
			// A tail with too few samples to be judged would seem to share its row's verdict.
			if i < 0 || !median && same[i].Verdict == bench.NoVerdict && same[0].Verdict != bench.NoVerdict {
				return cells("", "")
			}
			return []cell{plain.Of(fromTo(same[i]) + when(!median, " ("+percentileOf(same[i])+")")), changeCell(same[i])}
		}
		worst := same[0]
		worst.Improved = worst.Verdict == bench.WithinTolerance && slices.ContainsFunc(same, func(g bench.Gate) bool { return g.Improved })
		t.Add(cells(rowOf(worst)), figures(true), figures(false), []cell{gateVerdict(worst)})
	}
	return page.Section{Title: "Latency", Aside: sides[0] + " → " + sides[1] + ", worst first; a tail needs 100 samples in each run", Table: t}
}

func otherGates(gates []bench.Gate, sides [2]string) page.Section {
	t := page.NewTable(page.Names("figure"), page.Figures(sides[0], sides[1], "change"), page.Names("verdict"))
	for _, g := range gates {
		row := t.Add(cells(gateName(g), gateFigure(g, g.Base, g.BaseRuns), gateFigure(g, g.Candidate, g.CandidateRuns)), []cell{changeCell(g), gateVerdict(g)})
		row.Notes = []string{when(g.Threshold != "", g.Note)}
	}
	return page.Section{Title: "Rate, failures and cost", Table: t}
}

func statistics(gates []bench.Gate, sides [2]string) page.Section {
	t := page.NewTable(page.Names("gate"), page.Figures(sides[0], sides[1], "change", "90% interval", "allowed", "detectable", "p"), page.Names("verdict"))
	for _, g := range gates {
		if g.Threshold == "" {
			row := t.Add(cells(gateName(g), gateFigure(g, g.Base, g.BaseRuns), gateFigure(g, g.Candidate, g.CandidateRuns)), []cell{changeCell(g)},
				cells(g.Interval(), g.FormatChange(&g.Tolerated), g.FormatChange(g.Detectable), known(g.P, func(p float64) string { return fmt.Sprintf("%.2g", p) })), []cell{gateVerdict(g)})
			row.Notes, row.Estimate = []string{g.Note}, estimate(g)
		}
	}
	return page.Section{Title: "Statistics", Aside: "every gate", Rank: page.Appendix, Table: t, Notes: when(len(t.Rows) > 0, []cell{
		faint.Of("Detectable is about the smallest change that runs this noisy could have shown to be a regression. The p-values allow for the number of gates."),
	})}
}

func estimate(g bench.Gate) *chart.Estimate {
	if g.Change == nil {
		return nil
	}
	same := when(g.Unit != bench.Percent, 1.0) // as a ratio
	return new(chart.NewEstimate(*g.Change-same, *cmp.Or(g.Low, g.Change)-same, *cmp.Or(g.High, g.Change)-same, g.Tolerated-same, !metricOf(g).HigherIsBetter))
}

func gateVerdict(g bench.Gate) cell {
	switch {
	case g.Verdict == bench.Regressed:
		return bad.Of("REGRESSED")
	case g.Leans:
		return bad.Of("looks far worse")
	case g.Improved:
		return good.Of("IMPROVED")
	case g.Verdict == bench.WithinTolerance:
		return plain.Of("within tolerance")
	case g.Verdict == bench.Inconclusive:
		return caution.Of("inconclusive")
	}
	return faint.Of("not judged")
}

func changeCell(g bench.Gate) cell {
	return cmp.Or(when(g.Verdict == bench.Regressed || g.Leans, bad), when(g.Improved, good)).Of(g.FormatChange(g.Change))
}

// isMissing reports whether a side's figure is of runs that had no sample, and so read zero.
func isMissing(g bench.Gate, runs []float64) bool {
	return (g.Unit == bench.Milliseconds || g.Unit == bench.Bytes) && slices.Contains(runs, 0) || runs != nil && len(runs) == 0
}

func gateFigure(g bench.Gate, value float64, runs []float64) string {
	return cmp.Or(when(isMissing(g, runs), unmeasured), g.Unit.Format(value))
}

func fromTo(g bench.Gate) string {
	return gateFigure(g, g.Base, g.BaseRuns) + " → " + gateFigure(g, g.Candidate, g.CandidateRuns)
}

// listGates names the gates that are chosen, the largest change first, as in "p50 of writers patch (220ms → 1.50s) and 2 more".
func listGates(gates []bench.Gate, chosen func(bench.Gate) bool) string {
	gates = slices.DeleteFunc(shortened(gates), func(g bench.Gate) bool { return !chosen(g) })
	slices.SortStableFunc(gates, func(a, b bench.Gate) int { return cmp.Compare(math.Abs(worsening(b)), math.Abs(worsening(a))) })
	// One figure stands for its series, so that a median and its tail do not use up the room.
	first := fold.By(gates, func(g bench.Gate) string { return cmp.Or(when(percentileOf(g) != "", timesOf(g)), gateName(g)) })
	return figure.Some(fold.Map(first, func(same []bench.Gate) string {
		return gateName(same[0]) + " (" + fromTo(same[0]) + ")"
	}), 2)
}

func ofWholeRun(g bench.Gate) bool   { return g.Subject == bench.Subject{} && g.Threshold == "" }
func regressed(g bench.Gate) bool    { return g.Verdict == bench.Regressed }
func inconclusive(g bench.Gate) bool { return g.Verdict == bench.Inconclusive }

// otherNews follows a verdict. It tells what improved, always with the server's cost, and which thresholds are still broken.
func otherNews(gates []bench.Gate) string {
	ofCost := listGates(gates, func(g bench.Gate) bool { return g.Improved && metricOf(g).Role == measure.Cost })
	others := listGates(gates, func(g bench.Gate) bool { return g.Improved && metricOf(g).Role != measure.Cost })
	broken := listGates(gates, func(g bench.Gate) bool { return g.Threshold != "" && g.Verdict == bench.NoVerdict })
	return join(" ", when(ofCost+others != "", "It is better in "+join(", and in ", ofCost, others)+"."), when(broken != "", "It still fails the "+broken+"."))
}
