package chart

import "math"

// Tick labels a value on an axis.
type Tick struct {
	At    float64
	Label string
}

// Axis maps the values from Min to Max onto one side of a chart.
type Axis struct {
	Title    string
	Min, Max float64
	Log      bool
	Ticks    []Tick
}

// percent places v along the axis, from 0 to 100. What lies beyond an end sits on it.
func (a Axis) percent(v float64) float64 {
	low, high := a.Min, a.Max
	if a.Log {
		v, low, high = math.Log(max(v, low)), math.Log(low), math.Log(high)
	}
	at := (v - low) / (high - low) * 100
	if math.IsNaN(at) {
		return 0
	}
	return min(max(at, 0), 100)
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// usable keeps a value within the range in which the tick loops are short.
func usable(v float64) float64 {
	if !finite(v) || v <= 0 {
		return 1
	}
	return min(max(v, 1e-6), 1e15)
}

// round returns digit × 10^exponent, without the error of multiplying by a fraction.
func round(digit float64, exponent int) float64 {
	if exponent < 0 {
		return digit / math.Pow10(-exponent)
	}
	return digit * math.Pow10(exponent)
}

// Linear returns an axis from zero to a round value that is at least top.
func Linear(title string, top float64, label func(float64) string) Axis {
	top = usable(top)
	exponent, digit := int(math.Floor(math.Log10(top/5))), 10.0
	for _, d := range []float64{5, 2, 1} {
		if round(5*d, exponent) >= top {
			digit = d
		}
	}
	a := Axis{Title: title}
	for i := 0.0; a.Max < top; i++ {
		a.Max = round(i*digit, exponent)
		a.Ticks = append(a.Ticks, Tick{a.Max, label(a.Max)})
	}
	return a
}

// Exact is Linear, but ends at top itself.
func Exact(title string, top float64, label func(float64) string) Axis {
	a := Linear(title, top, label)
	if top = usable(top); a.Max > top {
		a.Max, a.Ticks = top, a.Ticks[:len(a.Ticks)-1]
	}
	return a
}

// Fit returns a linear axis, or a logarithmic one where that would flatten the low values.
func Fit(title string, series []Series, label func(float64) string) Axis {
	low, high := math.Inf(1), 0.0
	for _, s := range series {
		for _, p := range s.Points {
			if finite(p.Y) && p.Y > 0 {
				low, high = min(low, p.Y), max(high, p.Y)
			}
		}
	}
	if high < 20*low {
		return Linear(title, high, label)
	}
	low, high = usable(low), usable(high)
	digits := []float64{1, 3}
	if high > 500*low {
		digits = digits[:1]
	}
	a := Axis{Title: title + ", log scale", Log: true}
	for exponent := int(math.Floor(math.Log10(low))) - 1; a.Max < high; exponent++ {
		for _, digit := range digits {
			v := round(digit, exponent)
			if v <= low {
				a.Min, a.Ticks = v, nil
			}
			if a.Max < high {
				a.Max, a.Ticks = v, append(a.Ticks, Tick{v, label(v)})
			}
		}
	}
	return a
}

// Top returns the highest value in series, or zero.
func Top(series []Series) float64 {
	var top float64
	for _, s := range series {
		for _, p := range s.Points {
			if finite(p.Y) {
				top = max(top, p.Y)
			}
		}
	}
	return top
}

// Categories returns an axis on which the i-th label stands at i. It shows at most the given number of them, the last included.
func Categories(title string, labels []string, most int) Axis {
	a := Axis{Title: title, Min: -0.5, Max: float64(len(labels)) - 0.5}
	step := (len(labels) + most - 1) / most
	for i, label := range labels {
		if (len(labels)-1-i)%step == 0 {
			a.Ticks = append(a.Ticks, Tick{float64(i), label})
		}
	}
	return a
}
