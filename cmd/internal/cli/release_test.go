package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// surface has a line for each command, and for each flag with its shorthand and type.
func surface(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s --%s %s %s", cmd.CommandPath(), f.Name, f.Value.Type(), f.Shorthand)))
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, surface(sub)...)
	}
	return lines
}

func TestEveryReleasedCommandAndFlagIsStillThere(t *testing.T) {
	now := surface((&app{}).rootCommand())
	releases, _ := filepath.Glob("testdata/commands-*.txt")
	if len(releases) == 0 {
		t.Fatal("no release is pinned")
	}
	for _, release := range releases {
		text, err := os.ReadFile(release)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if !slices.Contains(now, strings.TrimSpace(line)) {
				t.Errorf("%s: gone or changed: %s", release, line)
			}
		}
	}
}
