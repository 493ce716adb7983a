package variables

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"
)

func ours(name string) bool { return strings.HasPrefix(name, "v.") }

func TestOnlyAWholeValueKeepsItsType(t *testing.T) {
	template := Compile([]byte(`{"$(v.key)":["$(v.n)","n$(v.n)","$(v.n)$(v.n)","$(HOME)",1,null,{}]}`), ours)
	const want = `{"$(v.key)":[7,"n7","77","$(HOME)",1,null,{}]}`
	if got := template.Fill(func(string) Value { return Number(7) }); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// FuzzFill compares Fill with Replace on the decoded text.
func FuzzFill(f *testing.F) {
	f.Add("a $(v.x) $(other) $(v.y)", `"},"kind":"Pod\`)
	f.Add("$(v.x)", "$(v.x)\n\u2028")
	f.Fuzz(func(t *testing.T, text, value string) {
		if !utf8.ValidString(text) || !utf8.ValidString(value) {
			return
		}
		document, _ := json.Marshal(map[string]string{"k": text})
		filled := Compile(document, ours).Fill(func(string) Value { return Value{Text: value} })
		want := map[string]string{"k": Replace(text, func(name string) (string, bool) { return value, ours(name) })}
		var got map[string]string
		if err := json.Unmarshal(filled, &got); err != nil || !maps.Equal(got, want) {
			t.Errorf("got %s (%v), want %q", filled, err, want)
		}
	})
}
