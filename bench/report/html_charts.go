package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// htmlColours is how many the style sheet has. They are those of Okabe and Ito, which colour-blind readers tell apart.
	htmlColours = 6
	// htmlMostLines is how many lines differ in colour or dash.
	htmlMostLines = 3 * htmlColours
)

func htmlLook(i int) string {
	return join(" ", "c"+strconv.Itoa(i%htmlColours), [...]string{"", "dashed", "stippled"}[i/htmlColours%3])
}

// htmlRound prints a tick, which needs no trailing zeros.
func htmlRound(v float64) string {
	if v >= 1000 && v == math.Trunc(v) {
		return count(int64(v))
	}
	return strconv.FormatFloat(v, 'f', -1, 32)
}

func htmlMillisTick(ms float64) string {
	switch {
	case ms == 0:
		return "0"
	case ms < 1:
		return htmlRound(ms*1000) + "µs"
	case ms < 1000:
		return htmlRound(ms) + "ms"
	}
	return htmlRound(ms/1000) + "s"
}

// htmlCurve is one line of a spectrum.
type htmlCurve struct {
	name string
	result.Histogram
}

// htmlTail returns h against the number of nines in the percentile. Of n samples
// the slowest stands at the share n/(n+1), and the line ends there.
func htmlTail(h result.Histogram) []chart.Point {
	const pieces = 120
	points, ps := make([]chart.Point, pieces+1), make([]float64, pieces+1)
	for i := range points {
		points[i].X = math.Log10(float64(h.Count)+1) * float64(i) / pieces
		ps[i] = 100 * (1 - math.Pow(10, -points[i].X))
	}
	for i, d := range h.Percentiles(ps...) {
		points[i].Y = float64(d) / float64(time.Millisecond)
	}
	return points
}

// htmlSpectrum returns one chart, or none if no curve has a sample.
func htmlSpectrum(heading, measure string, curves []htmlCurve) []chart.Drawing {
	curves = slices.DeleteFunc(slices.Clone(curves), func(c htmlCurve) bool { return c.Count == 0 })
	if len(curves) == 0 {
		return nil
	}
	if len(curves) > htmlMostLines {
		heading += fmt.Sprintf(" (the first %d of %d)", htmlMostLines, len(curves))
		curves = curves[:htmlMostLines]
	}
	c := chart.Chart{Title: heading, X: chart.Axis{Title: "percentile; a line ends at its slowest sample", Max: 1}}
	for i, curve := range curves {
		points := htmlTail(curve.Histogram)
		c.X.Max = max(c.X.Max, points[len(points)-1].X)
		c.Series = append(c.Series, chart.Series{Name: curve.name, Class: htmlLook(i), Shape: chart.Line, Points: points})
	}
	c.X.Ticks = []chart.Tick{{At: math.Log10(2), Label: "p50"}, {At: 1, Label: "p90"}}
	for nines := 2; float64(nines) <= c.X.Max; nines++ {
		label := strings.TrimSuffix("p99."+strings.Repeat("9", nines-2), ".")
		c.X.Ticks = append(c.X.Ticks, chart.Tick{At: float64(nines), Label: label})
	}
	c.Y = chart.Fit(measure, c.Series, htmlMillisTick)
	return []chart.Drawing{c.Draw()}
}

// htmlIntervals folds a last sliver of time into the interval before it: a few
// requests in a few milliseconds would read as a spike.
func htmlIntervals(timeline []result.Interval) []result.Interval {
	n := len(timeline)
	if n < 2 || timeline[n-1].Seconds >= timeline[n-2].Seconds/5 {
		return timeline
	}
	out, sliver := slices.Clone(timeline[:n-1]), timeline[n-1]
	last := &out[n-2]
	last.Seconds += sliver.Seconds
	last.Offered += sliver.Offered
	last.Succeeded += sliver.Succeeded
	last.Failed += sliver.Failed
	last.Unsent += sliver.Unsent
	last.Rejections = htmlAddRejections(last.Rejections, sliver.Rejections)
	last.Latency = result.MergeHistograms(last.Latency, sliver.Latency)
	return out
}

func htmlAddRejections(parts ...result.Rejections) result.Rejections {
	sum := result.Rejections{}
	for _, part := range parts {
		for cause, n := range part {
			sum[cause] += n
		}
	}
	return sum
}

// htmlClock is what a run's time charts share. A marker added to it shows on all of them.
func htmlClock(run result.Run) chart.Chart {
	var c chart.Chart
	var end float64
	var aside string
	for _, stage := range run.Stages {
		band := chart.Band{From: stage.StartSeconds, To: stage.StartSeconds + stage.Seconds, Label: stage.Name}
		if !stage.Measured {
			band.Class, aside = "unmeasured", "; a shaded stage is not measured"
		}
		c.Bands, end = append(c.Bands, band), max(end, band.To)
	}
	last := run.Timeline[len(run.Timeline)-1]
	if drained := last.StartSeconds + last.Seconds; drained > end {
		if drained > end*1.05 {
			c.Bands = append(c.Bands, chart.Band{From: end, To: drained, Label: "drain"})
		}
		end = drained
	}
	for _, event := range run.Events {
		c.Markers, end = append(c.Markers, chart.Marker{At: event.AtSeconds, Label: event.Text}), max(end, event.AtSeconds)
	}
	c.X = chart.Exact("seconds"+aside, end, htmlRound)
	return c
}

