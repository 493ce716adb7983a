package report

import (
	"cmp"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

const awaitAside = "from sending a write until a watch showed the condition"

var awaitColumns = slices.Concat(page.Names("objects", "until", "after"), page.Figures("writes", "unfinished"), spreadColumns)

func awaitCells(l result.Lifecycle) []cell {
	return slices.Concat(cells(l.Objects, l.Name, string(l.After), figure.Count(l.Expected)), []cell{unfinishedCell(l)}, spread(measure.OfLifecycle(l)))
}

func unfinishedCell(l result.Lifecycle) cell {
	if l.Unfinished == 0 && l.Uncounted.Count > 0 {
		return caution.Of(unmeasured)
	}
	return bad.Unless0(l.Unfinished)
}

func awaitName(l result.Lifecycle) string {
	return l.Objects + " " + l.Name + " after " + string(l.After)
}

// slowestAwait stands for them all where there is room for one.
func slowestAwait(all *result.Run) (result.Lifecycle, bool) {
	if len(all.Lifecycle) == 0 {
		return result.Lifecycle{}, false
	}
	return slices.MaxFunc(all.Lifecycle, func(a, b result.Lifecycle) int {
		return cmp.Or(cmp.Compare(a.Unfinished, b.Unfinished), cmp.Compare(a.Latency.P99Ms, b.Latency.P99Ms))
	}), true
}

func lifecycles(all *result.Run, runs []result.Run) page.Section {
	s := page.Section{Title: "Awaited", Aside: awaitAside + "; lag is the watch's own delay", Table: page.NewTable(awaitColumns, page.Figures("lag p50"))}
	for _, l := range all.Lifecycle {
		s.Table.Add(awaitCells(l), cells(reading(l.Lag, l.Lag.P50Ms))).Notes = []string{join("; ",
			when(l.Relisted > 0, "for "+figure.Count(l.Relisted)+", the time is an upper bound, from a list after a 410"),
			when(l.Uncounted.Count > 0, figure.Count(l.Uncounted.Count)+" could not be counted: "+l.Uncounted.Reason),
		)}
	}
	s.Charts = func() []chart.Drawing {
		charts := spectrum("Time to the condition", "unfinished ones at the time waited", fold.Map(all.Lifecycle, func(l result.Lifecycle) curve { return curve{awaitName(l), l.Latency} }))
		for _, run := range runs[:min(len(runs), 1)] {
			var backlog sampled
			for _, l := range run.Lifecycle {
				for _, b := range l.Backlog {
					backlog.add(awaitName(l), b.AtSeconds, float64(b.Waiting), figure.Count(b.Waiting))
				}
			}
			charts = append(charts, backlog.draw(run, "Backlog"+when(len(runs) > 1, " of the first run"), bench.Count)...)
		}
		return charts
	}
	return s
}

func keepingUp(all *result.Run, runs []result.Run) page.Section {
	peaks := map[string]*int64{}
	for _, run := range runs {
		for _, l := range run.Lifecycle {
			for _, b := range l.Backlog {
				peaks[awaitName(l)] = new(max(*cmp.Or(peaks[awaitName(l)], new(int64)), b.Waiting))
			}
		}
	}
	t := page.NewTable(page.Names("objects", "until", "after"), page.Figures("written", "reached", "backlog growth", "peak backlog"))
	for _, l := range all.Lifecycle {
		if l.Expected > 0 {
			growth := cells(known(l.BacklogGrowthPerSecond, figure.Rate), known(peaks[awaitName(l)], figure.Count))
			growth[0].Tone = when(l.FallingBehind, bad)
			t.Add(cells(l.Objects, l.Name, string(l.After), known(l.WrittenPerSecond(), figure.Rate), known(l.ReachedPerSecond, figure.Rate)), growth)
		}
	}
	return page.Section{Title: "Keeping up", Aside: "whether objects got there as fast as they were written", Table: t}
}

func stragglers(all *result.Run) page.Section {
	s := page.Section{Title: "Never got there", Aside: "a few of the unfinished objects, with their last status"}
	for _, l := range all.Lifecycle {
		byStatus := fold.By(l.Stragglers, func(s result.Straggler) string { return s.Status })
		for _, alike := range byStatus[:min(len(byStatus), 3)] {
			names := figure.Some(fold.Map(alike, func(s result.Straggler) string { return s.Object }), 1)
			s.Items = append(s.Items, caution.Of(names+" never reached "+l.Name+": "+cmp.Or(alike[0].Status, "no status was seen")))
		}
	}
	return s
}
