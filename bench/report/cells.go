package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
)

type cell = styled.Text

const (
	plain   = styled.Plain
	faint   = styled.Faint
	strong  = styled.Strong
	good    = styled.Good
	caution = styled.Caution
	bad     = styled.Bad

	unmeasured = figure.Unmeasured
)

func cells(texts ...string) []cell { return fold.Map(texts, plain.Of) }

// join joins those of parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

// when returns v, or its zero value if the condition does not hold.
func when[T any](condition bool, v T) (zero T) {
	if condition {
		return v
	}
	return zero
}

// reading prints one of h's figures.
func reading(h result.Histogram, ms float64) string {
	if h.Count == 0 {
		return unmeasured
	}
	return figure.Millis(ms)
}

// mean allows for MeanMs being rounded to a microsecond.
func mean(h result.Histogram) string {
	if h.MeanMs == 0 && h.MaxMs > 0 {
		return "<1µs"
	}
	return reading(h, h.MeanMs)
}

func achieved(s result.Stats, seconds float64) string {
	return cmp.Or(when(seconds > 0, figure.Rate(s.Achieved(seconds))), unmeasured)
}

func offered(s result.Stats, seconds float64) string {
	return cmp.Or(when(seconds > 0, figure.Rate(float64(s.Offered)/seconds)), unmeasured)
}

var spreadColumns = page.Figures("p50", "p90", "p99", "max")

// percentile marks a figure that is only a floor, because so many never ended.
func percentile(times measure.Waits, p measure.Percentile) string {
	r := times.Worst(p)
	if times.Seen(p).Samples == 0 {
		return unmeasured
	}
	return when(r.Unbounded, ">") + figure.Millis(r.Value)
}

func spread(times measure.Waits) []cell {
	row := cells(percentile(times, measure.P50), percentile(times, measure.P90), percentile(times, measure.P99), percentile(times, measure.Max))
	row[2].Tone = strong
	return row
}

// known writes a figure that may be missing.
func known[T any](v *T, format func(T) string) string {
	if v == nil {
		return unmeasured
	}
	return format(*v)
}

var paceColumns = slices.Concat(page.Figures("offered", "achieved", "not ok"), spreadColumns)

func pace(s result.Stats, seconds float64) []cell {
	return slices.Concat(cells(offered(s, seconds), achieved(s, seconds)), []cell{bad.Unless0(s.Failed + s.Unsent)}, spread(measure.OfRequests(s)))
}

func statusCell(s result.Status) cell {
	return cmp.Or(map[result.Status]styled.Tone{result.Complete: good, result.Interrupted: caution}[s], bad).Of(string(s))
}
