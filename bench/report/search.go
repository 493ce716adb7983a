package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
)

func searchPage(s *bench.Search) *page.Page {
	p := newPage("search", searchVerdict(s), fold.Map(s.Steps, func(step bench.Step) bench.Side { return bench.Side{Label: load(s, step.Scale), Result: step.Result} })...)
	p.Field("Ceiling", plain.Of(load(s, s.MaxScale)))
	pooled := fold.Map(s.Steps, func(step bench.Step) *result.Run { return result.Pool(step.Result.Runs...) })
	p.Add(loadCurve(s, pooled), costOfSteps(s, pooled))
	if s.GaveWay != "" && s.GaveWay != bench.LimitCeiling {
		p.Add(page.Section{Title: "What gave way first", Rank: page.Judging, Notes: cells(join(" ", string(s.GaveWay)+": "+s.Reason+".", ranOut(s)))})
	}
	var limits []bench.Side
	if s.Best >= 0 {
		const where = "at the highest load that held"
		best := s.Steps[s.Best]
		limits = append(limits, bench.Side{Label: where, Result: best.Result})
		p.Verdict = qualified(p.Verdict, "at that load", best.Result, pooled[s.Best])
		p.Tiles = append([]page.Tile{{Label: "Capacity", Value: plain.Of(capacity(s)), Detail: load(s, best.Scale) + " held"}}, headline(pooled[s.Best])...)
		p.Add(warnings(warningsAcross(limits...)), thresholds(where, best.Result.Thresholds))
	}
	if i := firstToGiveWay(s); i >= 0 {
		where := fmt.Sprintf("at step %d, which gave way", i+1)
		limits = append(limits, bench.Side{Label: where, Result: s.Steps[i].Result})
		broken := thresholds(where, s.Steps[i].Result.Thresholds)
		broken.Rank = page.Detail
		p.Add(broken, violations(fmt.Sprintf("at step %d", i+1), pooled[i]), rejections(fmt.Sprintf("at step %d", i+1), pooled[i]))
	}
	p.Add(spectra("at the limit", limits))
	return p
}

// firstToGiveWay returns the step that the search's Reason is of, or -1.
func firstToGiveWay(s *bench.Search) int {
	first := -1
	for i, step := range s.Steps {
		if !step.Held && step.Reason == s.Reason && (s.Best < 0 || step.Scale > s.Steps[s.Best].Scale) && (first < 0 || step.Scale < s.Steps[first].Scale) {
			first = i
		}
	}
	return first
}

func scaleFigure(scale float64) string {
	if scale >= 100 {
		return strconv.FormatFloat(scale, 'f', 0, 64)
	}
	return strconv.FormatFloat(scale, 'g', 3, 64)
}

// load names a value of what was searched, as in "scale 2" or "objects=500".
func load(s *bench.Search, scale float64) string {
	return cmp.Or(when(s.Param != "", s.Param+"="), "scale ") + scaleFigure(scale)
}

// byLoad returns the indexes of the steps, lowest load first.
func byLoad(s *bench.Search) []int {
	order := make([]int, len(s.Steps))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.Steps[a].Scale, s.Steps[b].Scale) })
	return order
}

// costOfSteps shows what each step did to the server.
func costOfSteps(s *bench.Search, pooled []*result.Run) page.Section {
	t := page.NewTable(page.Figures("step", "offered"), costColumns, page.Names("rejections"))
	for _, i := range byLoad(s) {
		causes := pooled[i].Totals.Rejections
		named := fold.Map(figure.LargestFirst(causes), func(c result.Cause) string { return string(c) + " " + figure.Count(causes[c]) })
		t.Add(cells(strconv.Itoa(i+1), figure.Rate(s.Steps[i].Offered)), costCells(serverOf(s.Steps[i])), cells(figure.Some(named, 2)))
	}
	t.DropEmpty(append(headings(costColumns), "rejections")...)
	return when(len(t.Columns) > 2, page.Section{Title: "Server", Aside: "its own metrics, of all its users, and what it refused", Table: t})
}

func serverOf(step bench.Step) result.ServerStage {
	return result.MergeServers(measure.Servers(step.Result.Runs...)...)
}

