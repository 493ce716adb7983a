package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/internal/check"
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
	check.Pinned(t, "testdata/commands-*.txt", func(line string) bool { return slices.Contains(now, line) })
}
