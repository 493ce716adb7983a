package styled

import "testing"

func TestSafe(t *testing.T) {
	for raw, want := range map[string]string{
		`plain "it's" \ é 界`: `plain "it's" \ é 界`,
		"\x1b[31mred":        `\x1b[31mred`,
		"a\r\nb\t":           `a\r\nb\t`,
		"\u009b\u202e\u2028": `\u009b\u202e\u2028`,
		"\xff\x7f":           `\xff\x7f`,
	} {
		if got := Safe(raw); got != want || Safe(got) != got {
			t.Errorf("Safe(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestShortenKeepsBothEnds(t *testing.T) {
	if got := Shorten("controllers-east-12", 9); got != "cont…t-12" {
		t.Errorf("got %q", got)
	}
}
