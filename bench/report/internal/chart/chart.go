// Package chart lays charts out for inline SVG. It writes no markup, so that
// escaping is left to html/template.
//
// Every position is a percentage of the plot, from its top left corner. A chart
// so stretches to any width while its text and strokes keep their size.
package chart

import (
	"fmt"
	"math"
	"strings"
)

// Point is one value. A Y that is not finite leaves a gap in a line.
type Point struct {
	X, Y float64
	// Width and Base make a bar, from X to X+Width and from Base to Y.
	Width, Base float64
	// Note is shown on pointing at a dot or a bar.
	Note string
}

// Shape is how a series is drawn.
type Shape string

// The shapes.
const (
	Line   Shape = "line"
	Dotted Shape = "dotted" // a line with a dot at each point
	Dots   Shape = "dots"
	Bars   Shape = "bars"
)

// Series is one entry of a legend. Class is the style sheet's name for its look.
type Series struct {
	Name, Class string
	Shape       Shape
	Points      []Point
}

// Band names a stretch of the X axis.
type Band struct {
	From, To     float64
	Label, Class string
}

// Marker names one value of the X axis, such as the moment of an event.
type Marker struct {
	At    float64
	Label string
}

// Chart is what to draw.
type Chart struct {
	Title   string
	X, Y    Axis
	Series  []Series
	Bands   []Band
	Markers []Marker
}

// Percent is a position or a length.
type Percent float64

func (p Percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

// Box is a placed thing. A dot or a tick has no size.
type Box struct {
	X, Y, Width, Height Percent
	Label, Class        string
}

// Trace is a placed series. Path is in a view box of 100 by 100.
type Trace struct {
	Series
	Path       string
	Dots, Bars []Box
}

// Drawing is a placed chart.
type Drawing struct {
	Title, XTitle, YTitle          string
	XTicks, YTicks, Bands, Markers []Box
	Traces                         []Trace
}

// Draw places everything in c.
func (c Chart) Draw() Drawing {
	d := Drawing{Title: c.Title, XTitle: c.X.Title, YTitle: c.Y.Title}
	for _, t := range c.X.Ticks {
		d.XTicks = append(d.XTicks, Box{X: c.x(t.At), Label: t.Label})
	}
	for _, t := range c.Y.Ticks {
		d.YTicks = append(d.YTicks, Box{Y: c.y(t.At), Label: t.Label})
	}
	for _, b := range c.Bands {
		d.Bands = append(d.Bands, Box{X: c.x(b.From), Width: max(c.x(b.To)-c.x(b.From), 0), Label: b.Label, Class: b.Class})
	}
	for _, m := range c.Markers {
		// The label goes on the side that has room.
		box := Box{X: c.x(m.At), Label: m.Label, Class: "after"}
		if box.X > 50 {
			box.Class = "before"
		}
		d.Markers = append(d.Markers, box)
	}
	for _, s := range c.Series {
		d.Traces = append(d.Traces, c.trace(s))
	}
	return d
}

func (c Chart) x(v float64) Percent { return Percent(c.X.percent(v)) }
func (c Chart) y(v float64) Percent { return Percent(100 - c.Y.percent(v)) }

func (c Chart) trace(s Series) Trace {
	t := Trace{Series: s}
	present := func(i int) bool { return i >= 0 && i < len(s.Points) && finite(s.Points[i].Y) }
	var path strings.Builder
	for i, p := range s.Points {
		if !present(i) {
			continue
		}
		box := Box{X: c.x(p.X), Y: c.y(p.Y), Label: p.Note}
		switch alone := !present(i-1) && !present(i+1); {
		case s.Shape == Bars:
			box.Width, box.Height = max(c.x(p.X+p.Width)-box.X, 0), max(c.y(p.Base)-box.Y, 0)
			t.Bars = append(t.Bars, box)
		case s.Shape != Line || alone:
			t.Dots = append(t.Dots, box)
		}
		if s.Shape == Line || s.Shape == Dotted {
			verb := 'M'
			if present(i - 1) {
				verb = 'L'
			}
			fmt.Fprintf(&path, "%c%.2f %.2f", verb, float64(box.X), float64(box.Y))
		}
	}
	t.Path = path.String()
	return t
}

// Gap is a point that breaks a line.
func Gap() Point { return Point{Y: math.NaN()} }

// Estimate is a placed change, with its interval, against zero and a limit.
type Estimate struct {
	Zero, Limit, Value Percent
	// Beyond is the far side of the limit.
	Interval, Beyond Box
}

// NewEstimate places a change. The bad side of the limit is the high one if higherIsWorse. Zero and the limit
// are in the same place in every row, and the scale shrinks away from them, so that a change of any size fits.
func NewEstimate(value, low, high, limit float64, higherIsWorse bool) Estimate {
	unit := 2 * max(math.Abs(limit), 0.01)
	at := func(v float64) Percent { return Percent(50 + 96*math.Atan(v/unit)/math.Pi) }
	e := Estimate{
		Zero: at(0), Limit: at(limit), Value: at(value),
		Interval: Box{X: at(low), Width: max(at(high)-at(low), 0)}, Beyond: Box{Width: at(limit)},
	}
	if higherIsWorse {
		e.Beyond = Box{X: e.Limit, Width: 100 - e.Limit}
	}
	return e
}
