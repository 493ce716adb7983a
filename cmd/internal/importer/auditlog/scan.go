package auditlog

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
)

// maxHeld is the size of the largest member or quoted record that is read. Bodies are never held.
const maxHeld = 16 << 20

var tooLarge = fmt.Sprintf("a value of more than %d MiB", maxHeld>>20)

// scanner reads the tokens of a file, or of a text that the file quotes. It never goes back.
// A JSON decoder cannot do this job, since it has no way on after a damaged record.
type scanner struct {
	*log
	in  *bufio.Reader // nil for a quoted text, which is all in buf
	buf []byte        // the unread part of what in has buffered
	err error

	line, lastBad int64
	indent        int // of the current line
	// minIndent is the least indentation of a line that goes on with the event being read.
	minIndent int
	// brokenAt is the line on which the innermost damaged object began.
	brokenAt int64
	lists    int // how many are open

	// quotes is how many strings this text lies within, and quotedAt the file's line that has them.
	quotes   int
	quotedAt int64

	holding bool
	held    []byte
}

// more reports whether buf has a byte, reading on if it must.
func (s *scanner) more() bool {
	return len(s.buf) > 0 || len(s.peek(1)) > 0
}

// peek returns the next n bytes, or fewer if the input ends first.
func (s *scanner) peek(n int) []byte {
	if len(s.buf) < n && s.in != nil && s.err == nil {
		_, _ = s.in.Discard(s.in.Buffered() - len(s.buf)) // buffered bytes cannot fail
		_, s.err = s.in.Peek(n)
		s.buf, _ = s.in.Peek(s.in.Buffered())
	}
	return s.buf[:min(n, len(s.buf))]
}

// take steps over n bytes.
func (s *scanner) take(n int) {
	if s.holding {
		s.held = appendBounded(s.held, s.buf[:n])
	}
	s.buf = s.buf[n:]
}

// hold returns what read takes, which is valid until the next call. It has over maxHeld bytes if some were dropped.
func (s *scanner) hold(read func() bool) ([]byte, bool) {
	s.holding, s.held = true, s.held[:0]
	ok := read()
	s.holding = false
	return s.held, ok
}

// appendBounded stops one byte past maxHeld.
func appendBounded(to, b []byte) []byte {
	b = b[:min(len(b), maxHeld+1-len(to))]
	if need := len(to) + len(b); need > cap(to) {
		// Doubling leaves far less garbage than append's own growth.
		to = append(make([]byte, 0, min(2*need, maxHeld+1)), to...)
	}
	return append(to, b...)
}

// next steps over white space and returns the byte after it. It returns 0 at the end of the input,
// and where a line begins another record, so that an event that was cut short does not swallow it.
func (s *scanner) next() byte {
	for newLine := false; s.more(); {
		switch c := s.buf[0]; c {
		case '\n':
			if s.buf = s.buf[1:]; s.more() {
				s.line++
			}
			newLine, s.indent = true, 0
		case ' ', '\t':
			if s.buf = s.buf[1:]; newLine {
				s.indent++
			}
		default:
			if newLine && s.indent < s.minIndent && strings.IndexByte(`"}],:`, c) < 0 {
				return 0
			}
			return c
		}
	}
	return 0
}

// str takes a JSON string, and reports whether it ended on its line.
func (s *scanner) str() bool {
	s.take(1)
	for escaped := false; s.more(); s.take(len(s.buf)) {
		for i, c := range s.buf {
			switch {
			case c > '"' && c != '\\':
				escaped = false
			case c == '\n':
				s.take(i)
				return false
			case escaped:
				escaped = false
			case c == '\\':
				escaped = true
			case c == '"':
				s.take(i + 1)
				return true
			}
		}
	}
	return false
}

// word takes a number, true, false or null, and reports whether there was one.
func (s *scanner) word() (ok bool) {
	for s.more() && strings.IndexByte("0123456789+-.Eaeflnrstu", s.buf[0]) >= 0 {
		s.take(1)
		ok = true
	}
	return ok
}

// restOfLine takes all up to the line's end.
func (s *scanner) restOfLine() bool {
	for s.more() {
		if n := bytes.IndexByte(s.buf, '\n'); n >= 0 {
			s.take(n)
			break
		}
		s.take(len(s.buf))
	}
	return true
}

// opensRecord tells JSON that may hold an event from a prefix such as "[pod/name]".
func (s *scanner) opensRecord() bool {
	follows := func(set string) bool {
		rest := bytes.TrimLeft(s.peek(64)[1:], " \t")
		return len(rest) == 0 || strings.IndexByte(set, rest[0]) >= 0
	}
	switch s.buf[0] {
	case '{':
		return follows("\"}\n")
	case '[':
		return follows("\"{[]\n")
	case '"':
		return quotesObject(s.peek(4))
	}
	return false
}

// quotesObject reports whether a JSON string begins as an object does.
func quotesObject(quoted []byte) bool {
	return bytes.HasPrefix(quoted, []byte(`"{\`)) || bytes.HasPrefix(quoted, []byte(`"{ \`))
}
