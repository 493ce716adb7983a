package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/load/result"
)

func (p *htmlPage) search(s *bench.Search) {
	p.Kind, p.Title, p.Verdict = "search", "Search", htmlRuling(searchRuling(s))
	if len(s.Steps) == 0 {
		return
	}
	shown := s.Steps[max(s.Best, 0)].Result
	p.Title = shown.Profile.Metadata.Name
	p.Subtitle = join(" · ", htmlTarget(shown.Target), counted(int64(len(s.Steps)), "step"), "ceiling at scale "+scaleFigure(s.MaxScale))
	if s.Best >= 0 {
		p.headline(pool(shown.Runs))
		p.Figures = slices.Insert(p.Figures, 0, htmlFigure{"Highest load that held", rate(s.Steps[s.Best].Offered), "at step " + strconv.Itoa(s.Best+1), ""})
	}
	if s.GaveWay != "" && s.GaveWay != bench.LimitCeiling {
		p.Notices = append(p.Notices, htmlNotice{"", "What gave way first", string(s.GaveWay) + ": " + s.Reason + "."})
	}
	var rows [][]cell
	all := make([]pooled, len(s.Steps))
	for i, step := range s.Steps {
		all[i] = pool(step.Result.Runs)
		outcome := cell{"held", good}
		switch {
		case i == s.Best:
			outcome.text = "held, best"
			p.warn(warningsAcross(bench.Side{Label: "at the highest load that held", Result: step.Result}))
		case !step.Held:
			outcome = cell{"gave way: " + string(step.GaveWay), bad}
		}
		rows = append(rows, slices.Concat(cells(strconv.Itoa(i+1), scaleFigure(step.Scale)), []cell{outcome}, pace(all[i].totals, all[i].seconds)))
	}
	p.add(htmlSection{Title: "Against load", Charts: htmlLoadCurves(s, all)})
	p.add(htmlSection{Title: "Steps", Aside: "in the order in which they ran", Table: htmlGrid(append(names("step", "scale", "outcome"), paceColumns...), rows)})

	failed := -1
	for i, step := range s.Steps {
		if !step.Held && step.Reason == s.Reason && (s.Best < 0 || step.Scale > s.Steps[s.Best].Scale) && (failed < 0 || step.Scale < s.Steps[failed].Scale) {
			failed = i
		}
	}
	var curves []htmlCurve
	var headings []string
	var results []*bench.Result
	for _, i := range []int{s.Best, failed} {
		if i >= 0 {
			name := fmt.Sprintf("step %d: %s", i+1, rate(s.Steps[i].Offered)) + cmp.Or(htmlIf(s.Steps[i].Held, " held"), " gave way")
			curves, headings, results = append(curves, htmlCurve{name, all[i].totals.Latency.Total}), append(headings, name), append(results, s.Steps[i].Result)
		}
	}
	p.add(htmlSection{Title: "At the limit", Charts: htmlSpectrum("Spectrum", "latency", curves)})
	if failed >= 0 {
		p.thresholds(fmt.Sprintf("Thresholds at step %d", failed+1), s.Steps[failed].Result.Thresholds)
		p.rejections(fmt.Sprintf("Rejections at step %d", failed+1), all[failed])
	}
	if len(results) == 0 {
		headings, results = []string{"step 1"}, []*bench.Result{shown}
	}
	p.setups(headings, results...)
}

