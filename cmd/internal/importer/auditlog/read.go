package auditlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cpload/kubectl-cpload/internal/filekind"
)

const (
	maxProblems = 5
	cutOff      = "the last record is cut off"
)

// Tally says what one input held.
type Tally struct {
	Events int64
	// Bad counts the lines, or the records in a line, that could not be read. A cut-off end is one of them.
	Bad int64
	// Other counts well-formed records with no event in them, such as those of the scheduler's log in the same export.
	Other int64
	// Problems holds the first few causes, as "FILE:LINE: cause". They never quote the input.
	Problems []string
	// CutOff says that the input stops part way.
	CutOff bool
}

// log is the state of one Read.
type log struct {
	Tally
	name  string
	visit func(*Event)
	event Event

	// found goes up with each event, damaged record and piece, so that a value with none of them shows.
	found      int64
	pieces     []byte // of a split line, so far
	piecesLine int64
	gzipTail   string // what was wrong with the end of the gzip data
}

// Read calls visit for every event in r, of every stage, in the order of the input. The Event is valid only during
// the call. A damaged record is counted and skipped. An error is a failure to read, or names a form that cannot be
// read and the way out; an input that merely has no event is not one.
func Read(ctx context.Context, name string, r io.Reader, visit func(*Event)) (Tally, error) {
	l := &log{name: name, visit: visit}
	if err := l.read(ctx, r); err != nil {
		return l.Tally, fmt.Errorf("%s: %w", name, err)
	}
	return l.Tally, nil
}

func (l *log) read(ctx context.Context, r io.Reader) error {
	in, err := l.unpack(ctx, r)
	if err != nil {
		return err
	}
	s := scanner{log: l, in: in, line: 1}
	head := bytes.Clone(s.peek(filekind.HeadSize))
	if s.scanLines(); !errors.Is(s.err, io.EOF) {
		return s.err
	}
	if len(l.pieces) > 0 {
		l.CutOff = true
		s.badLine(l.piecesLine, cutOff)
	}
	if l.gzipTail != "" && !l.CutOff {
		s.bad(s.line, l.gzipTail)
	}
	l.CutOff = l.CutOff || l.gzipTail == gzipCutOff
	if l.Events == 0 {
		return refuseText(head)
	}
	return nil
}

// bad counts a record that cannot be read.
func (s *scanner) bad(line int64, cause string) {
	s.Bad++
	s.found++
	if s.lastBad = line; s.quotes > 0 {
		line = s.quotedAt
	}
	if len(s.Problems) < maxProblems {
		s.Problems = append(s.Problems, fmt.Sprintf("%s:%d: %s", s.name, line, cause))
	}
}

// badLine counts a line once, however many fragments it falls into.
func (s *scanner) badLine(line int64, cause string) {
	if line != s.lastBad {
		s.bad(line, cause)
	}
}
