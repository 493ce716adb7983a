// Package auditlog streams the events out of a Kubernetes audit log, as the API server wrote it or as a log
// shipper or a cloud's export has wrapped it.
package auditlog

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/textfile"
)

const (
	// maxEvent is the size of the largest record that is read, with its wrapper. A larger one counts as bad.
	maxEvent    = 16 << 20
	maxProblems = 5
)

// Tally says what one input held.
type Tally struct {
	// Bad counts the lines, or the records of a list, that could not be read. A cut-off end is one of them.
	Lines, Events, Bad int64
	// Other counts well-formed records of another log in the same export, such as the scheduler's.
	Other int64
	// Problems holds the first few causes, as "FILE:LINE: cause". They never quote the input.
	Problems []string
	// Forms names what was recognised, such as "gzip" and "EKS CloudWatch export".
	Forms []string
	// CutOff says that the input stops part way.
	CutOff bool
}

// log is the state of one Read.
type log struct {
	Tally
	ctx    context.Context
	name   string
	visit  func(*Event)
	fields fields
	parts  textfile.Parts

	batch       string // the form of the list that opened last
	afterPrefix int64  // the last line that had a prefix
	lastBad     int64  // the last line counted as bad
	pieces      []byte // of a split line, so far
	piecesLine  int64
	gzipTail    string // what was wrong with the end of the gzip data
	foreign     error  // names the form of records that were not events
}

// Read calls visit for every event in r, of every stage, in the order of the input. The Event is valid only during
// the call. A damaged record is counted and skipped. An error is a failure to read, or names a form that cannot be
// read and the way out; an input that merely has no event is not one.
func Read(ctx context.Context, name string, r io.Reader, visit func(*Event)) (Tally, error) {
	l := &log{ctx: ctx, name: name, visit: visit}
	if err := l.read(r); err != nil {
		return l.Tally, fmt.Errorf("%s: %w", name, err)
	}
	return l.Tally, nil
}

func (l *log) read(r io.Reader) error {
	in, err := l.decode(r)
	if err != nil {
		return err
	}
	s := scanner{log: l, in: in}
	head := s.peek(headSize)
	head = bytes.Clone(head[:min(len(head), headSize)])
	if err := s.run(); err != nil {
		return err
	}
	if len(l.pieces) > 0 {
		l.CutOff = true
		l.badLine(l.piecesLine, "the last record is cut off")
	}
	if l.gzipTail != "" && (!l.CutOff || l.lastBad != l.Lines) {
		l.bad(l.Lines, l.gzipTail)
	}
	l.CutOff = l.CutOff || l.gzipTail == gzipCutOff
	if l.Events > 0 {
		return nil
	}
	if l.foreign != nil {
		return l.foreign
	}
	return foreignText(head)
}

func (l *log) saw(form string) {
	if !slices.Contains(l.Forms, form) {
		l.Forms = append(l.Forms, form)
	}
}

func (l *log) bad(line int64, cause string) {
	l.Bad++
	l.lastBad = line
	if len(l.Problems) < maxProblems {
		l.Problems = append(l.Problems, fmt.Sprintf("%s:%d: %s", l.name, line, cause))
	}
}

// badLine counts a line once, however many fragments it falls into.
func (l *log) badLine(line int64, cause string) {
	if line != l.lastBad {
		l.bad(line, cause)
	}
}
