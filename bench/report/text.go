// Package report shows documents to people and to programs.
//
// A report is a pure function of its result. It prints no figure that was not
// measured, never rounds a share to none or to all, and lets no name or message
// act on a terminal.
package report

import (
	"slices"
	"strings"
	"unicode/utf8"

	"charm.land/lipgloss/v2"

	"github.com/cpload/kubectl-cpload/internal/styled"
)

// Text makes s safe to print as one line of a terminal. Escape codes, line ends,
// other control characters, bidirectional marks and bytes that are not UTF-8
// become visible, spelled as in a Go string. Safe text comes back unchanged.
func Text(s string) string { return styled.Safe(s) }

// columns returns how many cells s takes. Terminals disagree on whether joined
// characters share one, so it takes the wider reading.
func columns(s string) int {
	apart, ascii := 0, true
	for _, r := range s {
		if r < utf8.RuneSelf {
			apart++
			continue
		}
		ascii = false
		apart += lipgloss.Width(string(r))
	}
	if ascii {
		return apart
	}
	return max(apart, lipgloss.Width(s))
}

// fitting returns the largest n for which part(n) fits in width columns.
func fitting(limit, width int, part func(n int) []rune) int {
	// The bound stops a flood of zero-width marks.
	limit = min(limit, 4*width)
	n := 0
	for n < limit && columns(string(part(n+1))) <= width {
		n++
	}
	return n
}

// head returns the longest start of s that fits in width columns.
func head(s string, width int) string {
	runes := []rune(s)
	return string(runes[:fitting(len(runes), width, func(n int) []rune { return runes[:n] })])
}

// clip cuts the end off a message that is wider than width.
func clip(s string, width int) string {
	if columns(s) <= width {
		return s
	}
	return head(s, width-1) + "…"
}

// shorten cuts the middle out of a name that is wider than width, since alike
// names tend to differ at their ends.
func shorten(s string, width int) string {
	if columns(s) <= width {
		return s
	}
	runes := []rune(s)
	last := func(n int) []rune { return runes[len(runes)-n:] }
	start := head(s, width/2) + "…"
	return clip(start+string(last(fitting(len(runes), width-columns(start), last))), width)
}

// wrap breaks s into at least one line of at most width columns, at spaces where it can.
func wrap(s string, width int) []string {
	var lines []string
	for columns(s) > width {
		line := head(s, width)
		if space := strings.LastIndexByte(line, ' '); space > len(line)/2 && !strings.HasPrefix(s[len(line):], " ") {
			line = line[:space]
		}
		lines = append(lines, line)
		s = strings.TrimLeft(s[len(line):], " ")
	}
	if s != "" || len(lines) == 0 {
		lines = append(lines, s)
	}
	return lines
}

// join joins those of parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}