// ranOut says what the server was short of at the step that gave way, as far as the run shows it.
func ranOut(s *bench.Search) string {
	i := firstToGiveWay(s)
	if i < 0 || len(s.Steps[i].Result.Runs) == 0 {
		return ""
	}
	if findings := s.Steps[i].Result.Runs[0].Findings; len(findings) > 0 {
		return findings[0].Evidence + " " + findings[0].Advice
	}
	server := serverOf(s.Steps[i])
	if server.CPUSeconds == nil || server.Seconds <= 0 || s.GaveWay != bench.LimitBacklog && s.GaveWay != bench.LimitLatency {
		return ""
	}
	used := *server.CPUSeconds / server.Seconds
	if server.CPULimit == nil {
		return "The server was using " + figure.ThreeDigits(used) + " CPUs."
	}
	share := fmt.Sprintf("%s of its %s", figure.ThreeDigits(used), figure.Counted(*server.CPULimit, "CPU"))
	if used >= 0.8*float64(*server.CPULimit) {
		return "The server ran out of CPU: it used " + share + "."
	}
	return "No queue, webhook or store stands out, and the server used " + share + ". See whether its machine had more to give."
}

// loadCurve shows the steps by load, each numbered by when it ran.
func loadCurve(s *bench.Search, pooled []*result.Run) page.Section {
	order := byLoad(s)
	var slowest float64
	for _, run := range pooled {
		slowest = max(slowest, run.Totals.Latency.Total.P99Ms)
	}
	t := page.NewTable(page.Figures("step", cmp.Or(s.Param, "scale")), paceColumns, page.Figures("await p99"), page.Names("outcome"))
	for _, i := range order {
		step, outcome, bar := s.Steps[i], bad.Of(string(s.Steps[i].GaveWay)), page.Bar{Tone: caution}
		if step.Held {
			outcome, bar.Tone = good.Of("held"+when(i == s.Best, ", best")), styled.Title
		}
		bar.Share = when(slowest > 0, pooled[i].Totals.Latency.Total.P99Ms/slowest)
		awaited := unmeasured
		if l, found := slowestAwait(pooled[i]); found {
			awaited = percentile(measure.OfLifecycle(l), measure.P99)
		}
		t.Add(cells(strconv.Itoa(i+1), scaleFigure(step.Scale)), pace(pooled[i].Totals, pooled[i].MeasuredSeconds), cells(awaited), []cell{outcome}).Bar = &bar
	}
	t.DropEmpty("await p99")
	t.Drop("p90", true)
	t.Drop("max", true)
	return when(len(order) > 0, page.Section{
		Title: "Latency against load", Aside: "the bars show the p99", Table: t, Charts: func() []chart.Drawing { return loadCharts(s, pooled, order) },
	})
}

func loadCharts(s *bench.Search, pooled []*result.Run, order []int) []chart.Drawing {
	across, x := "requests offered a second", func(step bench.Step) float64 { return step.Offered }
	if s.Param != "" {
		across, x = s.Param, func(step bench.Step) float64 { return step.Scale }
	}
	p50, p99 := chart.Series{Name: "p50", Class: "c0", Shape: chart.Dotted}, chart.Series{Name: "p99", Class: "c1", Shape: chart.Dotted}
	held, gaveWay := chart.Series{Name: "held", Class: "c0", Shape: chart.Dots}, chart.Series{Name: "gave way", Class: "c5 hollow", Shape: chart.Dots}
	all := chart.Series{Name: "all that was offered", Class: "faint dashed", Shape: chart.Line}
	for _, i := range order {
		step, into := s.Steps[i], &gaveWay
		add := func(series *chart.Series, y float64, text string) {
			series.Points = append(series.Points, chart.Point{X: x(step), Y: y, Note: fmt.Sprintf("step %d, %s: %s", i+1, load(s, step.Scale), text)})
		}
		if h := pooled[i].Totals.Latency.Total; h.Count > 0 {
			add(&p50, h.P50Ms, figure.Millis(h.P50Ms))
			add(&p99, h.P99Ms, figure.Millis(h.P99Ms))
		}
		if step.Held {
			into = &held
		}
		add(into, step.Achieved, figure.Rate(step.Achieved))
		add(&all, step.Offered, figure.Rate(step.Offered))
	}
	latency := chart.Chart{Title: "Latency", X: chart.Linear(across, slices.Max(fold.Map(s.Steps, x)), tick), Series: []chart.Series{p50, p99}}
	latency.Y = chart.Fit("refusals left out", latency.Series, millisTick)
	if s.Best >= 0 {
		best := s.Steps[s.Best]
		latency.Markers = []chart.Marker{{At: x(best), Label: cmp.Or(when(s.Param != "", load(s, best.Scale)), figure.Rate(best.Offered)) + " held"}}
	}
	rates := latency
	rates.Title, rates.Series = "Achieved", []chart.Series{all, held, gaveWay}
	rates.Y = chart.Linear("requests a second", chart.Top(rates.Series), tick)
	return slices.Concat(gaveWayChart(s, latency, order, x), when(len(p50.Points) > 0, []chart.Drawing{latency.Draw()}), []chart.Drawing{rates.Draw()})
}

