package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
)

// unmeasured stands where there was nothing to measure.
const unmeasured = "-"

// count is exact below ten thousand million, and never wider than 13 columns.
func count(n int64) string {
	if n >= 1e10 || n < 0 {
		return strconv.FormatFloat(float64(n), 'g', 4, 64)
	}
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

// threeDigits prints v, which is at least 1, to the precision of a histogram.
func threeDigits(v float64) string {
	switch {
	case v < 9.995:
		return strconv.FormatFloat(v, 'f', 2, 64)
	case v < 99.95:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return count(int64(math.Round(v)))
}

func millis(ms float64) string {
	switch {
	case ms == 0:
		return "0"
	case ms < 0.001:
		return "<1µs"
	case ms < 0.9995:
		return fmt.Sprintf("%.0fµs", ms*1000)
	case ms < 999.5:
		return threeDigits(ms) + "ms"
	}
	return threeDigits(ms/1000) + "s"
}

// reading prints one of h's figures.
func reading(h result.Histogram, ms float64) string {
	if h.Count == 0 {
		return unmeasured
	}
	return millis(ms)
}

// mean allows for MeanMs being rounded to a microsecond.
func mean(h result.Histogram) string {
	if h.MeanMs == 0 && h.MaxMs > 0 {
		return "<1µs"
	}
	return reading(h, h.MeanMs)
}

func span(seconds float64) string {
	if seconds < 100 {
		return millis(seconds * 1000)
	}
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

func rate(perSecond float64) string {
	switch {
	case perSecond == 0:
		return "0/s"
	case perSecond < 0.01:
		return "<0.01/s"
	case perSecond >= 99.95 && perSecond < 999.95:
		return fmt.Sprintf("%.1f/s", perSecond)
	}
	return threeDigits(perSecond) + "/s"
}

func achieved(s result.Stats, seconds float64) string {
	if seconds <= 0 {
		return unmeasured
	}
	return rate(s.Achieved(seconds))
}

func offered(s result.Stats, seconds float64) string {
	if seconds <= 0 {
		return unmeasured
	}
	return rate(float64(s.Offered) / seconds)
}

// percent keeps 0% and 100% for none and all.
func percent(p float64) string {
	switch {
	case p == 0:
		return "0%"
	case p == 100:
		return "100%"
	case p < 0.1:
		return "<0.1%"
	case p > 99.9 && p < 100:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", p)
}

func share(part, whole int64) string {
	if whole == 0 {
		return unmeasured
	}
	return percent(float64(part) / float64(whole) * 100)
}

func size(bytes int64) string {
	if bytes < 1024 {
		return count(bytes) + " B"
	}
	v, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB", "TiB"}
	for v >= 1024 && len(units) > 1 {
		v, units = v/1024, units[1:]
	}
	return threeDigits(v) + " " + units[0]
}

// bar draws a share from 0 to 1. Like percent, it is full only for all.
func bar(fraction float64, width int) string {
	filled := min(max(int(math.Round(fraction*float64(width))), 0), width)
	if filled == width && fraction < 1 {
		filled--
	}
	if filled == 0 && fraction > 0 {
		return "▏"
	}
	return strings.Repeat("█", filled)
}

// largestFirst returns the keys whose counts are not zero.
func largestFirst[K cmp.Ordered](counts map[K]int64) []K {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(counts)), func(k K) bool { return counts[k] == 0 })
	slices.SortFunc(keys, func(a, b K) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return keys
}
