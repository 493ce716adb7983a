// Package textfile turns the bytes of a user's file into UTF-8.
//
// It reads UTF-8, UTF-16 and UTF-32, with or without a byte-order mark, and Windows-1252.
// Files in those encodings have been promised to keep opening. The list is closed: add none.
package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// ErrMixed is the cause of a MixedError.
var ErrMixed = errors.New("a byte here is not UTF-8, though other text in the file is; retype it, and save the file as UTF-8")

// MixedError gives the first line at which a file that has UTF-8 in it has some other byte.
// Reading such a file in either encoding would garble the rest.
type MixedError struct{ Line int }

func (e MixedError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, ErrMixed) }

// Decode returns a whole file as UTF-8, without its byte-order mark.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicodeDecoder(data), data)
	if err != nil {
		return nil, fmt.Errorf("the file's encoding cannot be read (%w); save it as UTF-8", err)
	}
	// DOS tools end a file with Ctrl-Z.
	if text = bytes.TrimRight(text, "\x00\x1a"); bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("this is not a text file; give YAML or JSON, uncompressed")
	}
	whole := Parts{hasUTF8: bytes.HasPrefix(data, []byte("\ufeff"))}
	return whole.Decode(text)
}

// NewReader decodes a file that is too large to hold, and that begins with head. A stream cannot be told
// from Windows-1252 by its beginning, so what is kept of it must also go through Parts.
func NewReader(r io.Reader, head []byte) io.Reader {
	return transform.NewReader(r, unicodeDecoder(head))
}

// unicodeDecoder relies, as YAML does, on the first character being a byte-order mark or ASCII.
func unicodeDecoder(head []byte) transform.Transformer {
	unmarked := transform.Transformer(transform.Nop)
	switch start := string(head[:min(len(head), 4)]); {
	case len(start) < 4 || start == "\x00\x00\x00\x00": // a log that was truncated while open begins with zeros
	case start[:2] == "\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM).NewDecoder()
	case start[1:] == "\x00\x00\x00" || start == "\xff\xfe\x00\x00": // BOMOverride would take this mark for UTF-16's
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder()
	case start[0] == 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case start[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return unicode.BOMOverride(unmarked)
}

// Parts decodes the parts of one file in turn, such as the records of a log.
type Parts struct{ hasUTF8 bool }

// Decode reads a part that is not UTF-8 as Windows-1252, unless it or an earlier part has UTF-8 in it.
// The error is then a MixedError, with the line within the part.
func (p *Parts) Decode(part []byte) ([]byte, error) {
	// An ASCII byte and a stray byte each count as one rune, so only UTF-8 makes the count smaller.
	p.hasUTF8 = p.hasUTF8 || utf8.RuneCount(part) < len(part)
	if utf8.Valid(part) {
		return part, nil
	}
	if !p.hasUTF8 {
		return charmap.Windows1252.NewDecoder().Bytes(part)
	}
	for rest := part; ; {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			before := part[:len(part)-len(rest)]
			return nil, MixedError{Line: 1 + cmp.Or(bytes.Count(before, []byte("\n")), bytes.Count(before, []byte("\r")))}
		}
		rest = rest[size:]
	}
}
