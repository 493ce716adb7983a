// Package figure writes numbers for people, to the three digits that a histogram keeps.
package figure

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Unmeasured stands where there was nothing to measure.
const Unmeasured = "-"

// Count is exact below ten thousand million, and never wider than 13 columns.
func Count[N int | int64](n N) string {
	if int64(n) >= 1e10 || n < 0 {
		return strconv.FormatFloat(float64(n), 'g', 4, 64)
	}
	return humanize.Comma(int64(n))
}

// Counted is a count with its noun, such as "2 watches".
func Counted[N int | int64](n N, noun string) string {
	return Count(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// ThreeDigits writes v with three digits, or with two decimals if it is below 1.
func ThreeDigits(v float64) string {
	switch {
	case v < 9.995:
		return strconv.FormatFloat(v, 'f', 2, 64)
	case v < 99.95:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return Count(int64(math.Round(v)))
}

// Round keeps that many significant digits.
func Round(v float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64) // it reads its own output
	return rounded
}

// Millis writes a time that is given in milliseconds, in the unit that suits it.
func Millis(ms float64) string {
	switch {
	case ms == 0:
		return "0"
	case ms < 0.001:
		return "<1µs"
	case ms < 0.9995:
		return fmt.Sprintf("%.0fµs", ms*1000)
	case ms < 999.5:
		return ThreeDigits(ms) + "ms"
	}
	return ThreeDigits(ms/1000) + "s"
}

// Seconds writes a length of time that may run to hours.
func Seconds(seconds float64) string {
	if seconds < 100 {
		return Millis(seconds * 1000)
	}
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

// Rate writes a number of things a second.
func Rate(perSecond float64) string {
	switch {
	case perSecond == 0:
		return "0/s"
	case perSecond < 0.01:
		return "<0.01/s"
	case perSecond >= 99.95 && perSecond < 999.95:
		return fmt.Sprintf("%.1f/s", perSecond)
	}
	return ThreeDigits(perSecond) + "/s"
}

// Percent keeps 0% and 100% for none and all.
func Percent(p float64) string {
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

// Share writes part as a percentage of whole.
func Share(part, whole int64) string {
	if whole == 0 {
		return Unmeasured
	}
	return Percent(float64(part) / float64(whole) * 100)
}

// Size writes a number of bytes. humanize.IBytes keeps only two digits, which hides a change of 5%.
func Size[N int64 | float64](bytes N) string {
	if bytes < 1024 {
		return Count(int64(bytes)) + " B"
	}
	v, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB", "TiB"}
	for v >= 1024 && len(units) > 1 {
		v, units = v/1024, units[1:]
	}
	return ThreeDigits(v) + " " + units[0]
}

// LargestFirst returns the keys whose counts are not zero, in the order in which to list them.
func LargestFirst[K cmp.Ordered](counts map[K]int64) []K {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(counts)), func(k K) bool { return counts[k] == 0 })
	slices.SortFunc(keys, func(a, b K) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return keys
}

// Some lists the first few items, as in "a, b and 5 more".
func Some(items []string, most int) string {
	if len(items) > most {
		items = append(items[:most:most], Count(len(items)-most)+" more")
	}
	return english.WordSeries(items, "and")
}