func htmlLoadCurves(s *bench.Search, all []pooled) []chart.Drawing {
	order := make([]int, len(s.Steps))
	var top float64
	for i, step := range s.Steps {
		order[i], top = i, max(top, step.Offered, step.Achieved)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.Steps[a].Offered, s.Steps[b].Offered) })
	p50, p99 := chart.Series{Name: "p50", Class: "c0", Shape: chart.Dotted}, chart.Series{Name: "p99", Class: "c1", Shape: chart.Dotted}
	held, gaveWay := chart.Series{Name: "held", Class: "c0", Shape: chart.Dots}, chart.Series{Name: "gave way", Class: "c5 hollow", Shape: chart.Dots}
	for _, i := range order {
		step, into := s.Steps[i], &gaveWay
		note := fmt.Sprintf("step %d, %s offered: ", i+1, rate(step.Offered))
		if h := all[i].totals.Latency.Total; h.Count > 0 {
			p50.Points = append(p50.Points, chart.Point{X: step.Offered, Y: h.P50Ms, Note: note + millis(h.P50Ms)})
			p99.Points = append(p99.Points, chart.Point{X: step.Offered, Y: h.P99Ms, Note: note + millis(h.P99Ms)})
		}
		if step.Held {
			into = &held
		}
		into.Points = append(into.Points, chart.Point{X: step.Offered, Y: step.Achieved, Note: note + rate(step.Achieved)})
	}
	latency := chart.Chart{Title: "Latency", X: chart.Linear("requests offered a second", top, htmlRound), Series: []chart.Series{p50, p99}}
	latency.Y = chart.Fit("refusals left out", latency.Series, htmlMillisTick)
	if s.Best >= 0 {
		best := s.Steps[s.Best].Offered
		latency.Markers = []chart.Marker{{At: best, Label: rate(best) + " held"}}
	}
	rates := latency
	rates.Title, rates.Y = "Achieved", chart.Linear("requests a second", top, htmlRound)
	rates.Series = []chart.Series{
		{Name: "all that was offered", Class: "faint dashed", Shape: chart.Line, Points: []chart.Point{{}, {X: top, Y: top}}}, held, gaveWay,
	}
	if len(p50.Points) == 0 {
		return []chart.Drawing{rates.Draw()}
	}
	return []chart.Drawing{latency.Draw(), rates.Draw()}
}

func (p *htmlPage) sweep(s *bench.Sweep) {
	p.Kind, p.Title, p.Verdict = "sweep", "Sweep", htmlRuling(sweepRuling(s))
	if len(s.Points) == 0 {
		return
	}
	var rows [][]cell
	var latencies, lags []htmlCurve
	var labels, targets []string
	var rates []float64
	var parts []bench.Side
	all := make([]pooled, len(s.Points))
	for i, point := range s.Points {
		all[i], labels = pool(point.Result.Runs), append(labels, flagsOfPoint(s, point))
		parts = append(parts, bench.Side{Label: labels[i], Result: point.Result})
		t := all[i].totals
		rows = append(rows, slices.Concat(cells(point.Values...), []cell{pointOutcomeCell(point.Result)},
			pace(t, all[i].seconds), cells(share(t.Rejections.Total(), t.Attempts), reading(t.Latency.Throttle, t.Latency.Throttle.P99Ms))))
		latencies, lags = append(latencies, htmlCurve{labels[i], t.Latency.Total}), append(lags, htmlCurve{labels[i], result.MergeWatches(all[i].watches...).Lag})
		rates = append(rates, t.Achieved(all[i].seconds))
		if target := htmlTarget(point.Result.Target); !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	p.Title, p.Subtitle = s.Points[0].Result.Profile.Metadata.Name, join(" · ", targets...)
	p.warn(warningsAcross(parts...))
	table := htmlGrid(slices.Concat(names(s.Flags...), names("thresholds"), paceColumns, figures("rejected", "throttle p99")), rows)
	if top := slices.Max(rates); top > 0 {
		table.Head = append(table.Head, htmlCell{"achieved", "name"})
		for i, r := range rates {
			table.Rows[i].Bar = &chart.Box{Width: chart.Percent(r / top * 100), Class: "c0"}
		}
	}
	p.add(htmlSection{Title: "Points", Aside: "throttle is the wait behind the client's own qps limit", Table: table})
	p.add(htmlSection{Title: "Spectra", Charts: append(htmlSpectrum("Requests", "latency", latencies), htmlSpectrum("Watches", "lag", lags)...)})
	for i, point := range s.Points {
		if len(point.Result.Runs) > 0 {
			aside := labels[i] + htmlIf(len(point.Result.Runs) > 1, ", first run")
			p.add(htmlSection{Title: "Over time", Aside: aside, Folded: true, Charts: htmlOverTime(point.Result.Runs[0])})
		}
	}
	p.setups(labels[:1], s.Points[0].Result)
}
