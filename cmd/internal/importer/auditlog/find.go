package auditlog

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/textfile"
)

const (
	maxDepth  = 1000
	maxQuotes = 8
)

func (s *scanner) scanLines() {
	for s.next(); s.more(); s.next() {
		if !s.criPiece() {
			s.scanLine()
		}
	}
}

// scanLine reads the records that begin on a line. Text around an event is a shipper's; without an event it is damage.
func (s *scanner) scanLine() {
	line, before := s.line, s.found
	text, empty := false, int64(0)
	for s.more() && s.buf[0] != '\n' {
		switch c := s.buf[0]; {
		case c <= ' ' || c == ',': // among them the NULs that logrotate's copytruncate leaves
			s.take(1)
		case c == 0xef && string(s.peek(3)) == "\ufeff":
			s.take(3)
		case s.opensRecord():
			found := s.found
			if !s.record() && s.line > line {
				return
			}
			if s.found == found && c != '[' {
				empty++
			}
		default:
			s.take(1)
			text = true
		}
	}
	if text && s.found == before {
		s.badLine(line, "not JSON, or no audit event")
	} else if !text && s.quotes == 0 {
		s.Other += empty
	}
}

// record searches one outermost value. After a damaged one, the scanner stands where the damage showed.
func (s *scanner) record() bool {
	s.brokenAt = 0
	if s.value(0, true) {
		return true
	}
	s.minIndent, s.lists = 0, 0
	switch s.next(); {
	case s.quotes > 0:
		s.badLine(s.brokenAt, "the quoted record is not valid JSON; the exporter may have cut it short")
	case s.more():
		s.badLine(s.brokenAt, "the JSON is damaged, or stops part way")
	default:
		s.CutOff = true
		s.badLine(s.brokenAt, cutOff)
	}
	return false
}

// value takes a JSON value and reports whether it was whole. With search, it passes on the events in it.
func (s *scanner) value(depth int, search bool) (ok bool) {
	c, line := s.next(), s.line
	switch {
	case c == 0 || depth > maxDepth:
		return false
	case c == '{':
		ok = s.object(depth, search)
	case c == '[':
		ok = s.list(depth, search)
	case c == '"' && search:
		var quoted []byte
		if quoted, ok = s.hold(s.str); ok {
			s.searchHeld(line, quoted)
		}
	case c == '"':
		ok = s.str()
	default:
		return s.word()
	}
	if !ok && s.brokenAt == 0 && (depth == 0 || search && c == '{') {
		s.brokenAt = line
	}
	return ok
}

// nextItem steps to the next item of a list or an object. It is lenient about commas, which mean nothing here.
func (s *scanner) nextItem() byte {
	for {
		if c := s.next(); c != ',' {
			return c
		}
		s.take(1)
	}
}

func (s *scanner) list(depth int, search bool) bool {
	before, empty := s.found, int64(0)
	s.take(1)
	s.lists++
	for c := s.nextItem(); c != ']'; c = s.nextItem() {
		found := s.found
		if c == 0 || !s.value(depth+1, search) {
			return false
		}
		if s.found == found {
			empty++
		}
	}
	s.take(1)
	// The items of an outermost list are records if it is the whole file, or if some hold events.
	if s.lists--; s.lists == 0 && s.quotes == 0 && (depth == 0 || s.found > before) {
		s.Other += empty
	}
	return true
}

func (s *scanner) object(depth int, search bool) bool {
	var (
		kept    members
		problem string
	)
	line, indent, before, outerIndent := s.line, s.indent, s.found, s.minIndent
	s.take(1)
	for c := s.nextItem(); c != '}'; c = s.nextItem() {
		if c != '"' {
			return false
		}
		unindented := s.line > line && s.indent <= indent
		m, ok := s.key(search)
		if !ok {
			return false
		}
		if search {
			if s.minIndent = outerIndent; !unindented && (m != unknown || kept[auditID] != "") {
				s.minIndent = indent + 1
			}
		}
		if m == unknown || m == body {
			if !s.value(depth+1, search && m == unknown) {
				return false
			}
			continue
		}
		raw, ok := s.hold(func() bool { return s.value(depth+1, false) })
		if !ok {
			return false
		}
		problem = cmp.Or(problem, s.keep(&kept[m], raw))
	}
	s.take(1)
	switch s.minIndent = outerIndent; {
	case problem != "":
		s.bad(line, problem)
	case !search || depth == 0 && s.dockerPiece(line, &kept):
	default:
		s.finishObject(line, &kept, before)
	}
	return true
}

// keep stores a member's JSON, or says why it cannot.
func (s *scanner) keep(into *string, raw []byte) (problem string) {
	if len(raw) > maxHeld {
		return tooLarge
	}
	if !utf8.Valid(raw) {
		return textfile.NotUTF8
	}
	*into = string(raw)
	return ""
}

// key takes a member's name and its colon.
func (s *scanner) key(search bool) (m member, ok bool) {
	if search {
		var name []byte
		name, ok = s.hold(s.str)
		m = memberNamed(name)
	} else {
		ok = s.str()
	}
	if !ok || s.next() != ':' {
		return m, false
	}
	s.take(1)
	return m, true
}

// finishObject passes on an event. In any other object, the members that an event also has may wrap one.
func (s *scanner) finishObject(line int64, kept *members, foundBefore int64) {
	isEvent, lacks := kept.read(&s.event)
	if isEvent && lacks == "" {
		s.Events++
		s.found++
		s.visit(&s.event)
		return
	}
	for _, raw := range kept {
		s.searchHeld(line, []byte(raw))
	}
	if isEvent && s.found == foundBefore {
		s.bad(line, "an audit event with no "+lacks)
	}
}

// searchHeld searches a string, or a member that was held, unless it is plainly a line of another log.
func (s *scanner) searchHeld(line int64, raw []byte) {
	isString := len(raw) > 0 && raw[0] == '"'
	names := func(member []byte) bool {
		_, rest, _ := bytes.Cut(raw, member)
		return len(rest) > 0 && (rest[0] == '\\' || rest[0] == '"' && !isString)
	}
	switch {
	case !quotesObject(raw) && !slices.ContainsFunc(signsOfEvent, names):
	case len(raw) > maxHeld:
		s.bad(line, tooLarge)
	case isString:
		s.searchText(line, []byte(gjson.ParseBytes(raw).Str))
	default:
		s.searchText(line, raw)
	}
}

var signsOfEvent = [][]byte{[]byte("auditID"), []byte("AuditId"), []byte("protoPayload")}

// searchText reads a text that was held on a line as if it were a file of its own.
func (s *scanner) searchText(line int64, text []byte) {
	if s.quotes == maxQuotes {
		s.bad(line, "a record that is quoted too many times over")
		return
	}
	inner := scanner{log: s.log, buf: text, line: 1, quotes: s.quotes + 1, quotedAt: cmp.Or(s.quotedAt, line)}
	inner.scanLines()
}
