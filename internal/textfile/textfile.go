// Package textfile reads a user's file, within a limit, as text.
//
// A file is UTF-8, unless a byte-order mark says that it is UTF-16. No other encoding is guessed at,
// since a wrong guess would change the user's values without a word.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Convert is the way out for a file in another encoding.
const Convert = "convert the file with `iconv -f ENCODING -t UTF-8 FILE`, naming the encoding that it was saved in"

// NotUTF8 is the cause of a StrayError.
const NotUTF8 = "a value here is not UTF-8 text; " + Convert + ", such as WINDOWS-1252"

// ErrBinary refuses a file with zero bytes in it.
var ErrBinary = errors.New("this is not a text file in UTF-8; unpack it if it is compressed, or " + Convert + ", such as UTF-16LE")

// StrayError gives the line of a byte that is not UTF-8.
type StrayError struct{ Line int }

func (e StrayError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, NotUTF8) }

// decoder passes UTF-8 on as it is, so that a stray byte can still be told from a U+FFFD that the file holds.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// NewReader decodes a file that is too large to hold. What is kept of it must be checked with utf8.Valid.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

// Decode returns a whole file as UTF-8. It refuses a stray byte that cannot be in a comment. Each other one becomes
// U+FFFD, and since only a parser knows what is a comment, the parsed values must go through the Strays' Check.
func Decode(data []byte) ([]byte, Strays, error) {
	text, _, err := transform.Bytes(decoder(), data)
	// DOS tools end a file with Ctrl-Z.
	if text = bytes.TrimRight(text, "\x00\x1a"); err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, nil, ErrBinary
	}
	if utf8.Valid(text) {
		return text, nil, nil
	}
	lineEnd := []byte("\n")
	if !bytes.Contains(text, lineEnd) {
		lineEnd = []byte("\r")
	}
	var strays Strays
	number := 0
	for line := range bytes.SplitSeq(text, lineEnd) {
		if number++; utf8.Valid(line) {
			continue
		}
		if before, _, _ := bytes.Cut(line, []byte("#")); !utf8.Valid(before) && !bytes.HasPrefix(bytes.TrimSpace(line), []byte("//")) {
			return nil, nil, StrayError{number}
		}
		strays = append(strays, number)
	}
	return bytes.ToValidUTF8(text, []byte("\ufffd")), strays, nil
}

// Strays holds the lines on which Decode replaced a byte.
type Strays []int

// Check returns a StrayError if a value, which begins on or after a line, holds one of the bytes.
func (s Strays) Check(value string, line int) error {
	if i, _ := slices.BinarySearch(s, line); i < len(s) && strings.Contains(value, "\ufffd") {
		return StrayError{s[i]}
	}
	return nil
}
