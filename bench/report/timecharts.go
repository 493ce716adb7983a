package report

import (
	"cmp"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// withoutSliver folds a last sliver of time into the interval before it: a few
// requests in a few milliseconds would read as a spike.
func withoutSliver(timeline []result.Interval) []result.Interval {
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
	last.Rejections = addRejections(last.Rejections, sliver.Rejections)
	last.Groups = slices.Clone(last.Groups)
	for _, g := range sliver.Groups {
		last.AddGroup(g)
	}
	last.Latency = result.MergeHistograms(last.Latency, sliver.Latency)
	return out
}

func addRejections(parts ...result.Rejections) result.Rejections {
	sum := result.Rejections{}
	for _, part := range parts {
		fold.AddCounts(sum, part)
	}
	return sum
}

// timeChart is what a run's time charts share. A marker added to it shows on all of them.
func timeChart(run result.Run) chart.Chart {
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
	var last result.Interval
	if n := len(run.Timeline); n > 0 {
		last = run.Timeline[n-1]
	}
	if drained := last.StartSeconds + last.Seconds; drained > end {
		if drained > end*1.05 {
			c.Bands = append(c.Bands, chart.Band{From: end, To: drained, Label: "drain"})
		}
		end = drained
	}
	for _, event := range run.Events {
		c.Markers, end = append(c.Markers, chart.Marker{At: event.AtSeconds, Label: event.Text}), max(end, event.AtSeconds)
	}
	c.X = chart.Exact("seconds"+aside, end, tick)
	return c
}

// measuredPart returns how much of in lies in measured stages, and how much of it
// comes after the first of them began. Before that, nothing is counted.
func measuredPart(stages []result.StageSpan, in result.Interval) (due, ending float64) {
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

func overTime(run result.Run) []chart.Drawing {
	if len(run.Timeline) == 0 || run.Totals.Offered == 0 {
		return nil
	}
	intervals, shape := withoutSliver(run.Timeline), chart.Line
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
		due, ending := measuredPart(run.Stages, in)
		return float64(n) / ending, ending > 0 && (due > 0 || in.Succeeded+in.Failed+in.Unsent > 0)
	}

	rates := timeChart(run)
	rates.Title = "Rate"
	rates.Series = []chart.Series{
		line("achieved", "c0", figure.Rate, func(in result.Interval) (float64, bool) { return ended(in, in.Succeeded) }),
		line("offered", "faint dashed hollow", figure.Rate, func(in result.Interval) (float64, bool) {
			due, _ := measuredPart(run.Stages, in)
			return float64(in.Offered) / due, due > 0
		}),
	}
	if run.Totals.Failed+run.Totals.Unsent > 0 {
		rates.Series = append(rates.Series,
			line("failed or unsent", "c5", figure.Rate, func(in result.Interval) (float64, bool) { return ended(in, in.Failed+in.Unsent) }))
	}
	rates.Y = chart.Linear("requests a second", chart.Top(rates.Series), tick)
	charts := []chart.Drawing{rates.Draw()}

	if run.Totals.Latency.Total.Count > 0 {
		c := timeChart(run)
		c.Title, c.Series = "Latency", []chart.Series{
			line("p50", "c0", figure.Millis, func(in result.Interval) (float64, bool) { return in.Latency.P50Ms, in.Latency.Count > 0 }),
			line("p99", "c1", figure.Millis, func(in result.Interval) (float64, bool) { return in.Latency.P99Ms, in.Latency.Count > 0 }),
			line("max", "faint stippled", figure.Millis, func(in result.Interval) (float64, bool) { return in.Latency.MaxMs, in.Latency.Count > 0 }),
		}
		c.Series[2].Shape = chart.Line
		c.Y = chart.Fit("of the requests that ended then", c.Series, millisTick)
		charts = append(charts, c.Draw())
	}
	var achieved, means sampled
	for _, in := range intervals {
		_, seconds := measuredPart(run.Stages, in)
		for _, g := range when(seconds > 0, in.Groups) {
			at, rate := in.StartSeconds+in.Seconds/2, float64(g.Succeeded)/seconds
			achieved.add(g.Clients, at, rate, figure.Rate(rate))
			means.add(g.Clients, at, g.MeanMs, figure.Millis(g.MeanMs))
		}
	}
	if len(achieved.series) > 1 {
		for i := range achieved.series { // a line would bridge the seconds in which a group had no success
			achieved.series[i].Shape, means.series[i].Shape = chart.Dots, chart.Dots
		}
		charts = slices.Concat(charts, achieved.draw(run, "Achieved, by group", bench.PerSecond), means.draw(run, "Mean latency of successes, by group", bench.Milliseconds))
	}
	if bars := rejectionBars(run.Stages, intervals); len(bars) > 0 {
		c := timeChart(run)
		c.Title, c.Series, c.Y = "Rejections", bars, chart.Linear("failed attempts a second", chart.Top(bars), tick)
		charts = append(charts, c.Draw())
	}
	return charts
}

// rejectionBars stacks the causes. The rarest share the last colour.
func rejectionBars(stages []result.StageSpan, intervals []result.Interval) []chart.Series {
	var all result.Rejections
	for _, in := range intervals {
		all = addRejections(all, in.Rejections)
	}
	var series []chart.Series
	heights := make([]float64, len(intervals))
	for causes := figure.LargestFirst(all); len(causes) > 0; {
		s, n := chart.Series{Name: string(causes[0]), Class: look(colours - 1 - len(series)), Shape: chart.Bars}, 1
		if len(series) == colours-1 && len(causes) > 1 {
			s.Name, n = figure.Counted(int64(len(causes)), "other cause"), len(causes)
		}
		for i, in := range intervals {
			var attempts int64
			for _, cause := range causes[:n] {
				attempts += in.Rejections[cause]
			}
			if _, seconds := measuredPart(stages, in); attempts > 0 && seconds > 0 {
				base := heights[i]
				heights[i] += float64(attempts) / seconds
				s.Points = append(s.Points, chart.Point{
					X: in.StartSeconds + in.Seconds - seconds, Width: seconds, Base: base, Y: heights[i],
					Note: s.Name + ": " + figure.Counted(attempts, "attempt"),
				})
			}
		}
		series, causes = append(series, s), causes[n:]
	}
	return series
}

// sampled is the lines of a time chart, by name, in the order in which they first appear.
type sampled struct{ series []chart.Series }

func (s *sampled) add(name string, at, value float64, text string) {
	i := slices.IndexFunc(s.series, func(line chart.Series) bool { return line.Name == name })
	if i < 0 {
		i, s.series = len(s.series), append(s.series, chart.Series{Name: name, Class: look(len(s.series)), Shape: chart.Line})
	}
	s.series[i].Points = append(s.series[i].Points, chart.Point{X: at, Y: value, Note: name + " " + text})
}

// draw returns no chart if there is nothing above zero.
func (s *sampled) draw(run result.Run, title string, unit bench.Unit) []chart.Drawing {
	if chart.Top(s.series) <= 0 {
		return nil
	}
	c := timeChart(run)
	c.Title, c.Series = title, s.series[:min(len(s.series), mostLines)]
	c.Y = axisOf(unit, c.Series)
	return []chart.Drawing{c.Draw()}
}

func serverOverTime(run result.Run) []chart.Drawing {
	var memory, cpus, seats, waits sampled
	for _, stage := range run.Server {
		replica := host(stage.Endpoint)
		var levels []string
		for _, sample := range stage.Samples {
			levels = append(levels, fold.Map(sample.Levels, func(l result.LevelSample) string { return l.Name })...)
		}
		slices.Sort(levels)
		levels = slices.Compact(levels)
		for n, sample := range stage.Samples {
			if bytes := sample.MemoryBytes; bytes != nil {
				memory.add(cmp.Or(replica, "resident"), sample.AtSeconds, float64(*bytes), figure.Size(*bytes))
			}
			if sample.CPUs != nil {
				cpus.add(cmp.Or(replica, "in use"), sample.AtSeconds, *sample.CPUs, figure.ThreeDigits(*sample.CPUs))
			}
			// The first sample of a stage has none before it to tell which levels were at work.
			for _, name := range when(n > 0, levels) {
				var level result.LevelSample // one that a sample lacks was idle
				if i := slices.IndexFunc(sample.Levels, func(l result.LevelSample) bool { return l.Name == name }); i >= 0 {
					level = sample.Levels[i]
				}
				seats.add(join(" at ", name, replica), sample.AtSeconds, float64(level.SeatsInUse), figure.Count(level.SeatsInUse))
				waits.add(join(" at ", name, replica), sample.AtSeconds, level.WaitMs, figure.Millis(level.WaitMs))
			}
		}
	}
	return slices.Concat(memory.draw(run, "The server's memory", bench.Bytes), cpus.draw(run, "The server's CPUs", bench.Count),
		seats.draw(run, "Seats in use, by level", bench.Count), waits.draw(run, "Mean wait in a queue, by level", bench.Milliseconds))
}