// htmlMeasured returns how much of in lies in measured stages, and how much of it
// comes after the first of them began. Before that, nothing is counted.
func htmlMeasured(stages []result.StageSpan, in result.Interval) (due, ending float64) {
	end := in.StartSeconds + in.Seconds
	for _, s := range stages {
		if s.Measured {
			from := max(s.StartSeconds, in.StartSeconds)
			due += max(min(s.StartSeconds+s.Seconds, end)-from, 0)
			ending = max(ending, end-from)
		}
	}
	return due, ending
}

func htmlOverTime(run result.Run) []chart.Drawing {
	if len(run.Timeline) == 0 || run.Totals.Offered == 0 {
		return nil
	}
	intervals, shape := htmlIntervals(run.Timeline), chart.Line
	if len(intervals) <= 15 {
		shape = chart.Dotted
	}
	// read returns a value, and whether the interval has one.
	line := func(name, class string, show func(float64) string, read func(result.Interval) (float64, bool)) chart.Series {
		s := chart.Series{Name: name, Class: class, Shape: shape}
		for _, in := range intervals {
			point := chart.Gap()
			if v, ok := read(in); ok {
				point = chart.Point{X: in.StartSeconds + in.Seconds/2, Y: v, Note: name + " " + show(v)}
			}
			s.Points = append(s.Points, point)
		}
		return s
	}
	ended := func(in result.Interval, n int64) (float64, bool) {
		due, ending := htmlMeasured(run.Stages, in)
		return float64(n) / ending, ending > 0 && (due > 0 || in.Succeeded+in.Failed+in.Unsent > 0)
	}

	rates := htmlClock(run)
	rates.Title = "Rate"
	rates.Series = []chart.Series{
		line("achieved", "c0", rate, func(in result.Interval) (float64, bool) { return ended(in, in.Succeeded) }),
		line("offered", "faint dashed hollow", rate, func(in result.Interval) (float64, bool) {
			due, _ := htmlMeasured(run.Stages, in)
			return float64(in.Offered) / due, due > 0
		}),
	}
	if run.Totals.Failed+run.Totals.Unsent > 0 {
		rates.Series = append(rates.Series,
			line("failed or unsent", "c5", rate, func(in result.Interval) (float64, bool) { return ended(in, in.Failed+in.Unsent) }))
	}
	rates.Y = chart.Linear("requests a second", chart.Top(rates.Series), htmlRound)
	charts := []chart.Drawing{rates.Draw()}

	if run.Totals.Latency.Total.Count > 0 {
		c := htmlClock(run)
		c.Title, c.Series = "Latency", []chart.Series{
			line("p50", "c0", millis, func(in result.Interval) (float64, bool) { return in.Latency.P50Ms, in.Latency.Count > 0 }),
			line("p99", "c1", millis, func(in result.Interval) (float64, bool) { return in.Latency.P99Ms, in.Latency.Count > 0 }),
			line("max", "faint stippled", millis, func(in result.Interval) (float64, bool) { return in.Latency.MaxMs, in.Latency.Count > 0 }),
		}
		c.Series[2].Shape = chart.Line
		c.Y = chart.Fit("of the requests that ended then", c.Series, htmlMillisTick)
		charts = append(charts, c.Draw())
	}
	if bars := htmlRejectionBars(run.Stages, intervals); len(bars) > 0 {
		c := htmlClock(run)
		c.Title, c.Series, c.Y = "Rejections", bars, chart.Linear("failed attempts a second", chart.Top(bars), htmlRound)
		charts = append(charts, c.Draw())
	}
	return charts
}

// htmlRejectionBars stacks the causes. The rarest share the last colour.
func htmlRejectionBars(stages []result.StageSpan, intervals []result.Interval) []chart.Series {
	var all result.Rejections
	for _, in := range intervals {
		all = htmlAddRejections(all, in.Rejections)
	}
	var series []chart.Series
	heights := make([]float64, len(intervals))
	for causes := largestFirst(all); len(causes) > 0; {
		s, n := chart.Series{Name: string(causes[0]), Class: htmlLook(htmlColours - 1 - len(series)), Shape: chart.Bars}, 1
		if len(series) == htmlColours-1 && len(causes) > 1 {
			s.Name, n = counted(int64(len(causes)), "other cause"), len(causes)
		}
		for i, in := range intervals {
			var attempts int64
			for _, cause := range causes[:n] {
				attempts += in.Rejections[cause]
			}
			if _, seconds := htmlMeasured(stages, in); attempts > 0 && seconds > 0 {
				base := heights[i]
				heights[i] += float64(attempts) / seconds
				s.Points = append(s.Points, chart.Point{
					X: in.StartSeconds + in.Seconds - seconds, Width: seconds, Base: base, Y: heights[i],
					Note: s.Name + ": " + counted(attempts, "attempt"),
				})
			}
		}
		series, causes = append(series, s), causes[n:]
	}
	return series
}
