package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	referencePage = "../../../docs/commands.md"
	// longList is the most borrowed flags that are named, in place of those that are not.
	longList = 20
)

var update = flag.Bool("update", false, "write "+referencePage)

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	want := reference((&app{}).rootCommand())
	if *update {
		if err := os.WriteFile(referencePage, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(referencePage); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("%s does not match the commands (%v); run `make docs`", referencePage, err)
	}
}

// reference gives a flag in full the first time, and after that by name.
func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Made by `make docs`. Change the commands' help, not this page. -->\n\n" +
		"Each is `kubectl cpload COMMAND`, and has `--help`. Results go to stdout; progress, warnings and prompts to stderr.\n" +
		"See also the [exit codes](results.md#verdicts-and-exit-codes).\n")
	described := map[string]string{}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.HasParent() && !cmd.HasAvailableSubCommands() {
			describeCommand(&page, cmd, described)
		}
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				visit(sub)
			}
		}
	}
	visit(root)
	return page.String()
}

func describeCommand(page *strings.Builder, cmd *cobra.Command, described map[string]string) {
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().CommandPath()+" ")
	fmt.Fprintf(page, "\n## %s%s\n\n%s.\n", name, strings.TrimPrefix(cmd.Use, cmd.Name()), cmd.Short)
	var rows, kubectl, lenders []string
	borrowed := map[string][]string{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		row := flagRow(f)
		switch lender, known := described[row]; {
		case f.Hidden:
		case sectionOf(f) == sectionKubectl && f.Name != "in-cluster":
			kubectl = append(kubectl, "`--"+f.Name+"`")
		case !known:
			rows, described[row] = append(rows, row), name
		default:
			if borrowed[lender] = append(borrowed[lender], "`--"+f.Name+"`"); !slices.Contains(lenders, lender) {
				lenders = append(lenders, lender)
			}
		}
	})
	if len(rows) > 0 {
		fmt.Fprintf(page, "\n| Flag | Default | Meaning |\n|---|---|---|\n%s", strings.Join(rows, ""))
	}
	for _, lender := range lenders {
		if run, _, _ := cmd.Root().Find([]string{lender}); len(borrowed[lender]) > longList {
			var lacking []string
			run.Flags().VisitAll(func(f *pflag.Flag) {
				if own := cmd.Flags().Lookup(f.Name); own == nil || own.Hidden {
					lacking = append(lacking, "`--"+f.Name+"`")
				}
			})
			fmt.Fprintf(page, "\nIt takes the other flags of `%s`, but not %s.\n", lender, strings.Join(lacking, ", "))
			kubectl = nil
			continue
		}
		fmt.Fprintf(page, "\nAs for `%s`: %s.\n", lender, strings.Join(borrowed[lender], ", "))
	}
	if len(kubectl) > 0 && name == "run" {
		fmt.Fprintf(page, "\nAs for kubectl: %s.\n", strings.Join(kubectl, ", "))
	} else if len(kubectl) > 0 {
		page.WriteString("\nIt takes kubectl's flags too.\n")
	}
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	spelled, usual := strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(value)), ""
	if f.Shorthand != "" {
		spelled = "-" + f.Shorthand + ", " + spelled
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		usual = "`" + strings.Trim(f.DefValue, "[]") + "`"
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", spelled, usual, strings.NewReplacer("|", `\|`, "*", `\*`).Replace(usage))
}
