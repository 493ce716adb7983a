package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

func sweepPage(s *bench.Sweep) *page.Page {
	parts := fold.Map(s.Points, func(point bench.Point) bench.Side { return bench.Side{Label: s.Label(point), Result: point.Result} })
	pooled := fold.Map(s.Points, func(point bench.Point) *result.Run { return result.Pool(point.Result.Runs...) })
	p := newPage("sweep", sweepVerdict(s, pooled), parts...)
	p.Field("Varied", plain.Of(join(", ", s.Flags...)))
	p.Add(points(s, pooled), awaitsOfPoints(s, pooled), costOfPoints(s), footprints(parts...), spectra("", parts), warnings(warningsAcross(parts...)))
	for i, part := range parts {
		p.Add(violations("at "+part.Label, pooled[i]))
		if runs := part.Result.Runs; len(runs) > 0 {
			p.Add(timeline(part.Label+when(len(runs) > 1, ", first run"), runs[0], page.Appendix))
		}
	}
	return p
}

func points(s *bench.Sweep, pooled []*result.Run) page.Section {
	t := page.NewTable(page.Names(s.Flags...), page.Figures("offered", "achieved", "p50", "p99", "throttle p99", "not ok", "rejected"), page.Names("thresholds"))
	var broken []string
	for i, point := range s.Points {
		all := pooled[i]
		sum, l, times := all.Totals, all.Totals.Latency, measure.OfRequests(all.Totals)
		t.Add(cells(point.Values...), cells(offered(sum, all.MeasuredSeconds), achieved(sum, all.MeasuredSeconds), percentile(times, measure.P50)), []cell{
			strong.Of(percentile(times, measure.P99)), plain.Of(reading(l.Throttle, l.Throttle.P99Ms)),
			bad.Unless0(sum.Failed + sum.Unsent), caution.Unless0(sum.Rejections.Total()), pointOutcome(point.Result),
		})
		for _, c := range point.Result.Thresholds {
			broken = append(broken, when(!c.Passed, []string{c.Name})...)
		}
	}
	notes := fold.Map(fold.By(broken, func(name string) string { return name }), func(same []string) cell {
		return plain.Of(same[0] + " failed at " + figure.Counted(len(same), "point") + ".")
	})
	return page.Section{Title: "Points", Aside: "throttle is the wait behind the client's own qps limit", Table: t, Notes: notes, Charts: func() []chart.Drawing {
		return slices.Concat(
			againstValues(s, "Latency p99", bench.Milliseconds, func(i int) float64 { return pooled[i].Totals.Latency.Total.P99Ms }),
			againstValues(s, "Achieved", bench.PerSecond, func(i int) float64 { return pooled[i].Totals.Achieved(pooled[i].MeasuredSeconds) }))
	}}
}

func awaitsOfPoints(s *bench.Sweep, pooled []*result.Run) page.Section {
	t := page.NewTable(page.Names(s.Flags...), awaitColumns)
	for i, point := range s.Points {
		for _, l := range pooled[i].Lifecycle {
			t.Add(cells(point.Values...), awaitCells(l))
		}
	}
	return page.Section{Title: "Awaited", Aside: awaitAside, Table: t, Charts: func() []chart.Drawing {
		return againstValues(s, "The slowest await's p99", bench.Milliseconds, func(i int) float64 {
			slowest, _ := slowestAwait(pooled[i])
			return slowest.Latency.P99Ms
		})
	}}
}

func costOfPoints(s *bench.Sweep) page.Section {
	t := page.NewTable(page.Names(s.Flags...), costColumns, page.Figures("longest APF wait"), page.Names("in level"))
	servers := fold.Map(s.Points, func(point bench.Point) result.ServerStage {
		return result.MergeServers(measure.Servers(point.Result.Runs...)...)
	})
	for i, point := range s.Points {
		level := longestWait(servers[i].PriorityLevels)
		t.Add(cells(point.Values...), costCells(servers[i]), cells(known(level.Wait, meanTime), level.Name))
	}
	t.DropEmpty(append(headings(costColumns), "longest APF wait", "in level")...)
	if !slices.ContainsFunc(servers, func(s result.ServerStage) bool { return s.CPUSeconds != nil || s.PeakMemoryBytes != nil }) {
		return page.Section{}
	}
	return page.Section{Title: "Server", Aside: "its own metrics, which cover all its users", Table: t, Charts: func() []chart.Drawing {
		return slices.Concat(
			againstValues(s, "Peak memory", bench.Bytes, func(i int) float64 { return float64(*cmp.Or(servers[i].PeakMemoryBytes, new(int64))) }),
			againstValues(s, "CPU for each request", bench.Milliseconds, func(i int) float64 { return 1000 * *cmp.Or(servers[i].CPUSecondsPerRequest, new(float64)) }))
	}}
}

// againstValues charts a figure of each point against the first flag, with a line for each value of the others. Zero means that a point lacks it.
func againstValues(s *bench.Sweep, title string, unit bench.Unit, read func(point int) float64) []chart.Drawing {
	var across []string
	var lines []chart.Series
	for i, point := range s.Points {
		value := read(i)
		if value <= 0 || len(s.Flags) == 0 {
			continue
		}
		if !slices.Contains(across, point.Values[0]) {
			across = append(across, point.Values[0])
		}
		name := cmp.Or((&bench.Sweep{Flags: s.Flags[1:]}).Label(bench.Point{Values: point.Values[1:]}), title)
		line := slices.IndexFunc(lines, func(l chart.Series) bool { return l.Name == name })
		if line < 0 {
			line, lines = len(lines), append(lines, chart.Series{Name: name, Class: look(len(lines)), Shape: chart.Dotted})
		}
		lines[line].Points = append(lines[line].Points, chart.Point{X: float64(slices.Index(across, point.Values[0])), Y: value, Note: s.Label(point) + ": " + unit.Format(value)})
	}
	if len(lines) == 0 {
		return nil
	}
	return []chart.Drawing{chart.Chart{Title: title, X: categories(s.Flags[0], across), Y: axisOf(unit, lines), Series: lines}.Draw()}
}

func pointOutcome(r *bench.Result) cell {
	if r.Outcome() == bench.ThresholdFailed {
		return bad.Of("FAIL")
	}
	return verdictOf(r, page.Verdict{Word: cmp.Or(when(len(r.Thresholds) > 0, good.Of("pass")), faint.Of("none"))}).Word
}

func sweepVerdict(s *bench.Sweep, pooled []*result.Run) page.Verdict {
	passed := nothingJudged
	if slices.ContainsFunc(s.Points, func(p bench.Point) bool { return len(p.Result.Thresholds) > 0 }) {
		passed = page.Verdict{Word: good.Of("PASSED"), Text: fmt.Sprintf("Every threshold held at %d of %s.", len(s.Points), figure.Counted(len(s.Points), "point"))}
	}
	v, outcome := verdictOf(s, passed), s.Outcome()
	for i, point := range s.Points {
		switch {
		case outcome == bench.Passed && len(unjudged(point.Result, pooled[i])) > 0:
			return qualified(v, "at "+s.Label(point), point.Result, pooled[i])
		case outcome == bench.ThresholdFailed && point.Result.Outcome() == bench.Passed && len(point.Result.Thresholds) > 0 && achievedNearlyAll(pooled[i].Totals):
			return page.Verdict{Word: v.Word, Text: v.Text + " The first to pass and keep up with its load is " + s.Label(point) + "."}
		}
	}
	return v
}

func achievedNearlyAll(s result.Stats) bool { return 20*(s.Succeeded-s.SucceededLate) >= 19*s.Offered }
