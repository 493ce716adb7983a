package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/load/result"
)

// telling returns the gates that a reviewer should see first: those that decided the verdict or hold it up, then
// those that improved, then the overall percentiles, then the worst of the rest.
func telling(gates []bench.Gate, most int) []bench.Gate {
	gates = slices.DeleteFunc(shortened(gates), func(g bench.Gate) bool {
		return g.Threshold != "" || g.Verdict == bench.NoVerdict || g.Base == 0 && g.Candidate == 0
	})
	rank := func(g bench.Gate) int {
		return slices.Index([]bool{regressed(g), g.RunsNeeded > 0, g.Improved, ofWholeRun(g) && percentileOf(g) != "", true}, true)
	}
	slices.SortStableFunc(gates, worstFirst)
	slices.SortStableFunc(gates, func(a, b bench.Gate) int { return rank(a) - rank(b) })
	return gates[:min(most, len(gates))]
}

func againstTolerance(gates []bench.Gate) page.Section {
	t := page.NewTable(page.Names("gate"), page.Figures("base → candidate", "change", "90% interval"), page.Names("verdict"))
	for _, g := range telling(gates, 10) {
		t.Add(cells(gateName(g), fromTo(g)), []cell{changeCell(g), plain.Of(g.Interval()), gateVerdict(g)}).Estimate = estimate(g)
	}
	return page.Section{Title: "Against the tolerance", Aside: "the gates that matter most", Rank: page.Drawn, Table: t, Notes: when(len(t.Rows) > 0, []cell{
		faint.Of("The dot is the change, and the bar its interval. The solid line is no change, and the shade is beyond the tolerance."),
	})}
}

// singleRuns charts the figure of each run, for the gates that matter most.
func singleRuns(gates []bench.Gate) page.Section {
	return page.Section{Title: "Single runs", Aside: "in the order in which each side made them", Charts: func() (drawn []chart.Drawing) {
		for _, g := range telling(gates, 4) {
			if len(g.BaseRuns) > 0 {
				drawn = append(drawn, chartOfRuns(g))
			}
		}
		return drawn
	}}
}

func chartOfRuns(g bench.Gate) chart.Drawing {
	c := chart.Chart{Title: gateName(g)}
	// The sides stand a little apart, so that neither hides the other.
	place := func(side, run int) float64 { return float64(run) + 0.16*float64(side) - 0.08 }
	var numbers []string
	for side, runs := range runsOf(g) {
		dots := chart.Series{Name: sideNames[side], Class: look(side), Shape: chart.Dots}
		for i, v := range runs {
			note := fmt.Sprintf("run %d of the %s: %s", i+1, sideNames[side], g.Unit.Format(v))
			dots.Points = append(dots.Points, chart.Point{X: place(side, i), Y: v, Note: note})
			if i == len(numbers) {
				numbers = append(numbers, strconv.Itoa(i+1))
			}
		}
		c.Series = append(c.Series, dots)
	}
	if side, run, found := outlier(g); found {
		c.Markers = []chart.Marker{{At: place(side, run), Label: "stands apart"}}
	}
	c.X, c.Y = categories("run", numbers), axisOf(g.Unit, c.Series)
	return c.Draw()
}

// spectraOfRuns has a line for each run. Pooled, one slow run would make all of its side look slow.
func spectraOfRuns(sides []bench.Side) page.Section {
	return page.Section{Title: "Spectra", Aside: "a line for each run", Charts: func() []chart.Drawing {
		var latencies, lags []curve
		for _, side := range sides {
			for _, run := range side.Result.Runs {
				latencies = append(latencies, curve{side.Label, run.Totals.Latency.Total})
				lags = append(lags, curve{side.Label, result.MergeWatches(run.Watches...).Lag})
			}
		}
		return append(spectrum("Requests", "latency", latencies), spectrum("Watches", "lag", lags)...)
	}}
}
