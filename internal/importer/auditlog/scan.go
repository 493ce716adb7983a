package auditlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// maxLists bounds the lists that are open at once; real exports nest two deep.
const maxLists = 64

// scanner cuts text into records: JSON objects, and JSON strings that hold one. It steps into lists of records
// rather than hold them, and never goes back, so its memory is one record and its time is linear. A JSON decoder
// cannot do this job, since it has no way on after a damaged record.
type scanner struct {
	*log
	in  *bufio.Reader
	buf []byte // the unread part of what in has buffered
	err error

	line     int64
	indent   int  // of the current line
	begun    bool // the line has had more than space
	prefixed bool // the line began with a shipper's text
	lists    []list
	rec      []byte
}

type list struct {
	member bool // the value of an object's member, so the rest of that object follows it
	line   int64
}

// more reports whether buf has a byte, reading on if it must.
func (s *scanner) more() bool {
	return len(s.buf) > 0 || len(s.peek(1)) > 0
}

// peek returns all that is buffered: at least n bytes, unless the input ends first.
func (s *scanner) peek(n int) []byte {
	if len(s.buf) < n && s.err == nil {
		_, _ = s.in.Discard(s.in.Buffered() - len(s.buf)) // buffered bytes cannot fail
		_, s.err = s.in.Peek(n)
		s.buf, _ = s.in.Peek(s.in.Buffered())
	}
	return s.buf
}

// newline steps over a line end and the indentation after it.
func (s *scanner) newline() {
	s.buf = s.buf[1:]
	s.indent, s.begun, s.prefixed = 0, false, false
	if s.more() {
		s.line++
	}
	for s.more() && (s.buf[0] == ' ' || s.buf[0] == '\t') {
		s.buf = s.buf[1:]
		s.indent++
	}
}

// keep moves n bytes into the record, which stops growing one byte past the limit.
func (s *scanner) keep(n int) {
	if len(s.rec)+n <= cap(s.rec) {
		s.rec = append(s.rec, s.buf[:n]...)
	} else {
		s.rec = appendBounded(s.rec, s.buf[:n])
	}
	s.buf = s.buf[n:]
}

func appendBounded(to, b []byte) []byte {
	b = b[:min(len(b), maxEvent+1-len(to))]
	if need := len(to) + len(b); need > cap(to) {
		// Doubling leaves far less garbage than append's own growth.
		to = append(make([]byte, 0, min(2*need, maxEvent+1)), to...)
	}
	return append(to, b...)
}

func (s *scanner) run() error {
	if s.more() {
		s.line = 1
	}
	for s.more() {
		switch c := s.buf[0]; {
		case c == '\n':
			s.newline()
			continue
		case c <= ' ' || c == ',': // among them the NULs that logrotate's copytruncate leaves
			s.buf = s.buf[1:]
			continue
		case c == 0xef && bytes.HasPrefix(s.peek(3), []byte("\ufeff")):
			s.buf = s.buf[3:]
			continue
		case c == '{':
			s.object(0)
		case c == '"' && bytes.HasPrefix(s.peek(2), []byte(`"{`)):
			s.quoted()
		case c == '[' && len(s.lists) < maxLists && opensList(s.peek(64)):
			s.buf, s.begun = s.buf[1:], true
			s.lists = append(s.lists, list{line: s.line})
		case c == ']' && len(s.lists) > 0:
			s.closeList()
		default:
			s.text()
		}
	}
	s.Lines = s.line
	if !errors.Is(s.err, io.EOF) {
		return s.err
	}
	if len(s.lists) > 0 && !s.CutOff {
		s.CutOff = true
		s.bad(s.lists[0].line, "the list that opens here is cut off")
	}
	return nil
}

// opensList tells a JSON array of records from a prefix such as "[pod/name]".
func opensList(b []byte) bool {
	b = bytes.TrimLeft(b[1:min(len(b), 64)], " \t")
	return len(b) == 0 || bytes.IndexByte([]byte("{[]\n"), b[0]) >= 0 || bytes.HasPrefix(b, []byte(`"{`))
}

func (s *scanner) closeList() {
	last := s.lists[len(s.lists)-1]
	s.lists, s.buf, s.begun = s.lists[:len(s.lists)-1], s.buf[1:], true
	if last.member {
		s.object(1)
	}
}

// text steps over a shipper's prefix, up to the record; a line with no record is bad.
func (s *scanner) text() {
	first := !s.begun
	s.begun = true
	if first && s.criPart() {
		return
	}
	for s.more() && s.buf[0] != '\n' {
		if s.buf[0] == '{' && opensRecord(s.peek(8)) {
			if first {
				s.prefixed, s.afterPrefix = true, s.line
			} else if !s.prefixed {
				s.badLine(s.line, "text between records")
			}
			return
		}
		s.buf = s.buf[1:]
	}
	if !s.prefixed { // a shipper may add columns after the record, too
		s.badLine(s.line, "not JSON")
	}
}

