package check

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Pinned fails the test for each line that is no longer there, of the files that list what a release had.
func Pinned(t testing.TB, pattern string, isThere func(line string) bool) {
	t.Helper()
	releases, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
	if len(releases) == 0 {
		t.Fatal("no release is pinned")
	}
	for _, release := range releases {
		text, err := os.ReadFile(release)
		Must(t, err)
		for line := range strings.Lines(string(text)) {
			if !isThere(strings.TrimSpace(line)) {
				t.Errorf("%s: gone or changed: %s", release, line)
			}
		}
	}
}
