package bench

import (
	"runtime"
	"strings"
	"testing"
)

// Converting YAML takes about a hundred times its size in memory, so what is allocated shows whether it was tried.
func TestLargeYAMLOfAnotherKindIsRefusedUnparsed(t *testing.T) {
	items := strings.Repeat("- {apiVersion: cpload/v1, labels: {cpload/set: a}}\n", 100_000)
	for _, start := range []string{"", "items:\n", "apiVersion: v1\nkind: List\nitems:\n"} {
		data := []byte(start + items)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := toJSON(data)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "not a cpload result") || allocated > 5*uint64(len(data)) {
			t.Errorf("%q: got %v, with %d bytes allocated for %d", start, err, allocated, len(data))
		}
	}
}

func TestLargeYAMLOfOursIsConverted(t *testing.T) {
	for _, version := range []string{"apiVersion: cpload/v1", `"apiVersion": 'cpload/v1'`} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			got, err := toJSON([]byte(strings.Repeat("# a comment"+lineEnd, largeYAML/10) + version))
			if err != nil || string(got) != `{"apiVersion":"cpload/v1"}` {
				t.Errorf("%s after %q: got %s, %v", version, lineEnd, got, err)
			}
		}
	}
}

func TestAResultWithAStrayByteIsRefusedByLine(t *testing.T) {
	if _, err := toJSON([]byte("{\"a\": \"µ\",\n\"b\": \"\xb5\"}")); err == nil || !strings.Contains(err.Error(), "line 2: a value here is not UTF-8") {
		t.Errorf("got %v", err)
	}
}
