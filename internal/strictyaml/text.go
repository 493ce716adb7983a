package strictyaml

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// slashComment matches a line that editors allow in JSON. No JSON string spans lines.
var slashComment = regexp.MustCompile(`(?m)^[ \t]*//.*$`)

// stripFence removes a Markdown code fence around the whole text. Lines keep their numbers.
func stripFence(text string) string {
	const fence = "```"
	before, rest, opened := strings.Cut(text, fence)
	_, body, _ := strings.Cut(rest, "\n")
	body, closed := strings.CutSuffix(strings.TrimRightFunc(body, unicode.IsSpace), fence)
	if !opened || !closed || strings.TrimSpace(before) != "" {
		return text
	}
	return before + "\n" + body
}

func indentation(line string) string {
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// indentedByTabsAlone reports whether every indented line starts with a tab, so
// that the depths do not depend on a tab's width.
func indentedByTabsAlone(text string) bool {
	for line := range strings.Lines(text) {
		if rest := strings.TrimSpace(line); line[0] == ' ' && rest != "" && rest[0] != '#' {
			return false
		}
	}
	return strings.Contains(text, "\n\t")
}

// expandTabs makes a leading tab as wide as "- ".
func expandTabs(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		rest := strings.TrimLeft(line, "\t")
		b.WriteString(strings.Repeat("  ", len(line)-len(rest)) + rest)
	}
	return b.String()
}

// repairTyping undoes what word processors and web pages do to YAML's syntax:
// no-break and zero-width spaces, and curly quotes around a value. Quoted
// strings and block scalars are the user's data, and stay as they are.
func repairTyping(text string) string {
	r := repairer{blockIndent: -1}
	for line := range strings.Lines(text) {
		r.line(line)
	}
	return r.out.String()
}

type repairer struct {
	out   strings.Builder
	quote rune // the straight quote that is open, or 0
	flow  int  // how many brackets are open
	// blockIndent is the column that a block scalar's lines lie beyond, or -1 outside one.
	blockIndent int
}

var blockHeader = regexp.MustCompile(`^( *(?:- +)*)(.*: +)?(?:[&!]\S+ +)*[|>][-+0-9]*\s*$`)

func (r *repairer) line(line string) {
	body := strings.TrimLeftFunc(line, unicode.IsSpace)
	indent := line[:len(line)-len(body)]
	if r.blockIndent >= 0 && (body == "" || utf8.RuneCountInString(indent) > r.blockIndent) {
		r.out.WriteString(strings.Map(plainSpace, indent) + body)
		return
	}
	r.blockIndent = -1
	if body == "" && strings.HasSuffix(line, "\n") {
		r.out.WriteByte('\n')
		return
	}
	start := r.out.Len()
	comment := r.scan([]rune(line))
	if m := blockHeader.FindStringSubmatch(r.out.String()[start:]); m != nil && r.quote == 0 && r.flow == 0 {
		r.blockIndent = len(m[1])
		if m[2] == "" {
			r.blockIndent = len(strings.TrimRight(m[1], " ")) - 1
		}
	}
	r.out.WriteString(comment)
}

// scan writes a line up to its comment, which it returns.
func (r *repairer) scan(line []rune) string {
	valueMayStart := r.quote == 0
	for i := 0; i < len(line); i++ {
		c := line[i]
		if r.quote != 0 {
			i += r.quoted(line[i:])
			continue
		}
		c = plainSpace(c)
		spaceFollows := i+1 == len(line) || unicode.IsSpace(line[i+1])
		switch {
		case c == '\u200b' || c == '\u2060' || c == '\ufeff':
			continue
		case unicode.IsSpace(c):
		case c == '#' && (i == 0 || unicode.IsSpace(line[i-1])):
			return string(line[i:])
		case valueMayStart && (c == '"' || c == '\''):
			r.quote, valueMayStart = c, false
		case valueMayStart && curlyQuote(c) != 0:
			valueMayStart = false
			if end := closingQuote(line[i:]); end > 0 {
				c, r.quote, line[i+end] = curlyQuote(c), curlyQuote(c), curlyQuote(c)
			}
		case valueMayStart && spaceFollows && strings.ContainsRune("-–—", c):
			c = '-'
		case valueMayStart && (c == '[' || c == '{'):
			r.flow++
		case r.flow > 0 && (c == ']' || c == '}'):
			r.flow, valueMayStart = r.flow-1, false
		case valueMayStart && (c == '&' || c == '!'):
			// An anchor or a tag stands before the value.
			for ; i+1 < len(line) && !unicode.IsSpace(line[i+1]); i++ {
				r.out.WriteRune(line[i])
			}
			c = line[i]
		default:
			afterQuote := i > 0 && line[i-1] == '"'
			valueMayStart = c == ':' && (spaceFollows || r.flow > 0 && afterQuote) || c == ',' && r.flow > 0
		}
		r.out.WriteRune(c)
	}
	return ""
}

// quoted copies one character or escape of a quoted string, and returns how
// many runes it took beyond the first.
func (r *repairer) quoted(rest []rune) int {
	r.out.WriteRune(rest[0])
	if len(rest) > 1 && (r.quote == '"' && rest[0] == '\\' || r.quote == '\'' && rest[0] == '\'' && rest[1] == '\'') {
		r.out.WriteRune(rest[1])
		return 1
	}
	if rest[0] == r.quote {
		r.quote = 0
	}
	return 0
}

func plainSpace(c rune) rune {
	if unicode.Is(unicode.Zs, c) {
		return ' '
	}
	return c
}

// curlyQuote returns the straight quote that c stands for, or 0.
func curlyQuote(c rune) rune {
	switch c {
	case '“', '”', '„':
		return '"'
	case '‘', '’':
		return '\''
	}
	return 0
}

// closingQuote finds the curly quote that pairs with rest[0] and ends the value, or returns 0.
func closingQuote(rest []rune) int {
	straight := curlyQuote(rest[0])
	for i := 1; i < len(rest) && rest[i] != straight; i++ {
		if curlyQuote(rest[i]) != straight {
			continue
		}
		next := i + 1
		for next < len(rest) && unicode.IsSpace(rest[next]) {
			next++
		}
		if next == len(rest) || strings.ContainsRune(",:]}#", rest[next]) {
			return i
		}
		break
	}
	return 0
}