// gaveWayChart draws the figure that ended the search, on the same axis of load as c.
func gaveWayChart(s *bench.Search, c chart.Chart, order []int, x func(bench.Step) float64) []chart.Drawing {
	first := firstToGiveWay(s)
	if first < 0 {
		return nil
	}
	checks := s.Steps[first].Result.Thresholds
	unit, limit := bench.Percent, chart.Series{Name: "limit", Class: "faint dashed", Shape: chart.Line}
	c.Title = "Requests that failed, or were left over at the end"
	read := func(r *bench.Result) (float64, bool) {
		t := result.Pool(r.Runs...).Totals
		return measure.PercentOf(t.Offered-t.Succeeded+t.SucceededLate, t.Offered), t.Offered > 0
	}
	if i := slices.IndexFunc(checks, func(c bench.Check) bool { return !c.Passed }); i >= 0 {
		c.Title, unit = checks[i].Name, checks[i].Unit
		limit.Points = []chart.Point{{Y: checks[i].Limit}, {X: c.X.Max, Y: checks[i].Limit}}
		read = func(r *bench.Result) (float64, bool) {
			if i >= len(r.Thresholds) {
				return 0, false
			}
			return r.Thresholds[i].Observed, r.Thresholds[i].Samples > 0
		}
	}
	observed := chart.Series{Name: "each step", Class: "c5", Shape: chart.Dots}
	for _, i := range order {
		if v, measured := read(s.Steps[i].Result); measured {
			observed.Points = append(observed.Points, chart.Point{X: x(s.Steps[i]), Y: v, Note: fmt.Sprintf("step %d: %s", i+1, unit.Format(v))})
		}
	}
	c.Series = append([]chart.Series{observed}, when(len(limit.Points) > 0, []chart.Series{limit})...)
	c.Y = axisOf(unit, c.Series)
	return when(len(observed.Points) > 0, []chart.Drawing{c.Draw()})
}

// capacity writes the range, rounded outward to the digits that its width leaves meaningful. A stored search may have none.
func capacity(s *bench.Search) string {
	best := s.Steps[s.Best]
	low := *cmp.Or(s.Low, when(s.Param != "", &best.Scale), &best.Achieved)
	write := func(v float64) string { return tick(figure.Round(v, 9)) + when(s.Param == "", "/s") }
	step := math.Pow(10, math.Floor(math.Log10(max(low, 1e-3)))-1)
	if s.High == nil {
		return "at least " + write(cmp.Or(when(s.Param != "", low), math.Floor(low/step)*step))
	}
	if s.Param != "" && low == math.Trunc(low) && *s.High == math.Trunc(*s.High) {
		return write(low) + " to " + write(*s.High)
	}
	step = min(step, math.Pow(10, math.Floor(math.Log10(max(*s.High-low, step/100)/3))))
	return write(math.Floor(low/step)*step) + " to " + write(math.Ceil(*s.High/step)*step)
}

func searchVerdict(s *bench.Search) page.Verdict {
	describe := func(step bench.Step) string {
		if s.Param != "" {
			return load(s, step.Scale)
		}
		return figure.Rate(step.Offered) + " (" + load(s, step.Scale) + ")"
	}
	v := verdictOf(s, page.Verdict{})
	if s.Best < 0 {
		if len(s.Steps) > 0 {
			v.Text += " The lowest load tried was " + describe(slices.MinFunc(s.Steps, func(a, b bench.Step) int { return cmp.Compare(a.Scale, b.Scale) })) + "."
		}
		return v
	}
	held := load(s, s.Steps[s.Best].Scale) + cmp.Or(when(s.Confirmed, " held each time"), " held once, and was not confirmed")
	found := fmt.Sprintf("The capacity%s is %s (%s).", when(s.Param != "", " in "+s.Param), capacity(s), held) + timesToday(s)
	switch {
	case s.Outcome() != bench.Passed:
		return page.Verdict{Word: v.Word, Text: v.Text + " " + found}
	case s.GaveWay == bench.LimitCeiling:
		return page.Verdict{Word: good.Of("CEILING"), Text: found + " Nothing gave way up to the ceiling."}
	case s.GaveWay == bench.LimitGenerator:
		return page.Verdict{Word: caution.Of("LOWER BOUND"), Text: found + " The limit was cpload's, so the target may take more."}
	}
	return page.Verdict{Word: good.Of("FOUND"), Text: found + " What gave way above it: " + string(s.GaveWay) + "."}
}
