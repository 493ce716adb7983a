package textfile

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var unicodeEncodings = map[string]encoding.Encoding{
	"UTF-8":            unicode.UTF8,
	"UTF-8, marked":    unicode.UTF8BOM,
	"UTF-16LE":         unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"UTF-16BE":         unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"UTF-16LE, marked": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16BE, marked": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	"UTF-32LE":         utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
	"UTF-32BE":         utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	"UTF-32LE, marked": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	"UTF-32BE, marked": utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
}

func encode(t testing.TB, e encoding.Encoding, text string) []byte {
	t.Helper()
	data, err := e.NewEncoder().Bytes([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	const text = "#日本 😀\nname: déjà\n"
	for name, e := range unicodeEncodings {
		data := encode(t, e, text)
		if got, err := Decode(data); err != nil || string(got) != text {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		if got, err := io.ReadAll(NewReader(iotest.OneByteReader(bytes.NewReader(data)), data)); err != nil || string(got) != text {
			t.Errorf("%s, streamed: got %q, %v", name, got, err)
		}
	}
	const western = "name: “déjà” €\n"
	if got, err := Decode(encode(t, charmap.Windows1252, western)); err != nil || string(got) != western {
		t.Errorf("Windows-1252: got %q, %v", got, err)
	}
}

func TestAMixedFileIsRefusedByLine(t *testing.T) {
	for data, line := range map[string]int{
		"a: é\nb: c\nd: \xe9\n":  3,
		"a: \xe9\nb: é\n":        1,
		"a: é\r\nb: \xff\r\n":    2,
		"a: é\rb: \xff\r":        2,
		"\ufeffa: b\nc: \xe9\n":  2,
		"a: \ufffd\n\nb: \xe9\n": 3,
	} {
		if _, err := Decode([]byte(data)); !errors.Is(err, MixedError{Line: line}) {
			t.Errorf("%q: got %v, want line %d", data, err, line)
		}
	}
}

func TestPartsRememberUTF8(t *testing.T) {
	var parts Parts
	for _, step := range [][2]string{{"a", "a"}, {"\xe9", "é"}, {"é", "é"}, {"\xe9", ""}, {"b", "b"}} {
		if got, err := parts.Decode([]byte(step[0])); string(got) != step[1] || (err != nil) != (step[1] == "") {
			t.Errorf("%q: got %q, %v; want %q", step[0], got, err, step[1])
		}
	}
}

// FuzzDecode holds that the result is always UTF-8, and that UTF-8 passes unchanged.
func FuzzDecode(f *testing.F) {
	for _, e := range unicodeEncodings {
		f.Add(encode(f, e, "a: é\n"))
	}
	f.Add([]byte("é\n\xe9"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Decode(data)
		if !utf8.Valid(got) {
			t.Errorf("got %q", got)
		}
		if plain := utf8.Valid(data) && !strings.ContainsAny(string(data), "\x00\x1a\ufeff"); plain && (err != nil || !bytes.Equal(got, data)) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
