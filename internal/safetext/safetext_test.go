package safetext

import "testing"

func TestLine(t *testing.T) {
	for raw, want := range map[string]string{
		`plain "it's" \ é 界`: `plain "it's" \ é 界`,
		"\x1b[31mred":        `\x1b[31mred`,
		"a\r\nb\t":           `a\r\nb\t`,
		"\u009b\u202e\u2028": `\u009b\u202e\u2028`,
		"\xff\x7f":           `\xff\x7f`,
	} {
		if got := Line(raw); got != want || Line(got) != got {
			t.Errorf("Line(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestAbridgeNeverSplitsACharacter(t *testing.T) {
	for raw, want := range map[string]string{"abcd": "abcd", "abcde": "abcd...", "abcé": "abc...", "a\xffb": "ab"} {
		if got := Abridge(raw, 4); got != want {
			t.Errorf("Abridge(%q, 4) = %q, want %q", raw, got, want)
		}
	}
}
