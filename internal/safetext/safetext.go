// Package safetext keeps text from a user or a server from acting on a terminal, filling it, or giving a secret away.
package safetext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes s safe to print as one line of a terminal. Escape codes, line ends,
// other control characters, bidirectional marks and bytes that are not UTF-8
// become visible, spelled as in a Go string. Safe text comes back unchanged.
func Line(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case unicode.IsGraphic(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord makes s one word of a command that a person may paste into a shell.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Cut returns at most limit bytes of s as valid UTF-8, in memory of their own so that s can be freed.
func Cut(s string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(s[:min(len(s), limit)], ""))
}

// Abridge is Cut, with three dots for what it left out.
func Abridge(s string, limit int) string {
	if len(s) > limit {
		return Cut(s, limit) + "..."
	}
	return Cut(s, limit)
}
