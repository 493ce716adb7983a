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
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var marked = []encoding.Encoding{
	unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

func encode(t testing.TB, e encoding.Encoding, text string) []byte {
	t.Helper()
	data, err := e.NewEncoder().Bytes([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestUTF8AndMarkedUTF16GiveTheSameText(t *testing.T) {
	const text = "#日本 😀\nname: déjà \ufffd\n"
	for _, e := range marked {
		data := encode(t, e, text)
		if got, strays, err := Decode(data); err != nil || string(got) != text || strays.Check(text, 1) != nil {
			t.Errorf("%v: got %q, %v, %v", e, got, strays, err)
		}
		if got, err := io.ReadAll(NewReader(iotest.OneByteReader(bytes.NewReader(data)))); err != nil || string(got) != text {
			t.Errorf("%v, streamed: got %q, %v", e, got, err)
		}
	}
}

func TestNoOtherEncodingIsGuessedAt(t *testing.T) {
	for e, want := range map[encoding.Encoding]error{
		charmap.Windows1251: StrayError{3}, charmap.KOI8R: StrayError{3}, japanese.ShiftJIS: StrayError{3},
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM): ErrBinary,
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM):          ErrBinary,
	} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			_, _, err := Decode(encode(t, e, strings.ReplaceAll("# тест\na: b # тест\nname: нагрузка\n", "\n", lineEnd)))
			if !errors.Is(err, want) || !strings.Contains(err.Error(), "iconv -f") {
				t.Errorf("%v with %q: got %v, want %v", e, lineEnd, err, want)
			}
		}
	}
}

func TestAStreamIsReadWholeUpToItsLimit(t *testing.T) {
	data := bytes.Repeat([]byte("0123456789"), maxHeld/10+1)
	if got, err := ReadFrom("stdin", bytes.NewReader(data), int64(len(data))); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d of %d bytes, %v", len(got), len(data), err)
	}
	if _, err := ReadFrom("stdin", bytes.NewReader(data), int64(len(data)-1)); err == nil || !strings.Contains(err.Error(), "stdin is over") {
		t.Errorf("got %v", err)
	}
}

// FuzzDecode holds that the result is always UTF-8, and that UTF-8 passes unchanged.
func FuzzDecode(f *testing.F) {
	for _, e := range marked {
		f.Add(encode(f, e, "a: é\n"))
	}
	f.Add([]byte("é\n#\xe9"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, _, err := Decode(data)
		if !utf8.Valid(got) {
			t.Errorf("got %q", got)
		}
		if plain := utf8.Valid(data) && !strings.ContainsAny(string(data), "\x00\x1a\ufeff"); plain && (err != nil || !bytes.Equal(got, data)) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
