package chart

import (
	"fmt"
	"math"
	"testing"
)

func label(v float64) string { return fmt.Sprint(v) }

func TestAxesCoverTheirValuesWithFewTicks(t *testing.T) {
	for low := 0.001; low < 1e7; low *= 1.7 {
		for high := low; high < 1e7; high *= 2.3 {
			a := Fit("", []Series{{Points: []Point{{Y: low}, {Y: high}, Gap()}}}, label)
			if a.Min > low || a.Max < high || len(a.Ticks) < 3 || len(a.Ticks) > 12 {
				t.Fatalf("%v to %v: got %+v", low, high, a)
			}
		}
	}
	for _, top := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		if a := Linear("", top, label); a.Max != 1 {
			t.Errorf("%v: got %+v", top, a)
		}
	}
}

func TestDrawPlacesPointsAndLeavesGaps(t *testing.T) {
	d := Chart{
		X: Exact("", 8, label), Y: Axis{Min: 1, Max: 100, Log: true}, Markers: []Marker{{At: 6}},
		Series: []Series{{Shape: Line, Points: []Point{{X: 0, Y: 0}, {X: 2, Y: 10}, Gap(), {X: 8, Y: 100}}}},
	}.Draw()
	if got, want := d.Traces[0].Path, "M0.00 100.00L25.00 50.00M100.00 0.00"; got != want {
		t.Errorf("got the path %s, want %s", got, want)
	}
	if dots := d.Traces[0].Dots; len(dots) != 1 || dots[0].X != 100 {
		t.Errorf("want a dot for the point that no line reaches, got %+v", dots)
	}
	if d.Markers[0].X != 75 {
		t.Errorf("the marker is at %v", d.Markers[0].X)
	}
}

func TestAnEstimateShadesTheWorseSide(t *testing.T) {
	shaded := func(e Estimate) bool { return e.Value > e.Beyond.X && e.Value < e.Beyond.X+e.Beyond.Width }
	if !shaded(NewEstimate(50, 40, 60, 10, true)) || !shaded(NewEstimate(-50, -60, -40, -10, false)) || shaded(NewEstimate(50, 40, 60, -10, false)) {
		t.Error("only a change beyond its limit should be in the shade")
	}
}
