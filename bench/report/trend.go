package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// recentPoints is how many results the main table shows. The appendix has them all.
	recentPoints = 15
	mostCharts   = 12
)

func trendPage(t *bench.Trend) *page.Page {
	all := result.Pool(t.Newest.Runs...)
	p := newPage("trend", trendVerdict(t), bench.Side{Result: t.Newest})
	if t.Outcome() == bench.Passed {
		p.Verdict = qualified(p.Verdict, "in the newest", t.Newest, all)
	}
	day := func(point bench.TrendPoint) string { return point.StartedAt.UTC().Format(time.DateOnly) }
	span := fmt.Sprintf("%s, from %s to %s", figure.Counted(len(t.Points), "result"), day(t.Points[0]), day(t.Points[len(t.Points)-1]))
	p.Field("History", plain.Of(span))
	p.Subtitle = join(" · ", p.Subtitle, span)
	whole, recent := history(t), history(t)
	hidden := max(len(whole.Rows)-recentPoints, 0)
	recent.Rows = recent.Rows[hidden:]
	p.Add(page.Section{Title: "History", Aside: when(hidden > 0, fmt.Sprintf("the last %d results", recentPoints)), Table: recent, Charts: func() []chart.Drawing { return trendCharts(t) }}, shifts(t))
	p.Add(gateSections(trendGates(t), [2]string{"usual", "newest"})...)
	p.Add(violations("in the newest", all), warnings(slices.Concat(t.Warnings, all.Warnings)), when(hidden > 0, page.Section{Title: "Every result", Rank: page.Appendix, Table: whole}))
	return p
}

func trendGates(t *bench.Trend) []bench.Gate {
	return fold.Map(t.Gates, func(g bench.TrendGate) bench.Gate { return g.Gate })
}

// history has a column for each figure of the whole run.
func history(t *bench.Trend) page.Table {
	gates := slices.DeleteFunc(slices.Clone(t.Gates), func(g bench.TrendGate) bool { return !ofWholeRun(g.Gate) || len(g.Values) == 0 })
	table := page.NewTable(page.Names("result", "started", "version"), page.Figures(fold.Map(gates, func(g bench.TrendGate) string { return metricOf(g.Gate).Heading })...))
	for _, point := range t.Points {
		table.Add(cells(point.Name, point.StartedAt.UTC().Format("01-02 15:04"), point.Version), slices.Repeat(cells(unmeasured), len(gates)))
	}
	for i, g := range gates {
		for _, v := range g.Values {
			table.Rows[v.Point].Cells[3+i] = when(v.Point == len(t.Points)-1, changeCell(g.Gate).Tone).Of(g.Unit.Format(v.Value))
		}
	}
	table.Drop("version", len(fold.By(t.Points, func(p bench.TrendPoint) string { return p.Version })) < 2)
	table.Drop("rejected", len(gates) > 6) // failed says most of it
	return table
}

// shift is one change point of one gate, as a gate from the level before to the level after.
type shift struct {
	point int
	bench.Gate
}

// shiftsOf returns them by point, the latest first, and within each the largest first.
func shiftsOf(t *bench.Trend) [][]shift {
	var all []shift
	for i, g := range shortened(trendGates(t)) {
		for _, s := range t.Gates[i].Shifts {
			change := s.After / s.Before
			if g.Unit == bench.Percent {
				change = s.After - s.Before
			}
			all = append(all, shift{s.Point, bench.Gate{Subject: g.Subject, Metric: g.Metric, Unit: g.Unit, Base: s.Before, Candidate: s.After, Change: when(s.Before > 0 || g.Unit == bench.Percent, &change)}})
		}
	}
	slices.SortStableFunc(all, func(a, b shift) int {
		return cmp.Or(b.point-a.point, cmp.Compare(math.Abs(worsening(b.Gate)), math.Abs(worsening(a.Gate))))
	})
	return fold.By(all, func(s shift) int { return s.point })
}

func shifts(t *bench.Trend) page.Section {
	const mostAtOnePoint = 5
	table := page.NewTable(page.Names("from", "figure"), page.Figures("before", "after", "change"))
	for _, same := range shiftsOf(t) {
		for i, s := range same[:min(len(same), mostAtOnePoint)] {
			row := table.Add(cells(t.Points[s.point].Name, gateName(s.Gate), s.Unit.Format(s.Base), s.Unit.Format(s.Candidate)),
				[]cell{cmp.Or(when(worsening(s.Gate) > 0, caution), good).Of(s.FormatChange(s.Change))})
			row.Notes = []string{when(i == mostAtOnePoint-1 && len(same) > mostAtOnePoint, fmt.Sprintf("and %d more", len(same)-mostAtOnePoint))}
		}
	}
	return page.Section{Title: "Shifts", Aside: "lasting changes of level, the latest first", Table: table}
}

