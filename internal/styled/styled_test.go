package styled

import "testing"

func TestShortenKeepsBothEnds(t *testing.T) {
	if got := Shorten("controllers-east-12", 9); got != "cont…t-12" {
		t.Errorf("got %q", got)
	}
}
