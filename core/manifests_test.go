package core

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const twoManifests = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\ndata: {city: Zürich}\n"

func TestManifestsInUTF8AndUTF16ReadTheSame(t *testing.T) {
	for _, saved := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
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
	if found, err := parseManifests("m.yaml", []byte(twoManifests+"# \xfc")); err != nil || len(found) != 2 {
		t.Errorf("a stray byte in a comment: got %v, %v", found, err)
	}
}

func TestManifestsThatAreNotTextOrThatSwellAreRefused(t *testing.T) {
	for more, want := range map[string]string{
		"a: \xfc":    "line 9: a value here is not UTF-8",
		"a: '#\xfc'": "line 9: a value here is not UTF-8",
		"a: &a [*a]": "aliases stand for more",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 21) + "]": "aliases stand for more",
	} {
		if _, err := parseManifests("m.yaml", []byte(twoManifests+more)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", more, err, want)
		}
	}
	if _, err := parseManifests("m.yaml", []byte(twoManifests+"a: &a b\nc: *a")); err != nil {
		t.Error(err)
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