// trendCharts draws what regressed, then the figures of the whole run, then what shifted.
func trendCharts(t *bench.Trend) (charts []chart.Drawing) {
	gates := slices.Clone(t.Gates)
	for i, short := range shortened(trendGates(t)) {
		gates[i].Gate = short
	}
	interest := func(g bench.TrendGate) int {
		return slices.Index([]bool{regressed(g.Gate), ofWholeRun(g.Gate), len(g.Shifts) > 0, true}, true)
	}
	gates = slices.DeleteFunc(gates, func(g bench.TrendGate) bool {
		return interest(g) == 3 || !slices.ContainsFunc(g.Values, func(v bench.TrendValue) bool { return v.Value > 0 })
	})
	slices.SortStableFunc(gates, func(a, b bench.TrendGate) int { return interest(a) - interest(b) })
	across := categories("oldest first", fold.Map(t.Points, func(p bench.TrendPoint) string { return p.Name }))
	for _, g := range gates[:min(len(gates), mostCharts)] {
		values := chart.Series{Name: "each result", Class: "c0", Shape: chart.Dotted}
		for _, v := range g.Values {
			values.Points = append(values.Points, chart.Point{X: float64(v.Point), Y: v.Value, Note: t.Points[v.Point].Name + ": " + g.Unit.Format(v.Value)})
		}
		c, from := chart.Chart{Title: gateName(g.Gate), X: across, Series: []chart.Series{values}}, float64(g.Values[0].Point)
		level := chart.Series{Name: "level", Class: "faint dashed", Shape: chart.Line}
		for _, s := range g.Shifts {
			at := float64(s.Point) - 0.5
			level.Points, from = append(level.Points, chart.Point{X: from, Y: s.Before}, chart.Point{X: at, Y: s.Before}, chart.Gap()), at
			c.Markers = append(c.Markers, chart.Marker{At: at, Label: styled.Shorten(t.Points[s.Point].Name, 24)})
		}
		if g.Verdict != bench.NoVerdict || len(g.Shifts) > 0 {
			now := g.Base
			if len(g.Shifts) > 0 {
				now = g.Shifts[len(g.Shifts)-1].After
			}
			level.Points = append(level.Points, chart.Point{X: from, Y: now}, chart.Point{X: float64(len(t.Points) - 1), Y: now})
			c.Series = append(c.Series, level)
		}
		if regressed(g.Gate) {
			c.Series = append(c.Series, chart.Series{Name: "regressed", Class: "bad", Shape: chart.Dots, Points: values.Points[len(values.Points)-1:]})
		}
		c.Y = axisOf(g.Unit, c.Series)
		charts = append(charts, c.Draw())
	}
	return charts
}

func trendVerdict(t *bench.Trend) page.Verdict {
	gates, newest := trendGates(t), "The newest result ("+t.Points[len(t.Points)-1].Name+")"
	v := page.Verdict{Word: good.Of("STEADY"), Text: newest + " is in line with those before it."}
	switch t.Verdict {
	case bench.Regressed:
		v = page.Verdict{Word: bad.Of("REGRESSED"), Text: newest + " is worse than is usual in " + listGates(gates, regressed) + "."}
		since := -1
		for _, g := range t.Gates {
			since = max(since, *cmp.Or(g.WorseSince, new(-1)))
		}
		if since >= 0 {
			v.Text = fmt.Sprintf("%s is worse than the history once was in %s. That fails until it is mended, or accepted with --since %q.",
				newest, listGates(gates, regressed), t.Points[since].Name)
		}
	case bench.Inconclusive:
		v = page.Verdict{Word: caution.Of("NO REGRESSION SHOWN"), Text: newest + " is worse in " + listGates(gates, inconclusive) + ", but within the history's noise."}
	case bench.NoVerdict:
		v = page.Verdict{Word: caution.Of("NO VERDICT"), Text: "The history is only shown: judging the newest result takes three earlier ones."}
		if len(t.Points) > bench.FewestEarlier {
			v.Text = "The history is only shown: no figure has enough samples to be judged; make longer runs, or choose others with --gate."
		}
	}
	v.Text = join(" ", v.Text, otherNews(gates))
	if all := shiftsOf(t); len(all) > 0 {
		s := all[0][0]
		v.Text += fmt.Sprintf(" From %s on, %s went from %s to %s.", t.Points[s.point].Name, gateName(s.Gate), s.Unit.Format(s.Base), s.Unit.Format(s.Candidate))
	}
	if t.Outcome() == bench.Regression {
		return v
	}
	return verdictOf(t, v)
}
