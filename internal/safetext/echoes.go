package safetext

import "regexp"

var (
	// echoed finds, in its one group, what a message repeats of a request or an object.
	echoed = []*regexp.Regexp{
		regexp.MustCompile(`\b(?:Bearer|Basic) ([\w.~+/=-]{6,})`),
		regexp.MustCompile(`://([^\s/"]+)@`),
		regexp.MustCompile(`[?&][\w-]+=([^\s&"\\]{12,})`),
		// The value of a field that failed validation, which for a patch is the whole object.
		regexp.MustCompile(`(?s)(?:Invalid|Unsupported|Duplicate) value: "((?:[^"\\]|\\.?)+)`),
		// The same in a message that is itself in quotes, as in a Warning header.
		regexp.MustCompile(`(?s)(?:Invalid|Unsupported|Duplicate) value: \\"((?:\\\\\\?.|\\[^"]|[^"\\])+)`),
		// The difference between two objects, as after a change to a pod's spec.
		regexp.MustCompile(`(?s)\n((?:@@ |--- |[ \x{a0}]{2}\S*\{\n).*)`),
		// Bytes, as Go prints them.
		regexp.MustCompile(`((?:(?:0x[[:xdigit:]]{1,2},|\b\d{1,3}) ){5,}\w+)`),
	}
	// dump finds the start of an object, as JSON or as Go prints it, or of a field's list. Its group is what comes before.
	dump = regexp.MustCompile(`\{\s*\\*"|\{\w+:|\bmap\[[\w./-]+:|(value: )\["`)
)

// echoes returns the parts of a server's message that are data, and not its own words.
func echoes(message string) (found []span) {
	for _, pattern := range echoed {
		for _, at := range pattern.FindAllStringSubmatchIndex(message, -1) {
			found = append(found, span{at[2], at[3]})
		}
	}
	// A message that is itself JSON is a gateway's own words, so the search starts inside it.
	for from := min(1, len(message)); ; {
		at := dump.FindStringSubmatchIndex(message[from:])
		if at == nil {
			return found
		}
		start := from + max(at[0], at[3])
		from = start + dumpLength(message[start:])
		// Inside a quoted value its own quotes are escaped, and the value's end is its end.
		for _, s := range found {
			if s.from <= start && start < s.to && from == len(message) {
				from = s.to
			}
		}
		found = append(found, span{start, from})
	}
}

// dumpLength returns how far it is to the bracket that closes the first, or to the end of a text that was cut short.
func dumpLength(text string) int {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}
