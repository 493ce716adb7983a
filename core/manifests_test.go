package core

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const twoManifests = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\ndata: {city: Zürich}\n"

func TestManifestsInAnyEncodingReadTheSame(t *testing.T) {
	for _, saved := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, charmap.Windows1252, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			data, err := saved.NewEncoder().Bytes([]byte(strings.ReplaceAll(twoManifests, "\n", lineEnd)))
			if err != nil {
				t.Fatal(err)
			}
			found, err := parseManifests("m.yaml", data)
			if err != nil || len(found) != 2 || found[1].Object["data"].(map[string]any)["city"] != "Zürich" {
				t.Errorf("%v with %q: got %v, %v", saved, lineEnd, found, err)
			}
		}
	}
	if _, err := parseManifests("m.yaml", []byte(twoManifests+"# \xfc")); err == nil || !strings.Contains(err.Error(), "m.yaml: line 9") {
		t.Errorf("a stray byte among UTF-8: %v", err)
	}
}

func FuzzParseManifests(f *testing.F) {
	f.Add([]byte(twoManifests))
	f.Add([]byte(`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}]}`))
	f.Add([]byte("\xff\xfek\x00:\x00 \x00*\x00a\x00"))
	f.Add([]byte("a: b\n--- \x1b[2J\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := parseManifests("m.yaml", data)
		if err != nil && !strings.HasPrefix(err.Error(), "m.yaml") {
			t.Errorf("no place in %q", err)
		}
		if err == nil && len(found) == 0 {
			t.Error("neither an object nor an error")
		}
		for _, m := range found {
			if _, err := m.MarshalJSON(); err != nil {
				t.Errorf("%s cannot be sent: %v", m.place, err)
			}
		}
	})
}