func opensRecord(b []byte) bool {
	b = bytes.TrimLeft(b[1:min(len(b), 8)], " \t")
	return len(b) > 0 && (b[0] == '"' || b[0] == '\n')
}

// criPart takes a line if it is a piece of an event that a container runtime has split: "TIME stdout P piece",
// and last "TIME stdout F piece".
func (s *scanner) criPart() bool {
	const mark, window = " stdout ", 64
	b := s.peek(window)
	stamp, rest, ok := bytes.Cut(b[:min(len(b), window)], []byte(mark))
	if !ok || bytes.ContainsAny(stamp, " \n{") {
		return false
	}
	partial, last := bytes.HasPrefix(rest, []byte("P ")), bytes.HasPrefix(rest, []byte("F "))
	if !partial && (!last || len(s.pieces) == 0) {
		return false
	}
	s.buf, s.rec = s.buf[len(stamp)+len(mark)+2:], s.rec[:0]
	for s.more() && s.buf[0] != '\n' {
		n := bytes.IndexByte(s.buf, '\n')
		if n < 0 {
			n = len(s.buf)
		}
		s.keep(n)
	}
	s.piece(s.line, s.rec, last, formPrefix)
	return true
}

// str moves a JSON string into the record and reports whether it ended on its line.
func (s *scanner) str() bool {
	s.keep(1)
	escaped := false
	for s.more() {
		for i, c := range s.buf {
			switch {
			case c > '"' && c != '\\':
				escaped = false
			case c == '\n':
				s.keep(i)
				return false
			case escaped:
				escaped = false
			case c == '\\':
				escaped = true
			case c == '"':
				s.keep(i + 1)
				return true
			}
		}
		s.keep(len(s.buf))
	}
	return false
}

func (s *scanner) quoted() {
	s.rec, s.begun = s.rec[:0], true
	if s.str() {
		s.record(s.rec, place{line: s.line, listed: len(s.lists) > 0})
	} else {
		s.broken(s.line)
	}
}

// object reads to the end of an object, or to the start of a list of records in it. A depth of 1 says that it
// is the rest of an object after such a list, which holds no event.
func (s *scanner) object(depth int) {
	at, indent, rest := s.line, s.indent, depth > 0
	if rest {
		indent = -1
	}
	s.rec, s.begun = s.rec[:0], true
	var (
		key  []byte // the last string, in the record
		prev byte   // the last byte that was not space
		flat bool   // members are on lines of their own, but not indented
	)
	for s.more() {
		c := s.buf[0]
		switch c {
		case '"':
			from := len(s.rec)
			if !s.str() {
				s.broken(at)
				return
			}
			key, prev = s.rec[from:], c
			continue
		case '\n':
			s.newline()
			if !s.more() || s.buf[0] == '\n' {
				continue
			}
			next := s.buf[0]
			flat = flat || (prev == '{' && next == '"' && s.indent <= indent)
			// Otherwise a line that is no deeper than the record's first begins another record.
			if s.indent <= max(indent, 0) && bytes.IndexByte([]byte(`"}],:`), next) < 0 &&
				(!flat || bytes.IndexByte([]byte("[,:"), prev) < 0) {
				s.broken(at)
				return
			}
			s.rec, s.begun = appendBounded(s.rec, []byte{' '}), true
			continue
		case '[':
			if depth == 1 && prev == ':' && listForms[string(key)] != "" && len(s.lists) < maxLists {
				s.batch, s.buf = listForms[string(key)], s.buf[1:]
				s.lists = append(s.lists, list{member: true, line: at})
				return
			}
			depth++
		case '{':
			depth++
		case '}', ']':
			depth--
		}
		if c > ' ' {
			prev = c
		}
		s.keep(1)
		if depth == 0 {
			if !rest {
				s.record(s.rec, place{line: at, listed: len(s.lists) > 0, spread: s.line > at})
			}
			return
		}
	}
	s.broken(at)
}

// broken counts a record that never ended. Lists that opened on its line ended with it.
func (s *scanner) broken(at int64) {
	for len(s.lists) > 0 && s.lists[len(s.lists)-1].line == at {
		s.lists = s.lists[:len(s.lists)-1]
	}
	if s.more() && s.buf[0] == '\n' {
		s.newline()
	}
	if s.more() {
		s.badLine(at, "the JSON stops part way")
		return
	}
	s.CutOff = true
	s.badLine(at, "the last record is cut off")
}
