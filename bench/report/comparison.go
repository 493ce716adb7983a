package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

func (p *page) comparison(c *bench.Comparison) {
	p.setup(c.Base.Result, c.Candidate.Result)
	describe := func(s bench.Side) cell {
		return cell{text: s.Label + " (" + counted(int64(len(s.Result.Runs)), "run") + ")"}
	}
	p.field("Base", describe(c.Base))
	p.field("Candidate", describe(c.Candidate))
	p.gates(c.Gates)
	sides := []bench.Side{{Label: "base", Result: c.Base.Result}, {Label: "candidate", Result: c.Candidate.Result}}
	p.folded("Each run", func() { p.sideRuns(sides) })
	p.warnings(slices.Concat(c.Warnings, warningsAcross(sides...)))
}

func (p *page) gates(gates []bench.Gate) {
	if len(gates) == 0 {
		return
	}
	var rows [][]cell
	var notes []string
	for _, g := range gates {
		verdict := gateVerdictCell(g.Verdict)
		change := cell{text: gateChangeText(g, g.Change)}
		if g.Verdict == bench.Regressed {
			change.tone = bad
		}
		rows = append(rows, slices.Concat(
			cells(g.Metric, gateMedianText(g, g.Base, g.BaseRuns), gateMedianText(g, g.Candidate, g.CandidateRuns)), []cell{change},
			cells(gateIntervalText(g), gateChangeText(g, &g.Tolerated), gateChangeText(g, g.Detectable)), []cell{verdict}))
		notes = append(notes, g.Note)
	}
	var ofAll string
	if len(slices.Compact(slices.Clone(notes))) == 1 {
		ofAll, notes = notes[0], nil
	}
	p.section("Gates", "the median of each side's runs")
	p.notedGrid(slices.Concat(names("gate"),
		figures("base", "candidate", "change", "90% interval", "allowed", "detectable"), names("verdict")), rows, notes, indent+indent)
	if ofAll != "" {
		p.note(faint, "Not judged: "+ofAll+".")
	}
	if slices.ContainsFunc(gates, func(g bench.Gate) bool { return g.Detectable != nil }) {
		p.note(faint, "The change is the median over all pairs of runs. Detectable is the smallest change that runs this noisy could have shown to be a regression.")
	}
}

func (p *page) sideRuns(sides []bench.Side) {
	var rows [][]cell
	for _, side := range sides {
		for _, run := range side.Result.Runs {
			rows = append(rows, append([]cell{{text: side.Label}, {text: run.ID}, statusCell(run.Status)}, pace(run.Totals, run.MeasuredSeconds)...))
		}
	}
	if len(rows) > 0 {
		p.section("Runs", "")
		p.grid(slices.Concat(names("side", "id", "status"), paceColumns), rows)
	}
}

func gateVerdictCell(v bench.Verdict) cell {
	switch v {
	case bench.Regressed:
		return cell{"REGRESSED", bad}
	case bench.WithinTolerance:
		return cell{"within tolerance", good}
	case bench.Inconclusive:
		return cell{"inconclusive", caution}
	}
	return cell{"not judged", faint}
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
		return percent(median)
	case g.Unit == bench.PerSecond:
		return rate(median)
	}
	return millis(median)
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
		return threeDigits(*change) + "×"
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

// notJudgedBecause returns why a comparison has no gates, if it was cut short or refused.
func notJudgedBecause(c *bench.Comparison) (reason string, found bool) {
	i := slices.IndexFunc(c.Warnings, func(w result.Warning) bool { return w.Code == "not-judged" })
	if i < 0 {
		return "", false
	}
	return c.Warnings[i].Message, true
}

func comparisonRuling(c *bench.Comparison) ruling {
	gatesThatAre := func(v bench.Verdict) string {
		var found []string
		for _, g := range c.Gates {
			if g.Verdict == v {
				found = append(found, g.Metric+" ("+gateChangeText(g, g.Change)+")")
			}
		}
		return strings.Join(found, ", ")
	}
	if reason, found := notJudgedBecause(c); found {
		return ruling{cell{"NOT JUDGED", caution}, "There is no verdict: " + reason + "."}
	}
	var r ruling
	switch c.Verdict {
	case bench.Regressed:
		return ruling{cell{"REGRESSED", bad}, "The candidate is worse than is allowed in " + gatesThatAre(bench.Regressed) + "."}
	case bench.WithinTolerance:
		r = ruling{cell{"WITHIN TOLERANCE", good}, "The candidate is no worse than is allowed in " + gatesThatAre(bench.WithinTolerance) + "."}
	case bench.Inconclusive:
		r = ruling{cell{"INCONCLUSIVE", caution}, "These runs neither show nor rule out a regression in " +
			gatesThatAre(bench.Inconclusive) + "; more or longer runs would narrow it."}
		if gatesThatAre(bench.Inconclusive) == "" {
			r.text = "The candidate is no worse than is allowed in " + gatesThatAre(bench.WithinTolerance) + ", but another gate could not be judged."
		}
	default:
		r = ruling{cell{"NO VERDICT", caution}, "The differences are only shown: judging them takes several runs a side."}
	}
	if c.Failed() {
		r.word.tone, r.text = bad, r.text+" With --strict, that is a failure."
	}
	return r
}
