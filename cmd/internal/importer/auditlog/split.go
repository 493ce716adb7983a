package auditlog

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// A container runtime splits a long line of an API server's stdout into pieces, each in a record of its own.

// criPiece takes a line of the form "TIME stdout P piece", or the "TIME stdout F piece" that follows such lines.
func (s *scanner) criPiece() bool {
	const mark = " stdout "
	stamp, rest, ok := bytes.Cut(s.peek(64), []byte(mark))
	partial, last := bytes.HasPrefix(rest, []byte("P ")), bytes.HasPrefix(rest, []byte("F "))
	if !ok || s.quotes > 0 || bytes.ContainsAny(stamp, " \n{") || !partial && (!last || len(s.pieces) == 0) {
		return false
	}
	s.take(len(stamp) + len(mark) + len("P "))
	piece, _ := s.hold(s.restOfLine)
	s.addPiece(s.line, piece, last)
	return true
}

// dockerPiece takes an object of Docker's json-file log, if it has only a part of a line. Only the last has the line end.
func (s *scanner) dockerPiece(line int64, kept *members) bool {
	const shortest = 8 << 10 // Docker splits at 16 KiB
	if s.quotes > 0 || kept[dockerStream] != `"stdout"` || len(s.pieces) == 0 && len(kept[dockerLog]) < shortest {
		return false
	}
	piece := gjson.Parse(kept[dockerLog]).Str
	last := strings.HasSuffix(piece, "\n")
	if len(s.pieces) == 0 && (piece == "" || last || json.Valid([]byte(piece))) {
		return false
	}
	s.addPiece(line, []byte(piece), last)
	return true
}

func (s *scanner) addPiece(line int64, piece []byte, last bool) {
	if len(s.pieces) == 0 {
		s.piecesLine = line
	}
	s.found++
	if s.pieces = appendBounded(s.pieces, piece); !last {
		return
	}
	if len(s.pieces) > maxHeld {
		s.bad(s.piecesLine, tooLarge)
	} else {
		s.searchText(s.piecesLine, s.pieces)
	}
	s.pieces = s.pieces[:0]
}
