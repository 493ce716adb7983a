package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// colours is how many the style sheet has. They are those of Okabe and Ito, which colour-blind readers tell apart.
	colours = 6
	// mostLines is how many lines differ in colour or dash.
	mostLines = 3 * colours
)

func look(i int) string {
	return join(" ", "c"+strconv.Itoa(i%colours), [...]string{"", "dashed", "stippled"}[i/colours%3])
}

// tick prints a tick, which needs no trailing zeros.
func tick(v float64) string {
	if v >= 1000 && v == math.Trunc(v) {
		return figure.Count(int64(v))
	}
	return strconv.FormatFloat(v, 'f', -1, 32)
}

func millisTick(ms float64) string {
	switch {
	case ms == 0:
		return "0"
	case ms < 1:
		return tick(ms*1000) + "µs"
	case ms < 1000:
		return tick(ms) + "ms"
	}
	return tick(ms/1000) + "s"
}

// axisOf fits an axis to figures in a unit. Sizes get ticks at round numbers of MiB.
func axisOf(unit bench.Unit, series []chart.Series) chart.Axis {
	top := chart.Top(series)
	switch unit {
	case bench.Milliseconds:
		return chart.Fit("time", series, millisTick)
	case bench.Bytes:
		a := chart.Linear("MiB", top/(1<<20), tick)
		for i := range a.Ticks {
			a.Ticks[i].At *= 1 << 20
		}
		a.Max *= 1 << 20
		return a
	}
	return chart.Linear(map[bench.Unit]string{bench.Percent: "percent", bench.PerSecond: "requests a second"}[unit], top, tick)
}

// categories shows as many of the labels as half a page has room for.
func categories(title string, labels []string) chart.Axis {
	labels = fold.Map(labels, func(label string) string { return styled.Shorten(label, 16) })
	return chart.Categories(title, labels, 64/(2+slices.Max(fold.Map(labels, utf8.RuneCountInString))))
}

// curve is one line of a spectrum.
type curve struct {
	name string
	result.Histogram
}

// tailPoints returns h against the number of nines in the percentile. Of n samples
// the slowest stands at the share n/(n+1), and the line ends there.
func tailPoints(h result.Histogram) []chart.Point {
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

// spectrum returns one chart, or none if no curve has a sample. Curves of one name look alike.
func spectrum(heading, measure string, curves []curve) []chart.Drawing {
	curves = slices.DeleteFunc(slices.Clone(curves), func(c curve) bool { return c.Count == 0 })
	if len(curves) == 0 {
		return nil
	}
	named := fold.By(curves, func(c curve) string { return c.name })
	if len(named) > mostLines {
		heading += fmt.Sprintf(" (the first %d of %d)", mostLines, len(named))
		named = named[:mostLines]
	}
	c := chart.Chart{Title: heading, X: chart.Axis{Title: "percentile; a line ends at its slowest sample", Max: 1}}
	for i, same := range named {
		var points []chart.Point
		for _, each := range same {
			points = append(append(points, chart.Gap()), tailPoints(each.Histogram)...)
			c.X.Max = max(c.X.Max, points[len(points)-1].X)
		}
		c.Series = append(c.Series, chart.Series{Name: same[0].name, Class: look(i), Shape: chart.Line, Points: points})
	}
	c.X.Ticks = []chart.Tick{{At: math.Log10(2), Label: "p50"}, {At: 1, Label: "p90"}}
	for nines := 2; float64(nines) <= c.X.Max; nines++ {
		label := strings.TrimSuffix("p99."+strings.Repeat("9", nines-2), ".")
		c.X.Ticks = append(c.X.Ticks, chart.Tick{At: float64(nines), Label: label})
	}
	c.Y = chart.Fit(measure, c.Series, millisTick)
	return []chart.Drawing{c.Draw()}
}
